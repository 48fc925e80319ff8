package query

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/store"
)

// The orders of pages.
var (
	byName        = []string{"_sortName", "_id"}
	byCreation    = []string{"createdAt", "_id"}
	byDue         = []string{"due", "_id"}
	byNextDue     = []string{"_nextDue", "_id"}
	byNaturalName = []string{"_naturalName", "_id"}
	bySeq         = []string{"seq"}
	byTime        = []string{"time", "boardId", "seq"}
)

// pagedRequest is any request for a page.
type pagedRequest interface {
	proto.Message
	GetPageSize() uint32
	GetPageToken() string
}

// keyOf returns a document's place in an order.
func keyOf(document store.Document, order []string) []any {
	key := make([]any, len(order))
	for i, field := range order {
		switch value := document.Lookup(field); value.Type {
		case bson.TypeDateTime:
			key[i] = value.Time().UTC()
		case bson.TypeString:
			key[i] = value.StringValue()
		default:
			key[i] = value.AsInt64()
		}
	}
	return key
}

func compareKeys(a, b []any) int {
	return slices.CompareFunc(a, b, func(a, b any) int {
		switch a := a.(type) {
		case time.Time:
			return a.Compare(b.(time.Time))
		case string:
			return cmp.Compare(a, b.(string))
		}
		return cmp.Compare(a.(int64), b.(int64))
	})
}

// encodeToken returns the token for the page after key. The token holds the key and a digest of the request's
// filters, so it reveals nothing that the caller has not already seen.
func encodeToken(request pagedRequest, key []any) string {
	parts := []string{digestOf(request)}
	for _, value := range key {
		switch value := value.(type) {
		case time.Time:
			parts = append(parts, value.Format(time.RFC3339Nano))
		case string:
			parts = append(parts, value)
		case int64:
			parts = append(parts, strconv.FormatInt(value, 10))
		}
	}
	encoded, _ := json.Marshal(parts) // Strings always encode.
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// decodeToken returns the key that a request's page starts after, or nil for the first page.
func decodeToken(request pagedRequest, order []string) ([]any, error) {
	if request.GetPageToken() == "" {
		return nil, nil
	}
	malformed := refusal.New(refusal.Invalid, "pageToken is not one that this call gave out; start again without it")
	var parts []string
	encoded, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil || json.Unmarshal(encoded, &parts) != nil || len(parts) == 0 {
		return nil, malformed
	}
	if parts[0] != digestOf(request) {
		return nil, refusal.New(refusal.Invalid,
			"pageToken belongs to another query; keep the filters the same, or start again without it")
	}
	if len(parts) != len(order)+1 {
		return nil, malformed
	}
	key := make([]any, len(order))
	for i, part := range parts[1:] {
		switch order[i] {
		case "createdAt", "due", "_nextDue", "time":
			key[i], err = time.Parse(time.RFC3339Nano, part)
		case "seq":
			key[i], err = strconv.ParseInt(part, 10, 64)
		default:
			key[i] = part
		}
		if err != nil {
			return nil, malformed
		}
	}
	return key, nil
}

// digestOf identifies a request's call and filters.
func digestOf(request pagedRequest) string {
	filters := proto.Clone(request).ProtoReflect()
	for _, name := range []protoreflect.Name{"min_position", "page_size", "page_token"} {
		filters.Clear(filters.Descriptor().Fields().ByName(name))
	}
	// This cannot fail for a request that was decoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(filters.Descriptor().Name()),
		filters.Interface())
	digest := sha256.Sum256(encoded)
	return hex.EncodeToString(digest[:8])
}
