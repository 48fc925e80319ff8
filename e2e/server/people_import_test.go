package server

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/users"
)

// importShed imports a small Trello board. Each pair is USERNAME=NAME, for the address NAME@example.com.
func importShed(t testing.TB, as *servertest.Client, fields string, pairs ...string) (*boardlogv1.ImportTrelloResponse, error) {
	request := servertest.Parse[boardlogv1.ImportTrelloRequest]("{%s}", fields)
	request.File = servertest.Must(os.ReadFile("../../internal/formats/trello/testdata/shed.json"))
	for _, pair := range pairs {
		username, name, _ := strings.Cut(pair, "=")
		request.People = append(request.People, &boardlogv1.TrelloPerson{Username: username, Email: name + "@example.com"})
	}
	return as.Import.ImportTrello(t.Context(), request)
}

func mergeUsers(t testing.TB, server *servertest.Server, fromID, intoID string) (*boardlogv1.MergeUsersResponse, error) {
	return server.Operator.User.MergeUsers(t.Context(), &boardlogv1.MergeUsersRequest{FromUserId: fromID, IntoUserId: intoID})
}

// cardsOf returns the ids of the cards that a user has, on the boards that the caller sees.
func cardsOf(t testing.TB, caller *servertest.Client, userID, position string) (cardIDs []string) {
	found := servertest.Must(caller.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{AssigneeId: userID, MinPosition: position}))
	for _, card := range found.GetCards() {
		cardIDs = append(cardIDs, card.GetId())
	}
	slices.Sort(cardIDs)
	return cardIDs
}

func roleOn(t testing.TB, server *servertest.Server, boardID, userID string) boardlogv1.Role {
	records, _ := server.Operator.Records(t, boardID)
	return records[api.MemberKey(userID)].GetMember().GetRole()
}

func (p people) importWithMap(t *testing.T) {
	gardener := personNamed(t, p.Server, "gardener")
	pairs := []string{"First=GARDENER", "carpenter=newcomer", "neighbour=neighbour", "retired=retired", "absent=absent"}
	done := servertest.Must(importShed(t, p.Operator, `"boardId":"mapped"`, pairs...))
	equalTo(t, "the gardener's cards", cardsOf(t, gardener, gardener.UserID, done.GetPosition()), []string{"roof"})
	gardener.Do(t, "mapped", `{"editComment":{"cardId":"roof","commentId":"said","text":"It leaks badly."}}`)
	var roles []boardlogv1.Role
	for _, name := range []string{"gardener", "newcomer", "neighbour", "retired"} {
		roles = append(roles, roleOn(t, p.Server, "mapped", holderOf(t, p.Server, name+"@example.com")))
	}
	equalTo(t, "the roles", fmt.Sprint(roles), "[ROLE_EDITOR ROLE_ADMIN ROLE_VIEWER ROLE_UNSPECIFIED]")
	equalTo(t, "the people", []uint32{done.GetCounts().GetMappedPeople(), done.GetCounts().GetPeople()}, []uint32{4, 1})
	equalTo(t, "someone in no file", holderOf(t, p.Server, "absent@example.com"), "")
	_, err := p.Operator.Try(t, "mapped", `{"removeMember":{"userId":%q}}`, p.Operator.UserID)
	servertest.Refused(t, err, refusal.LastAdmin)

	newcomer := p.signIn(t, vouchedFor("newcomer", "newcomer"))
	equalTo(t, "the newcomer's cards", cardsOf(t, newcomer, newcomer.UserID, done.GetPosition()), []string{"door", "roof"})

	eraseUser(t, p.Server, holderOf(t, p.Server, "retired@example.com"))
	equalTo(t, "a repeat", servertest.Must(importShed(t, p.Operator, `"boardId":"mapped"`, pairs...)).GetAlreadyImported(), true)
	servertest.Must(importShed(t, p.Operator, `"boardId":"no-roles","withoutRoles":true`, "first=gardener", "carpenter=gardener", "retired=retired"))
	records, _ := p.Operator.Records(t, "no-roles")
	equalTo(t, "two names of one person", records["cards/roof"].GetCard().GetAssigneeIds(), []string{gardener.UserID})
	equalTo(t, "the role", roleOn(t, p.Server, "no-roles", gardener.UserID), boardlogv1.Role_ROLE_UNSPECIFIED)
	equalTo(t, "someone erased", holderOf(t, p.Server, "retired@example.com"), "")
}

func (p people) importEntitlement(t *testing.T) {
	importer, victim := personNamed(t, p.Server, "importer"), personNamed(t, p.Server, "victim")
	for _, name := range []string{"victim", "nobody"} {
		_, err := importShed(t, importer, "", "first="+name)
		servertest.Refused(t, err, refusal.Forbidden)
	}
	authorIn := func(boardID string, pairs ...string) string {
		servertest.Must(importShed(t, importer, fmt.Sprintf(`"boardId":%q`, boardID), pairs...))
		records, _ := importer.Records(t, boardID)
		return records["cards/roof/comments/said"].GetComment().GetAuthorId()
	}
	equalTo(t, "the importer's own comment", authorIn("own", "first=importer"), importer.UserID)

	standIn := authorIn("before")
	servertest.Must(mergeUsers(t, p.Server, standIn, victim.UserID))
	if author := authorIn("after"); author == standIn || author == victim.UserID {
		t.Error("a later import put words in the mouth of the user that an earlier one was merged into")
	}
}

func (p people) limitedImport(t *testing.T) {
	operator, target := p.Operator.NewUser(t, "limited", boardlogv1.ServerRole_SERVER_ROLE_OPERATOR), personNamed(t, p.Server, "target")
	limited := tokenOf(t, operator, `"expiresIn":"3600s"`)
	for _, name := range []string{"target", "unheard-of"} {
		_, err := importShed(t, limited, "", "first="+name)
		servertest.Refused(t, err, refusal.Forbidden)
	}
	authorIn := func(boardID string) string {
		servertest.Must(importShed(t, limited, fmt.Sprintf(`"boardId":%q`, boardID)))
		records, _ := limited.Records(t, boardID)
		return records["cards/roof/comments/said"].GetComment().GetAuthorId()
	}
	standIn := authorIn("limited-before")
	servertest.Must(mergeUsers(t, p.Server, standIn, target.UserID))
	if author := authorIn("limited-after"); author == standIn || author == target.UserID {
		t.Error("a limited token gave history to a real user")
	}
}

func (p people) settledAccount(t *testing.T) {
	servertest.Must(importShed(t, p.Operator, `"boardId":"settled"`, "first=had-token", "carpenter=promoted", "neighbour=renamed"))
	hadToken, promoted := holderOf(t, p.Server, "had-token@example.com"), holderOf(t, p.Server, "promoted@example.com")
	renamed := holderOf(t, p.Server, "renamed@example.com")
	token := servertest.Must(p.Operator.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: hadToken})).GetInfo()
	servertest.Must(p.Operator.User.RevokeToken(t.Context(), &boardlogv1.RevokeTokenRequest{UserId: hadToken, TokenId: token.GetId()}))
	equalTo(t, "promoting", updateUser(t, p.Server, promoted, `"role":"SERVER_ROLE_OPERATOR"`), nil)
	equalTo(t, "renaming", updateUser(t, p.Server, renamed, `"name":"Renamed"`), nil)
	for name, userID := range map[string]string{"had-token": hadToken, "promoted": promoted, "renamed": renamed} {
		equalTo(t, name+" is linked", p.signIn(t, vouchedFor(name, name)).UserID == userID, userID == renamed)
	}
}

func (p people) mergeImported(t *testing.T) {
	importer, pat := p.NewUser(t, "importer"), p.NewUser(t, "Pat")
	servertest.Must(importShed(t, importer, `"boardId":"merged"`))
	servertest.Must(importShed(t, importer, `"boardId":"hidden"`))
	records, _ := importer.Records(t, "merged")
	standIn := records["cards/roof/comments/said"].GetComment().GetAuthorId()
	importer.Do(t, "merged", `{"setMember":{"userId":%q,"role":"ROLE_COMMENTER"}}`, pat.UserID)
	pat.Do(t, "merged", `{"addComment":{"cardId":"door","text":"Mine."}}`)
	const edit = `{"editComment":{"cardId":"roof","commentId":"said","text":"Edited."}}`
	_, err := pat.Try(t, "merged", edit)
	servertest.Refused(t, err, refusal.Forbidden)

	merged := servertest.Must(mergeUsers(t, p.Server, standIn, pat.UserID))
	equalTo(t, "the boards that Pat cannot see", merged.GetHiddenBoardIds(), []string{"hidden"})
	records, _ = pat.Records(t, "merged")
	equalTo(t, "the item", records["cards/door/checklists/parts/items/oil"].GetItem().GetAssigneeId(), pat.UserID)
	for _, userID := range []string{pat.UserID, standIn} {
		equalTo(t, "the cards", cardsOf(t, pat, userID, merged.GetPosition()), []string{"roof"})
		for _, boardID := range []string{"", "merged"} {
			activity := servertest.Must(pat.Query.ListActivity(t.Context(),
				&boardlogv1.ListActivityRequest{BoardId: boardID, ActorId: userID, MinPosition: merged.GetPosition()}))
			equalTo(t, "the activity", len(activity.GetActivities()), 2)
		}
	}
	for _, fields := range []string{`"type":"comment.added"`, fmt.Sprintf(`"actorId":%q`, pat.UserID)} {
		report := servertest.Must(pat.Query.CountEvents(t.Context(), servertest.Parse[boardlogv1.CountEventsRequest](
			`{"boardId":"merged","groupBy":"GROUP_BY_ACTOR","minPosition":%q,%s}`, merged.GetPosition(), fields)))
		if buckets := report.GetBuckets(); len(buckets) != 1 || buckets[0].GetKey() != pat.UserID || buckets[0].GetCount() != 2 {
			t.Errorf("the report for %s is %v", fields, report)
		}
	}
	// An undo brings back the old id beside the new one.
	history := pat.History(t, "merged", "0")
	removal := history[slices.IndexFunc(history, func(event *boardlogv1.Event) bool { return event.GetType() == api.EventCardAssigneeRemoved })]
	importer.Do(t, "merged", `{"undo":{"seq":%d}}`, removal.GetSeq())
	both := importer.Do(t, "merged", `{"addAssignee":{"cardId":"roof","userId":%q}}`, pat.UserID)
	equalTo(t, "a card with both ids", cardsOf(t, pat, pat.UserID, both.GetPosition()), []string{"roof"})
	pat.Do(t, "merged", edit)
	pat.Do(t, "merged", `{"undo":{"seq":%d}}`, lastSeq(pat.Do(t, "merged", `{"deleteComment":{"cardId":"roof","commentId":"said"}}`)))

	nameOf := func() string {
		return servertest.Must(importer.User.GetUserNames(t.Context(), &boardlogv1.GetUserNamesRequest{UserIds: []string{standIn}})).GetNames()[standIn]
	}
	equalTo(t, "the old id's name", nameOf(), "Pat")
	eraseUser(t, p.Server, standIn)
	equalTo(t, "the name after the erasure", nameOf(), "")
	for _, user := range usersOf(t, p.other) {
		if (user.GetId() == pat.UserID || user.GetId() == standIn) && (!user.GetErased() || user.GetName() != "") {
			t.Errorf("%v is left", user)
		}
	}
}

func (p people) mergeMembers(t *testing.T) {
	old, middle, kept := personNamed(t, p.Server, "old"), p.NewUser(t, "middle"), p.NewUser(t, "kept")
	add := fmt.Sprintf(`{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, kept.UserID)
	servertest.Must(old.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
		`{"workspaceId":"olds","commands":[{"createWorkspace":{"name":"W"}},%s]}`, add)))
	old.NewBoard(t, "olds")
	old.Do(t, "olds", `%s, {"createCard":{"cardId":"c","listId":"todo","title":"C","assigneeIds":[%q,%q]}},
		{"updateBoard":{"archived":true}}`, add, old.UserID, kept.UserID)
	kept.Do(t, "kepts", `{"createBoard":{"name":"K"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, old.UserID)

	old.NewBoard(t, "automated")
	old.Do(t, "automated", `{"setRule":{"ruleId":"r","on":["card.created"],"then":[{"updateCard":{"done":true}}]}}`)
	subscriptionID := subscribe(t, old, `"boardId":"automated","types":["card.completed"]`)

	servertest.Must(mergeUsers(t, p.other, old.UserID, middle.UserID))
	merged := servertest.Must(mergeUsers(t, p.Server, middle.UserID, kept.UserID))
	equalTo(t, "the changes", []uint32{merged.GetBoards(), merged.GetWorkspaces()}, []uint32{3, 1})
	equalTo(t, "the aliases", merged.GetUser().GetAliasIds(), []string{middle.UserID, old.UserID})
	equalTo(t, "the address", holderOf(t, p.Server, "old@example.com"), kept.UserID)
	records, _ := kept.Records(t, "olds")
	equalTo(t, "the personal board", records[api.BoardKey].GetBoard().GetWorkspaceId(), kept.UserID)
	equalTo(t, "the assignees", records["cards/c"].GetCard().GetAssigneeIds(), []string{kept.UserID})
	for _, boardID := range []string{"olds", "kepts"} {
		equalTo(t, "the role", roleOn(t, p.Server, boardID, kept.UserID), boardlogv1.Role_ROLE_ADMIN)
		equalTo(t, "the old role", roleOn(t, p.Server, boardID, old.UserID), boardlogv1.Role_ROLE_UNSPECIFIED)
	}
	kept.Do(t, "automated", addCard)
	pulled := servertest.Must(kept.Subscription.Pull(t.Context(),
		servertest.Parse[boardlogv1.PullRequest](`{"subscriptionId":%q,"wait":"50s"}`, subscriptionID))).GetDeliveries()
	if len(pulled) != 1 || pulled[0].GetEvent().GetActorId() != kept.UserID {
		t.Errorf("the old account's rule and subscription gave %v", pulled)
	}
	_, err := whoIs(t, p.other.As(t, old))
	servertest.Refused(t, err, refusal.Unauthenticated)
	servertest.Refused(t, updateUser(t, p.Server, old.UserID, `"disabled":false`), refusal.NotFound)

	equalTo(t, "a repeat", servertest.Must(mergeUsers(t, p.Server, old.UserID, kept.UserID)).GetBoards(), 0)
	for pair, want := range map[[2]string]boardlogv1.Reason{
		{kept.UserID, old.UserID}: refusal.NotFound, {old.UserID, p.Operator.UserID}: refusal.NotFound,
		{kept.UserID, kept.UserID}: refusal.Invalid, {"usr_nobody", kept.UserID}: refusal.NotFound,
		{p.Operator.UserID, kept.UserID}: refusal.Invalid,
	} {
		_, err := mergeUsers(t, p.Server, pair[0], pair[1])
		servertest.Refused(t, err, want)
	}
	audited := auditedUsers(t, p.Server, "user.merged")
	equalTo(t, "the audit log", audited[len(audited)-2:], []string{old.UserID, middle.UserID})
}

// The accounts are changed behind the server's back, as an older build or a crash would leave them.
func TestOldDuplicatesOpenAndAnInterruptedMergeIsFinished(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	first, second, from := personNamed(t, server, "twin"), server.NewUser(t, "second"), server.NewUser(t, "from")
	from.NewBoard(t, "b")
	server.Stop()
	store := servertest.Must(accounts.Open(t.Context(), testenv.Connect(t, natsconn.Config{URL: url}), nil))
	for _, userID := range []string{second.UserID, from.UserID} {
		account, revision, err := store.Get(t.Context(), userID)
		if userID == second.UserID {
			account.User.Email = "TWIN@example.com"
		} else {
			account.User.MergedInto, account.User.Disabled, account.UnfinishedMergeBy = first.UserID, true, server.Operator.UserID
		}
		equalTo(t, "the store", []error{err, store.IndexEmail(t.Context(), account.GetUser())}, []error{nil, nil})
		servertest.Must(store.Update(t.Context(), userID, account, revision))
	}

	server = server.Another(t)
	testenv.Eventually(t, "the merge is finished", func() bool { return roleOn(t, server, "b", first.UserID) == boardlogv1.Role_ROLE_ADMIN })
	servertest.Must(whoIs(t, server.As(t, second)))
	equalTo(t, "renaming a duplicate", updateUser(t, server, second.UserID, `"name":"Renamed","email":"Twin@example.com"`), nil)
	equalTo(t, "the duplicates", duplicatesOf(t, server, "twin@example.com"), []string{first.UserID, second.UserID})
	servertest.Must(mergeUsers(t, server, second.UserID, first.UserID))
	equalTo(t, "the holder", holderOf(t, server, "twin@example.com"), first.UserID)
}

func TestAnErasureCoversAMergeThatOvertakesIt(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	from, into := server.NewUser(t, "from").UserID, server.NewUser(t, "into").UserID
	conn := testenv.Connect(t, natsconn.Config{URL: url})
	directory := users.NewDirectory(users.Config{Conn: conn, Store: servertest.Must(accounts.Open(ctx, conn, nil))})
	err := directory.Erase(ctx, into, func(user *boardlogv1.User) (err error) {
		if user.GetId() == into {
			_, err = mergeUsers(t, server, from, into)
		}
		return err
	})
	equalTo(t, "erasing", err, nil)
	equalTo(t, "the merged user is erased", servertest.Must(directory.IsErased(ctx, from)), true)
}
