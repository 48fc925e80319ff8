package services

import (
	"net/http"
	"time"

	"github.com/boardlog/boardlog/services/auth"
)

// Identity is who a request comes from, according to the program that embeds the server. Set either UserID or
// Subject. See Config.Authenticate.
type Identity struct {
	// UserID is the id of a user who already exists.
	UserID string
	// Subject is the program's own id for a person. Their first request creates their user. Issuer may be empty.
	// Set it to tell several sources of subjects apart, or to share accounts with an OpenID Connect issuer.
	Issuer, Subject string
	// Name and Email describe that person. Give an address only if the program has verified it.
	Name, Email string
	// Expiry ends the request's streams and tickets, and the tokens that it makes for its own user. By default
	// it is an hour away.
	Expiry time.Time
}

// identify returns Config.Authenticate as package auth needs it, or nil if it is not set.
func (c Config) identify() func(*http.Request) (*auth.Identity, error) {
	if c.Authenticate == nil {
		return nil
	}
	return func(r *http.Request) (*auth.Identity, error) {
		identity, err := c.Authenticate(r)
		return (*auth.Identity)(identity), err
	}
}
