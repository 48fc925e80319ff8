package services

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/ephemeral"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/login"
	"github.com/boardlog/boardlog/services/streams"
	"github.com/boardlog/boardlog/services/users"
)

// OIDCConfig names an OpenID Connect issuer. Everyone who can sign in at that issuer becomes a user.
type OIDCConfig struct {
	// Issuer is the issuer's URL, exactly as its tokens spell it.
	Issuer string
	// Audience is the value that a bearer JWT must have in its aud claim; ClientID by default.
	Audience string
	// ClientID lets browsers sign in through the issuer. A public client has no ClientSecret.
	ClientID     string
	ClientSecret string
	// SubjectClaim is the claim that identifies a person; "sub" by default. Entra ID's is "oid".
	SubjectClaim string
	// TrustEmail takes an address as verified if the issuer does not say whether it is.
	TrustEmail bool
	// LinkByEmail links a first sign-in to the account that has the same verified address, if it has no login yet.
	LinkByEmail bool
}

// claimRules returns how to read the issuer's tokens.
func (c Config) claimRules() (login.ClaimRules, error) {
	if len(c.RequiredClaims) > 0 && c.OIDC.Issuer == "" {
		return login.ClaimRules{}, errors.New("required claims need an OpenID Connect issuer")
	}
	required, err := login.ParseRequiredClaims(c.RequiredClaims)
	return login.ClaimRules{Required: required, Subject: c.OIDC.SubjectClaim, TrustEmail: c.OIDC.TrustEmail}, err
}

func (c OIDCConfig) check() error {
	if c == (OIDCConfig{}) {
		return nil
	}
	issuer, err := url.Parse(c.Issuer)
	secure := err == nil && (issuer.Scheme == "https" || issuer.Scheme == "http" && isLoopback(issuer.Hostname()))
	switch {
	case !secure || issuer.Host == "":
		return fmt.Errorf("the OpenID Connect issuer %q must be an https URL, or an http one on loopback", c.Issuer)
	case c.ClientID == "" && c.Audience == "":
		return errors.New("an OpenID Connect issuer needs a client id or an audience, to tell this server's tokens from others")
	case c.ClientID == "" && c.ClientSecret != "":
		return errors.New("an OpenID Connect client secret needs a client id")
	}
	return nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// site returns where browsers find the server.
func (c Config) site() (auth.Site, error) {
	site := auth.Site{BasePath: c.BasePath}
	if c.PublicURL == "" {
		return site, nil
	}
	public, err := url.Parse(c.PublicURL)
	isHTTP := err == nil && (public.Scheme == "http" || public.Scheme == "https")
	if !isHTTP || public.Host == "" || public.User != nil || strings.ContainsAny(c.PublicURL, "?#") {
		return site, fmt.Errorf("the public URL %q must be like https://boards.example", c.PublicURL)
	}
	if path := strings.TrimRight(public.Path, "/"); path != "" {
		site.BasePath = path
		if !basePathForm.MatchString(path) {
			return site, fmt.Errorf("the public URL %q must end in a plain path, such as /boards", c.PublicURL)
		}
	}
	// Browsers leave the default port out of an origin.
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
	site.Origin = public.Scheme + "://" + strings.ToLower(strings.TrimSuffix(public.Host, defaultPort))
	return site, nil
}

// openUsers opens the users, their credentials, and the ways in which they sign in.
func (s *Server) openUsers(ctx context.Context) error {
	c := s.config
	site, err := c.site()
	if err != nil {
		return err
	}
	if s.accounts, err = accounts.Open(ctx, s.conn, s.log); err != nil {
		return err
	}
	claims, err := c.claimRules()
	if err != nil {
		return err
	}
	keys, err := ephemeral.Open(ctx, s.conn)
	if err != nil {
		return err
	}
	s.users = users.NewDirectory(users.Config{
		Conn: s.conn, Store: s.accounts, Locks: keys, LinkByEmail: c.OIDC.LinkByEmail, Logger: c.Logger,
	})
	if s.audit, err = auditlog.Open(ctx, s.conn, c.Logger); err != nil {
		return err
	}
	s.streams = streams.NewRegistry(s.users, c.ConnectionsPerUser)

	const attemptsPerSecond, attemptBurst = 20, 5000
	s.login = login.Routes{
		Users: s.users, Site: site, Attempts: admission.NewRates(attemptsPerSecond, attemptBurst), Logger: c.Logger,
	}
	credentials := auth.Config{
		Conn: s.conn, Users: s.users, Site: site, Logger: c.Logger, Identify: c.identify(), Audit: s.audit,
		TicketLifetime: c.TicketLifetime, SessionLifetime: c.SessionLifetime,
		Lookups: c.AnonymousConnections, Rechecks: c.CallsInFlight,
	}
	if c.OIDC.Issuer != "" {
		s.login.Issuer = login.NewIssuer(login.IssuerConfig{
			URL: c.OIDC.Issuer, Audience: c.OIDC.Audience, Claims: claims,
			ClientID: c.OIDC.ClientID, ClientSecret: c.OIDC.ClientSecret, Logger: c.Logger,
		})
		credentials.VerifyJWT = s.login.Issuer.VerifyJWT
	}
	if s.authenticator, err = auth.Open(ctx, credentials); err != nil {
		return err
	}
	s.login.Authenticator, s.login.Keys = s.authenticator, keys
	return nil
}
