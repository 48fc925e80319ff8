package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
	// pageBytes leaves room, also in JSON, below the 4 MiB that clients read by default.
	pageBytes = 1 << 20
	// These bound the documents in memory, since each may take megabytes.
	fetchSize, fetchBytes = 64, 2 * pageBytes
)

// page collects results up to the bounds of one page.
type page[Result proto.Message] struct {
	request pagedRequest
	results []Result
	bytes   int
	lastKey []any
	// next is set once a result has not fitted.
	next string
}

func (p *page[Result]) size() int {
	return int(min(cmp.Or(p.request.GetPageSize(), defaultPageSize), maxPageSize))
}

// add reports false if the page is full without the result. The first one always fits.
func (p *page[Result]) add(result Result, key []any) bool {
	p.bytes += proto.Size(result)
	if len(p.results) > 0 && (len(p.results) == p.size() || p.bytes > pageBytes) {
		p.next = encodeToken(p.request, p.lastKey)
		return false
	}
	p.results, p.lastKey = append(p.results, result), key
	return true
}

// listing describes the results of a paged query.
type listing[Document any, Result proto.Message] struct {
	projection string
	// queries share one order, and are merged. There is at least one.
	queries []store.Query
	// then, if set, are queries whose results follow all those of queries. Their order has as many fields as that of queries.
	then []store.Query
	// keep, if set, is a filter that the store cannot express.
	keep func(*Document) bool
	show func(*Document, boardlogv1.Role) (Result, error)
}

// laterStage comes first in the key of a result of listing.then. So the key's length tells the two stages apart.
const laterStage = "then"

// page returns the page that a request asks for, and the token of the next.
func (l listing[Document, Result]) page(ctx context.Context, c *call, request pagedRequest) ([]Result, string, error) {
	filled := page[Result]{request: request}
	after, err := decodeToken(request, l.queries[0].Sort)
	switch {
	case err == nil:
		err = l.fill(ctx, c, &filled, l.queries, nil, after)
		if err == nil && filled.next == "" && l.then != nil {
			err = l.fill(ctx, c, &filled, l.then, []any{laterStage}, nil)
		}
	case l.then != nil:
		if after, err = decodeToken(request, slices.Concat([]string{laterStage}, l.then[0].Sort)); err == nil {
			err = l.fill(ctx, c, &filled, l.then, []any{laterStage}, after[1:])
		}
	}
	if err != nil {
		return nil, "", err
	}
	return filled.results, filled.next, nil
}

// fill adds the results of some queries that come after a key, until the page is full. Their keys start with stage.
func (l listing[Document, Result]) fill(
	ctx context.Context, c *call, filled *page[Result], queries []store.Query, stage, after []any,
) error {
	for limit := min(filled.size()+1, fetchSize); ; limit = fetchSize {
		found, more, err := c.fetch(ctx, l.projection, queries, after, limit)
		if err != nil {
			return err
		}
		for _, stored := range found {
			after = keyOf(stored.document, queries[0].Sort)
			if stored.role == noRole {
				continue
			}
			document := new(Document)
			if err := bson.Unmarshal(stored.document, document); err != nil {
				return fmt.Errorf("decode a document of %s: %w", l.projection, err)
			}
			if l.keep != nil && !l.keep(document) {
				continue
			}
			result, err := l.show(document, stored.role)
			if err != nil || !filled.add(result, slices.Concat(stage, after)) {
				return err
			}
		}
		if !more {
			return nil
		}
	}
}

// documentWithRole is a document, and the caller's role on the board or workspace that it came from.
type documentWithRole struct {
	document store.Document
	role     boardlogv1.Role
}

// fetch returns the first documents after a key, and whether more may follow. If a document is older than a
// redaction on its board, fetch waits until the projection has applied the redaction, and reads again.
func (c *call) fetch(
	ctx context.Context, projection string, queries []store.Query, after []any, limit int,
) ([]documentWithRole, bool, error) {
	for {
		found, more, err := c.merge(ctx, projection, queries, after, limit)
		if err != nil {
			return nil, false, err
		}
		if !c.oneBoard {
			if err := c.hideBroken(ctx, projection, found); err != nil {
				return nil, false, err
			}
		}
		results := make([]documentWithRole, len(found))
		outdated := map[string]*grant{}
		for i, document := range found {
			owner, _ := document.Lookup(store.FieldOwner).StringValueOK()
			results[i].document = document
			if owner == "" {
				continue // No projector wrote it, so nobody has a role on it.
			}
			key := eventlog.Key(owner)
			granted, err := c.grantOn(ctx, key)
			if err != nil {
				return nil, false, err
			}
			results[i].role = granted.role
			if granted.role != noRole && uint64(document.Lookup(store.FieldGuard).AsInt64()) < granted.redactedAt {
				outdated[key.BoardID()] = granted
			}
		}
		if len(outdated) == 0 {
			return results, more, nil
		}
		var newest eventlog.Mark
		for boardID, granted := range outdated {
			if granted.head.StreamSeq > newest.StreamSeq {
				newest = granted.head
			}
			granted.redactedAt = 0
			c.read.BoardIDs = append(c.read.BoardIDs, boardID)
		}
		c.read.MinPosition = newest.Position().String()
	}
}

// merge runs the queries, and returns one page of their combined results.
func (c *call) merge(
	ctx context.Context, projection string, queries []store.Query, after []any, limit int,
) (merged []store.Document, more bool, _ error) {
	for i, query := range queries {
		query.After, query.Limit, query.MaxBytes = after, limit, fetchBytes
		found, err := c.find(ctx, projection, c.read, query)
		if err != nil {
			return nil, false, err
		}
		merged = append(merged, found...)
		if i > 0 {
			slices.SortFunc(merged, func(a, b store.Document) int {
				if query.Descending {
					a, b = b, a
				}
				return compareKeys(keyOf(a, query.Sort), keyOf(b, query.Sort))
			})
			// Two queries may find the same document.
			merged = slices.CompactFunc(merged, func(a, b store.Document) bool {
				return compareKeys(keyOf(a, query.Sort), keyOf(b, query.Sort)) == 0
			})
		}
		merged, more = query.Cut(merged)
	}
	return merged, more, nil
}
