package query_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// world is a server, a user, and the position of the last write.
type world struct {
	*servertest.Server
	ann      *servertest.Client
	position string
}

func newWorld(t *testing.T, options ...servertest.Option) *world {
	t.Helper()
	server := servertest.Start(t, options...)
	ann := server.NewUser(t, "ann")
	// Between them these read all four projections. Each waits a moment for new collections.
	for attempt := 1; ; attempt++ {
		_, cardsErr := ann.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{})
		_, activityErr := ann.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{ActorId: ann.UserID})
		switch err := errors.Join(cardsErr, activityErr); {
		case err == nil:
			return &world{Server: server, ann: ann}
		case attempt == 30:
			t.Fatal(err)
		}
	}
}

// onBothStores runs a test on a server with each store.
func onBothStores(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for name, options := range map[string][]servertest.Option{"memory": nil, "mongo": {servertest.WithMongo()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, options...))
		})
	}
}

func (w *world) newBoard(t *testing.T, boardID string) {
	t.Helper()
	w.position = w.ann.NewBoard(t, boardID).GetPosition()
}

func (w *world) do(t *testing.T, boardID, commands string, args ...any) *boardlogv1.SubmitResponse {
	t.Helper()
	response := w.ann.Do(t, boardID, commands, args...)
	w.position = response.GetPosition()
	return response
}

func (w *world) doInWorkspace(t *testing.T, workspaceID, commands string, args ...any) {
	t.Helper()
	request := servertest.Parse[boardlogv1.SubmitWorkspaceRequest](`{"commands":[`+commands+`]}`, args...)
	request.WorkspaceId = workspaceID
	w.position = servertest.Must(w.ann.Workspace.SubmitWorkspace(t.Context(), request)).GetPosition()
}

func (w *world) getCard(t *testing.T, boardID, cardID string) (*boardlogv1.CardView, error) {
	response, err := w.ann.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{
		BoardId: boardID, CardId: cardID, MinPosition: w.position,
	})
	return response.GetCard(), err
}

// search returns the ids that a request in JSON finds, read in pages of two.
func (w *world) search(t *testing.T, user *servertest.Client, filters string, args ...any) (ids []string) {
	t.Helper()
	request := servertest.Parse[boardlogv1.SearchCardsRequest]("{"+filters+"}", args...)
	request.MinPosition, request.PageSize = w.position, 2
	for {
		page, err := user.Query.SearchCards(t.Context(), request)
		if err != nil {
			t.Fatalf("%v: %v", request, err)
		}
		for _, card := range page.GetCards() {
			ids = append(ids, card.GetId())
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return ids
		}
	}
}

// finds checks which cards a search finds, in any order.
func (w *world) finds(t *testing.T, user *servertest.Client, want, filters string, args ...any) {
	t.Helper()
	if got := slices.Sorted(slices.Values(w.search(t, user, filters, args...))); strings.Join(got, " ") != want {
		t.Errorf("%s %v finds %v, want [%s]", filters, args, got, want)
	}
}

func (w *world) activity(
	t *testing.T, user *servertest.Client, request *boardlogv1.ListActivityRequest,
) (all []*boardlogv1.Activity) {
	t.Helper()
	request.MinPosition = w.position
	for {
		page := servertest.Must(user.Query.ListActivity(t.Context(), request))
		all = append(all, page.GetActivities()...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return all
		}
	}
}

func mustEqual(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", protojson.Format(got), protojson.Format(want))
	}
}

func mustList(t *testing.T, got []string, want string) {
	t.Helper()
	if strings.Join(got, " ") != want {
		t.Fatalf("got %q, want [%s]", got, want)
	}
}
