package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/ids"
	"github.com/boardlog/boardlog/internal/limits"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

// OperatorID is the user that every installation starts with. It cannot be locked out.
const OperatorID = board.UserIDPrefix + "operator"

// A token names its user, so that one read finds its hash. Its secret has 130 random bits, which
// is why a plain hash is enough.
var tokenForm = regexp.MustCompile(`^blt\.([A-Za-z0-9_-]{1,64})\.[A-Z2-7]{26}$`)

// Credential is a token as a caller presented it, or as a ticket stands in for it.
type Credential struct {
	userID string
	hash   [sha256.Size]byte
	ticket *ticket
}

// ParseHeader reads the value of an Authorization header.
func ParseHeader(header string) (Credential, error) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return ParseToken(strings.TrimSpace(token))
}

// ParseToken reads a token. It checks only its form.
func ParseToken(token string) (Credential, error) {
	if token == "" {
		return Credential{}, refusal.New(refusal.Unauthenticated, "this call needs the header Authorization: Bearer TOKEN")
	}
	parts := tokenForm.FindStringSubmatch(token)
	if parts == nil {
		return Credential{}, badToken()
	}
	return Credential{userID: parts[1], hash: sha256.Sum256([]byte(token))}, nil
}

func badToken() error {
	return refusal.New(refusal.Unauthenticated, "the token is unknown or has been revoked; ask an operator for a new one")
}

func (c Credential) check(against account) error {
	if !slices.ContainsFunc(against.GetTokens(), func(token *stored.Token) bool {
		return subtle.ConstantTimeCompare(token.GetSha256(), c.hash[:]) == 1
	}) {
		return badToken()
	}
	if against.GetUser().GetDisabled() {
		return refusal.New(refusal.Unauthenticated, "this user is disabled; an operator can enable them")
	}
	return nil
}

// Authenticate returns a context for work on behalf of a credential's user.
func (d *Directory) Authenticate(ctx context.Context, presented Credential) (context.Context, error) {
	found, err := d.verify(ctx, presented)
	if err != nil {
		return nil, err
	}
	return withCaller(ctx, found.GetUser(), presented), nil
}

// verify trusts the cache to accept but not to refuse: the token may be new on another node.
func (d *Directory) verify(ctx context.Context, presented Credential) (account, error) {
	if cached, ok := d.cached(presented.userID); ok && presented.check(cached) == nil {
		return cached, nil
	}
	found, err := d.current(ctx, presented.userID)
	if err == nil {
		err = presented.check(found)
	}
	if err != nil {
		return account{}, err
	}
	return found, nil
}

// OperatorToken returns previous if it is still a token of the first operator, or else a new one.
// It revokes nothing.
func (d *Directory) OperatorToken(ctx context.Context, previous string) (string, error) {
	if presented, err := ParseToken(previous); err == nil && presented.userID == OperatorID {
		if _, err := d.verify(ctx, presented); refusal.ReasonOf(err) != refusal.Unauthenticated {
			return previous, err
		}
	}
	var token string
	_, err := d.update(ctx, OperatorID, func(operator *stored.Account) error {
		if operator.GetUser() == nil {
			operator.User = &boardlogv1.User{
				Id: OperatorID, Name: "operator", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR, CreatedAt: timestamppb.Now(),
			}
		}
		// No limit applies: a server must be able to start.
		token, _ = addToken(operator, "made by serve")
		return nil
	})
	return token, err
}

func addToken(to *stored.Account, name string) (string, *boardlogv1.TokenInfo) {
	token := "blt." + to.GetUser().GetId() + "." + rand.Text()
	hash := sha256.Sum256([]byte(token))
	info := &boardlogv1.TokenInfo{Id: ids.New(), Name: name, CreatedAt: timestamppb.Now()}
	to.Tokens = append(to.Tokens, &stored.Token{Info: info, Sha256: hash[:]})
	return token, info
}

// CreateToken implements UserService.
func (s Service) CreateToken(ctx context.Context, request *boardlogv1.CreateTokenRequest) (*boardlogv1.CreateTokenResponse, error) {
	userID, err := tokenOwner(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	response := new(boardlogv1.CreateTokenResponse)
	_, err = s.updateExisting(ctx, userID, func(owner *stored.Account) error {
		response.Token, response.Info = addToken(owner, request.GetName())
		return limits.UserTokens.Check(len(owner.GetTokens()))
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// ListTokens implements UserService.
func (s Service) ListTokens(ctx context.Context, request *boardlogv1.ListTokensRequest) (*boardlogv1.ListTokensResponse, error) {
	userID, err := tokenOwner(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	owner, err := s.Users.current(ctx, userID)
	if err != nil {
		return nil, err
	}
	if owner.GetUser() == nil {
		return nil, NoUser(userID)
	}
	response := new(boardlogv1.ListTokensResponse)
	for _, token := range owner.GetTokens() {
		response.Tokens = append(response.Tokens, token.GetInfo())
	}
	return response, nil
}

// RevokeToken implements UserService.
func (s Service) RevokeToken(ctx context.Context, request *boardlogv1.RevokeTokenRequest) (*boardlogv1.RevokeTokenResponse, error) {
	userID, err := tokenOwner(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	_, err = s.updateExisting(ctx, userID, func(owner *stored.Account) error {
		at := slices.IndexFunc(owner.GetTokens(), func(token *stored.Token) bool {
			return token.GetInfo().GetId() == request.GetTokenId()
		})
		if at < 0 {
			return refusal.New(refusal.NotFound, "user %q has no token with the id %q", userID, request.GetTokenId())
		}
		owner.Tokens = slices.Delete(owner.Tokens, at, at+1)
		return nil
	})
	return &boardlogv1.RevokeTokenResponse{}, err
}

// tokenOwner returns whose tokens a call is about. Only operators reach those of others.
func tokenOwner(ctx context.Context, named string) (string, error) {
	if caller := UserOf(ctx).GetId(); named == "" || named == caller {
		return caller, nil
	}
	return named, RequireOperator(ctx)
}
