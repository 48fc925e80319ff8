package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/refusal"
)

// The index bucket leads to a user's id. Its keys hold hashes, never an address or a subject:
//
//	email.HASH.USER   the id; written before the account, and believed only if the account agrees
//	login.HASH        the id, or nothing once that user is erased
const (
	indexBucket  = "BOARDLOG_USER_INDEX"
	indexStream  = "KV_" + indexBucket
	indexSubject = "$KV." + indexBucket + "."
	// usersPerAddress bounds the entries that one search reads.
	usersPerAddress = 100
)

func hashOf(text string) string {
	hash := sha256.Sum256([]byte(text))
	return hex.EncodeToString(hash[:])
}

func emailKey(email, userID string) string {
	return "email." + hashOf(strings.ToLower(email)) + "." + userID
}

// FindUser implements UserService. Disabled users are not found.
func (s Service) FindUser(ctx context.Context, request *boardlogv1.FindUserRequest) (*boardlogv1.FindUserResponse, error) {
	email := strings.TrimSpace(request.GetEmail())
	var found *boardlogv1.User
	var from uint64
	for range usersPerAddress {
		entry, err := s.Users.conn.Next(ctx, indexStream, indexSubject+emailKey(email, "*"), from+1)
		if err != nil {
			return nil, err
		}
		if entry == nil {
			break
		}
		from = entry.Sequence
		holder, err := s.Users.current(ctx, string(entry.Data))
		switch user := holder.GetUser(); {
		case err != nil:
			return nil, err
		case user == nil || user.GetDisabled() || !strings.EqualFold(user.GetEmail(), email):
		case found != nil:
			return nil, refusal.New(refusal.Conflict, "several users have the address %q; ask the person for their user id", email)
		default:
			found = &boardlogv1.User{Id: user.GetId(), Name: user.GetName(), Email: user.GetEmail()}
		}
	}
	if found == nil {
		return nil, refusal.New(refusal.NotFound, "no user has the address %q; they may have to sign in once first", email)
	}
	return &boardlogv1.FindUserResponse{User: found}, nil
}

// indexEmail never writes an entry twice: after a purge, a crash would bring back the earlier one.
func (d *Directory) indexEmail(ctx context.Context, user *boardlogv1.User) error {
	if user.GetEmail() == "" {
		return nil
	}
	if err := d.addIndex(ctx, emailKey(user.GetEmail(), user.GetId()), user.GetId()); !natsconn.LostGuard(err) {
		return err
	}
	return nil
}

// addIndex loses its guard if the key is there.
func (d *Directory) addIndex(ctx context.Context, key, userID string) error {
	return withNATS(ctx, func(ctx context.Context) error {
		_, err := d.index.Update(ctx, key, []byte(userID), 0)
		return err
	})
}

// unindex leaves nothing in the index that leads to a user. Their outside logins stay barred.
func (d *Directory) unindex(ctx context.Context, userID string, loginKeys []string) error {
	for _, key := range loginKeys {
		if err := withNATS(ctx, func(ctx context.Context) error {
			_, err := d.index.Put(ctx, key, nil)
			return err
		}); err != nil {
			return err
		}
	}
	// Deleting a key would leave a marker with its name.
	return withNATS(ctx, func(ctx context.Context) error {
		stream, err := d.conn.JetStream.Stream(ctx, indexStream)
		if err != nil {
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSubject(indexSubject+"email.*."+userID))
	})
}

// withNATS bounds a call, and makes a refusal of its failure.
func withNATS(ctx context.Context, call func(context.Context) error) error {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	if err := call(bounded); err != nil {
		return natsconn.Unavailable(ctx, err)
	}
	return nil
}
