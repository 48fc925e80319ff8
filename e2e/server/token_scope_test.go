package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// tokenOf returns a user's client with a new token, given the fields of its request.
func tokenOf(t testing.TB, user *servertest.Client, fields string) *servertest.Client {
	t.Helper()
	made := servertest.Must(user.User.CreateToken(t.Context(), servertest.Parse[boardlogv1.CreateTokenRequest]("{%s}", fields)))
	return servertest.Dial(t, user.URL, made.GetToken())
}

// eachCall makes every call of the API. The tokens are an operator's, so only their limits refuse.
func eachCall(
	t *testing.T, caller *servertest.Client, fill *strings.Replacer,
	check func(name string, method protoreflect.MethodDescriptor, answer string, err error),
) {
	for _, method := range methods() {
		name := fmt.Sprint(method.Parent().Name(), "/", method.Name())
		if row := rowOf(name); row.request != "" { // TestEveryCallAndCommandAsEachRole demands the rows.
			answer, err := call(t, caller, method, fill.Replace(row.request))
			check(name, method, answer, err)
		}
	}
}

func rowOf(name string) callRow {
	return cmp.Or(boardCalls[name], queryCalls[name], adminCalls[name], tenantCalls[name])
}

func TestLimitedTokensOnEveryCall(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner := server.NewUser(t, "owner")
	fill := stage(t, server, owner, server.Operator, operator)
	const private = "operator" // The id of the staged board, which has "Private" in every text.
	owner.NewBoard(t, "open")

	t.Run("read-only", func(t *testing.T) {
		reader := tokenOf(t, server.Operator, `"scope":{"readOnly":true}`)
		harmless := []string{"ReplayService/Watch", "ReplayService/ReplayLog", "UserService/CreateTicket", "PresenceService/SetPresence"}
		harmless = append(harmless, "AuditService/ReadAuditLog", "TenantService/ExportWorkspace", "BackupService/ConfirmBackup")
		eachCall(t, reader, fill, func(name string, method protoreflect.MethodDescriptor, _ string, err error) {
			options, _ := method.Options().(*descriptorpb.MethodOptions)
			reads := options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS || slices.Contains(harmless, name)
			if reads && err != nil || !reads && reasonOf(err) != refusal.Forbidden {
				t.Errorf("%s: %v", name, err)
			}
		})
		followOnEachTransport(t, reader, private)
		open := openSocket(t, reader)
		open.refuses(t, refusal.Forbidden, `"submit":{"boardId":"open","commands":[`+addCard+`]}`)
		open.refuses(t, refusal.Forbidden, `"authenticate":{"token":%q}`, server.Operator.Token)
	})
	t.Run("for another board", func(t *testing.T) {
		outsider := tokenOf(t, server.Operator, `"scope":{"boardIds":["open"]}`)
		aboutNoBoard := []string{
			"UserService/GetCaller", "UserService/GetUserNames", "UserService/CreateTicket", "ReplayService/GetCursors",
			"QueryService/ListBoards", "ReplayService/ReplayLog",
		}
		eachCall(t, outsider, fill, func(name string, _ protoreflect.MethodDescriptor, answer string, err error) {
			refused := reasonOf(err) == refusal.Forbidden || reasonOf(err) == refusal.BoardNotFound
			if refused == slices.Contains(aboutNoBoard, name) || strings.Contains(answer, "Private") {
				t.Errorf("%s: %s %v", name, answer, err)
			}
		})
		for _, over := range transports {
			if reason := over.follow(t, outsider, private, "0").ending(); reason != refusal.BoardNotFound {
				t.Errorf("%s: %v", over.name, reason)
			}
		}
		ticket := servertest.Must(outsider.User.CreateTicket(t.Context(), &boardlogv1.CreateTicketRequest{BoardId: private})).GetTicket()
		_, cursors := get(t, outsider, "/v1/cursors?board="+private)
		if byTicket := status(t, outsider, eventsPath(private, "0")+"&ticket="+ticket); byTicket != 404 ||
			strings.Contains(cursors, `"cursor"`) {
			t.Errorf("by ticket: %d; cursors: %s", byTicket, cursors)
		}
		open := openSocket(t, outsider)
		open.refuses(t, refusal.BoardNotFound, `"submit":{"boardId":%q,"commands":[`+addCard+`]}`, private)
		open.refuses(t, refusal.BoardNotFound, `"setPresence":{"boardId":%q}`, private)
		open.refuses(t, refusal.Forbidden, `"subscribe":{"home":true}`)
		checkNothingLeaks(t, outsider, private, owner.UserID)
	})
	t.Run("for this board", func(t *testing.T) {
		insider := tokenOf(t, server.Operator, fmt.Sprintf(`"scope":{"boardIds":[%q,%q]}`, private, private+"-spare"))
		eachCall(t, insider, fill, func(name string, _ protoreflect.MethodDescriptor, _ string, err error) {
			row := rowOf(name)
			onTheBoard := row.need <= admin && (strings.Contains(row.request, "BOARD") ||
				strings.Contains(row.request, "SPARE")) && name != "BoardService/CopyBoard" && name != "NotificationService/SetWatch"
			if onTheBoard && err != nil ||
				(row.need > admin || strings.Contains(row.request, "WORKSPACE")) && reasonOf(err) != refusal.Forbidden {
				t.Errorf("%s: %v", name, err)
			}
		})
		followOnEachTransport(t, insider, private)
	})
	t.Run("expiring", func(t *testing.T) {
		granting := []string{"UserService/CreateToken", "UserService/CreateLoginLink", "UserService/CreateUser", "UserService/UpdateUser"}
		granting = append(granting, "UserService/MergeUsers")
		eachCall(t, tokenOf(t, server.Operator, `"expiresIn":"3600s"`), fill,
			func(name string, _ protoreflect.MethodDescriptor, _ string, err error) {
				if (connect.CodeOf(err) == connect.CodePermissionDenied) != (slices.Contains(granting, name) || needsIsolation[name]) {
					t.Errorf("%s: %v", name, err)
				}
			})
	})
}

// checkNothingLeaks tries the ways past a token for the board "open" that name no other board
// as a call's own.
func checkNothingLeaks(t *testing.T, outsider *servertest.Client, private, ownerID string) {
	position := outsider.Do(t, "open", `{"createCard":{"cardId":"mine","listId":"todo","title":"Visible"}}`).GetPosition()
	for _, where := range []string{"", fmt.Sprintf(`,"workspaceId":%q`, private)} {
		request := fmt.Sprintf(`{"minPosition":%q%s}`, position, where)
		cards, cardsErr := outsider.Query.SearchCards(t.Context(), servertest.Parse[boardlogv1.SearchCardsRequest]("%s", request))
		boards, boardsErr := outsider.Query.ListBoards(t.Context(), servertest.Parse[boardlogv1.ListBoardsRequest]("%s", request))
		shown := fmt.Sprint(cards, boards)
		if strings.Contains(shown, "Private") || where == "" && (len(cards.GetCards()) != 1 || len(boards.GetBoards()) != 1) {
			t.Errorf("%s shows %s (%v, %v)", request, shown, cardsErr, boardsErr)
		}
	}
	activity := servertest.Must(outsider.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{
		ActorId: ownerID, MinPosition: position,
	}))
	if shown := activity.String(); strings.Contains(shown, "Private") || !strings.Contains(shown, "To do") {
		t.Errorf("the activity is %s", shown)
	}
	_, err := outsider.Query.CountEvents(t.Context(), &boardlogv1.CountEventsRequest{WorkspaceId: private})
	servertest.Refused(t, err, refusal.Forbidden)
	_, err = outsider.Try(t, "open", `{"moveCardToBoard":{"cardId":"mine","toBoardId":%q,"listId":"todo"}}`, private)
	servertest.Refused(t, err, refusal.BoardNotFound)
	_, err = outsider.Try(t, "open", `{"transferBoard":{"workspaceId":%q}}`, private)
	servertest.Refused(t, err, refusal.Forbidden)
	_, err = outsider.Try(t, "", `{"createBoard":{"name":"Another"}}`)
	servertest.Refused(t, err, refusal.BoardNotFound)
}
