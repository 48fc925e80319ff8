package auth

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	sessionCookie = "boardlog_session"
	// sessionUserHeader names the user that a page believes is signed in. A WebSocket can set no header, so it
	// uses sessionUserParameter.
	sessionUserHeader    = "Boardlog-Session-User"
	sessionUserParameter = "sessionUser"
)

// Site is where browsers find the server.
type Site struct {
	// Origin is the scheme and host of the public URL. If it is empty, it is taken from each request.
	Origin string
	// BasePath is empty, or starts with a slash and doesn't end with one.
	BasePath string
}

// URL returns the server's address for the browser that sent r, with no slash at the end.
func (s Site) URL(r *http.Request) string {
	switch {
	case s.Origin != "":
		return s.Origin + s.BasePath
	case r.TLS != nil:
		return "https://" + r.Host + s.BasePath
	default:
		return "http://" + r.Host + s.BasePath
	}
}

var crossOrigin = http.NewCrossOriginProtection()

// RequireOwnOrigin refuses a request that a page of any other origin has made, whatever its method.
func (s Site) RequireOwnOrigin(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin != "" && strings.EqualFold(origin, s.Origin) {
		return nil
	}
	// Without a Sec-Fetch-Site header, as on a WebSocket, the cross-origin check below ignores the scheme. So
	// detect an http page that calls an https server here.
	downgraded := s.secure(r) && strings.HasPrefix(origin, "http://")
	// The cross-origin check allows every GET, and a WebSocket starts with a GET. So check the request as if it
	// were a POST.
	asPost := &http.Request{Method: http.MethodPost, Host: r.Host, URL: new(url.URL), Header: r.Header}
	if downgraded || crossOrigin.Check(asPost) != nil {
		return refusal.New(refusal.Forbidden, "only the server's own pages may use a session; "+
			"other pages need a token, and a proxy that changes Host needs --public-url")
	}
	return nil
}

// SetCookie sets a cookie that no script can read. A lifetime of zero removes it.
func (s Site) SetCookie(
	w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration, sameSite http.SameSite,
) {
	cookie := &http.Cookie{
		Name: s.cookieName(r, name), Value: value, Path: s.BasePath + "/", MaxAge: -1,
		HttpOnly: true, Secure: s.secure(r), SameSite: sameSite,
	}
	if lifetime > 0 {
		cookie.MaxAge = max(1, int(lifetime.Seconds()))
	}
	http.SetCookie(w, cookie)
}

// Cookie returns what SetCookie set, or "".
func (s Site) Cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(s.cookieName(r, name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// cookieName adds the strongest prefix that applies. __Secure- stops insecure pages from setting the
// cookie. __Host- also stops other hosts of the domain, but works only at the root path.
func (s Site) cookieName(r *http.Request, name string) string {
	switch {
	case !s.secure(r):
		return name
	case s.BasePath == "":
		return "__Host-" + name
	default:
		return "__Secure-" + name
	}
}

func (s Site) secure(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(s.Origin, "https://")
}

// session returns the credential in r's cookie. All tabs share that cookie, so a sign-in in one replaces the session
// under the others. A request that names the user it was made for is refused instead of acting as the new one.
func (s Site) session(r *http.Request) (Credential, error) {
	secret := s.Cookie(r, sessionCookie)
	if secret != "" {
		if err := s.RequireOwnOrigin(r); err != nil {
			return Credential{}, refusal.New(refusal.Unauthenticated, "%v", err)
		}
	}
	presented, err := ParseToken(secret)
	expected := cmp.Or(r.Header.Get(sessionUserHeader), r.URL.Query().Get(sessionUserParameter))
	if err == nil && expected != "" && expected != presented.userID {
		return Credential{}, refusal.New(refusal.Unauthenticated, "another user has signed in to this browser since; sign in again")
	}
	return presented, err
}
