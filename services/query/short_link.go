package query

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/store"
)

var (
	trelloAddress = regexp.MustCompile(`^(?i:(?:https?://)?(?:www\.|m\.)?trello\.com)/c/([A-Za-z0-9_-]{1,64})(?:\.json|[/?#]\S*)?$`)
	bareShortLink = regexp.MustCompile(`^[A-Za-z0-9]{8}$`)
)

// shortLinkIn returns the short link of a text that is the address of a Trello card, or could be just its short link.
func shortLinkIn(text string) string {
	text = strings.TrimSpace(text)
	if parts := trelloAddress.FindStringSubmatch(text); parts != nil {
		return parts[1]
	}
	return bareShortLink.FindString(text)
}

// shortLinkQueries returns the queries for the card whose old address is the request's text, if it is an address.
// An address means one card, so it finds that card even if it is archived.
func (c *call) shortLinkQueries(ctx context.Context, request *boardlogv1.SearchCardsRequest, fields fieldFilters) ([]store.Query, error) {
	link := shortLinkIn(request.GetText())
	if link == "" {
		return nil, nil
	}
	request = proto.CloneOf(request)
	request.Text = ""
	if request.GetArchived() == boardlogv1.ArchivedFilter_ARCHIVED_FILTER_UNSPECIFIED {
		request.Archived = boardlogv1.ArchivedFilter_ARCHIVED_FILTER_INCLUDE
	}
	query, err := cardsQuery(request, fields)
	if err != nil {
		return nil, err
	}
	query.Where = append(query.Where, equal("shortLink", link))
	if slices.Equal(query.Sort, byCreation) {
		query.Hint = documents.CardsByShortLink
	}
	queries, err := c.spread(ctx, request, query)
	if err != nil || request.GetAssigneeId() == "" {
		return queries, err
	}
	return c.forEachID(ctx, queries[0], request.GetAssigneeId())
}
