package login

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/services/users"
)

// ClaimRules says how to read what an issuer says about a person.
type ClaimRules struct {
	// Required holds the accepted values of each claim that a person must have.
	Required map[string][]string
	// Subject is the claim that identifies a person; "sub" by default.
	Subject string
	// TrustEmail takes an address as verified if the issuer does not say whether it is.
	TrustEmail bool
}

// ParseRequiredClaims reads settings of the form CLAIM=VALUE.
func ParseRequiredClaims(settings []string) (map[string][]string, error) {
	required := map[string][]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || value == "" {
			return nil, fmt.Errorf("the required claim %q must be like hd=example.com", setting)
		}
		required[name] = append(required[name], value)
	}
	return required, nil
}

// claims is the content of a token, or the issuer's user info. Names are matched exactly.
type claims map[string]any

func claimsOf(source interface{ Claims(into any) error }) claims {
	var raw json.RawMessage
	var all claims
	if source.Claims(&raw) == nil {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()      // A long number must compare by all its digits.
		_ = decoder.Decode(&all) // The source has been parsed as an object before.
	}
	return all
}

// text returns a claim that is a string, or "".
func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// at returns a claim, or nil. If no claim has the whole name, dots lead into objects, as in realm_access.roles.
func (c claims) at(name string) any {
	if value, found := c[name]; found {
		return value
	}
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[first].(map[string]any); ok {
		return claims(inner).at(rest)
	}
	return nil
}

// requireClient fails for a token that was issued to another client. Its audience does not show that, because some
// issuers let a client ask for any audience. Issuers name the client in azp (OpenID Connect), client_id (RFC 9068),
// appid (Entra ID) or cid (Okta).
func (c claims) requireClient(clientID string) error {
	for _, name := range []string{"azp", "client_id", "appid", "cid"} {
		if c[name] != nil && c.text(name) != clientID {
			return fmt.Errorf("its %s claim names another client, %.80q; other clients need an --oidc-audience of its own",
				name, fmt.Sprint(c[name]))
		}
	}
	return nil
}

// identify returns a person's subject, name and address. It takes each claim from the first source that has it.
func (r ClaimRules) identify(sources []claims) (users.Identity, error) {
	for _, name := range slices.Sorted(maps.Keys(r.Required)) {
		if !holdsAny(firstClaim(sources, name), r.Required[name]) {
			return users.Identity{}, fmt.Errorf("its claim %q is missing, or has no value that is allowed here", name)
		}
	}
	var identity users.Identity
	var username string
	subject := cmp.Or(r.Subject, "sub")
	for _, source := range sources {
		identity.Subject = cmp.Or(identity.Subject, source.text(subject))
		identity.Name = cmp.Or(identity.Name, strings.TrimSpace(source.text("name")))
		identity.Email = cmp.Or(identity.Email, r.verifiedAddress(source, sources))
		username = cmp.Or(username, strings.TrimSpace(source.text("preferred_username")))
	}
	if identity.Subject == "" {
		return users.Identity{}, fmt.Errorf("its claim %q is missing", subject)
	}
	identity.Name = fmt.Sprintf("%.256s", cmp.Or(identity.Name, username))
	return identity, nil
}

// verifiedAddress returns the address in one of the sources, if the issuer vouches for it. People are invited and
// linked by address, so an unverified one would give access to someone else's boards.
func (r ClaimRules) verifiedAddress(source claims, sources []claims) string {
	const maxBytes = 256
	email, verified := source.text("email"), isVerified(source)
	saysNothing := firstClaim(sources, "email_verified") == nil && firstClaim(sources, "xms_edov") == nil
	if r.TrustEmail && saysNothing {
		// An Entra ID user with no mailbox has only a user principal name.
		email, verified = cmp.Or(email, source.text("upn")), true
	}
	if !verified || len(email) > maxBytes || !strings.Contains(email, "@") {
		return ""
	}
	return email
}

// isVerified reads email_verified, or else xms_edov, which Entra ID sends in its place. Some issuers send a string.
func isVerified(source claims) bool {
	said := source["email_verified"]
	if said == nil {
		said = source["xms_edov"]
	}
	return holdsAny(said, []string{"true", "True", "1"})
}

func firstClaim(sources []claims, name string) any {
	for _, source := range sources {
		if value := source.at(name); value != nil {
			return value
		}
	}
	return nil
}

// holdsAny reports whether a claim is one of some values, or is a list with one of them.
func holdsAny(claim any, values []string) bool {
	switch claim := claim.(type) {
	case string, bool, json.Number:
		return slices.Contains(values, fmt.Sprint(claim))
	case []any:
		return slices.ContainsFunc(claim, func(entry any) bool { return holdsAny(entry, values) })
	}
	return false
}
