package server

import (
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	tenantSeed   = flag.Uint64("tenant-seed", 1, "the seed of TestNothingOfOneTenantReachesAnother")
	tenantRounds = flag.Int("tenant-rounds", 12, "how often that test makes each call")
)

// holdings is what a tenant has, by the name of the fields that refer to it.
type holdings map[string][]string

// furnish gives a tenant some of everything. shared is a person who works for both tenants.
func furnish(t *testing.T, server *servertest.Server, n tenant, shared *servertest.Client) (held holdings, bot *servertest.Client) {
	inWorkspace(t, server.Operator, n.id, setRole(shared.UserID, "ADMIN"))
	bot = n.managed(t, "bot", boardlogv1.Role_ROLE_EDITOR)
	former := server.NewUser(t, n.id+" former")
	inWorkspace(t, server.Operator, n.id, setRole(former.UserID, "VIEWER")+","+removal(former.UserID))
	held = holdings{
		"workspace_id": {n.id, n.id, n.editor.UserID}, "board_id": {n.id + "-private", n.id + "-open", n.id + "-imported"},
		"user_id": {n.admin.UserID, n.editor.UserID, bot.UserID, former.UserID}, "email": {"editor@" + n.id + ".example"},
	}
	servertest.Must(n.editor.Import.ImportTrello(t.Context(), &boardlogv1.ImportTrelloRequest{
		WorkspaceId: n.id, BoardId: n.id + "-imported", File: trelloOf(n.id),
	}))
	for _, event := range n.editor.History(t, n.id+"-imported", "") {
		for _, change := range event.GetChanges() {
			held["user_id"] = append(held["user_id"], change.GetAfter().GetCard().GetAssigneeIds()...)
		}
	}
	for _, boardID := range held["board_id"][:2] {
		n.newBoard(t, boardID)
		done := n.editor.Do(t, boardID, `%s, {"addAssignee":{"cardId":"c","userId":%q}},
			{"addComment":{"cardId":"c","text":"%s talk <@%[2]s>"}}`, setRole(shared.UserID, "EDITOR"), shared.UserID, n.id)
		held["min_position"] = []string{done.GetPosition()}
		servertest.Must(n.editor.Presence.SetPresence(t.Context(), &boardlogv1.SetPresenceRequest{BoardId: boardID}))
	}
	n.editor.Do(t, n.id+"-open", `{"updateBoard":{"visibility":"VISIBILITY_WORKSPACE"}},
		{"setRule":{"name":"%s rule","on":["list.deleted"],"then":[{"createList":{"name":"%[1]s list"}}]}}`, n.id)
	for _, owner := range []*servertest.Client{n.editor, shared} {
		held["subscription_id"] = append(held["subscription_id"], subscribe(t, owner, `"workspaceId":%q,"afterPosition":"0"`, n.id))
	}
	servertest.Must(n.admin.Invitation.CreateInvitation(t.Context(), &boardlogv1.CreateInvitationRequest{
		WorkspaceId: n.id, Email: "guest@" + n.id + ".example",
	}))
	made := servertest.Must(n.admin.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: shared.UserID, Name: n.id + " token"}))
	held["token_id"] = []string{made.GetInfo().GetId()}
	return held, bot
}

func trelloOf(name string) []byte {
	return fmt.Appendf(nil, `{"id":"5f0000000000000000000001","name":"%[1]s old","lists":[{"id":"l","name":"L","pos":1}],
		"members":[{"id":"5f0000000000000000000003","username":"%[1]s","fullName":"%[1]s veteran"}],"actions":[],
		"cards":[{"id":"5f0000000000000000000002","name":"%[1]s relic","idList":"l","pos":1,"idMembers":["5f0000000000000000000003"]}]}`, name)
}

// People of one tenant make every call of the API with random requests, which mix their own ids with the other
// tenant's. The requests come from the schema, so a new call is covered as soon as it exists.
func TestNothingOfOneTenantReachesAnother(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, isolated)
	ours, theirs, shared := newTenant(t, server, "acme"), newTenant(t, server, "globex"), server.NewUser(t, "consultant")
	own, bot := furnish(t, server, ours, shared)
	foreign, _ := furnish(t, server, theirs, shared)
	own["user_id"], own["min_position"] = append(own["user_id"], shared.UserID), foreign["min_position"]
	asShared := tokenOf(t, ours.admin, fmt.Sprintf(`"userId":%q`, shared.UserID))
	callers := []*servertest.Client{ours.admin, ours.editor, bot, asShared}
	before := snapshotOf(t, server, theirs, foreign)

	maker := requestMaker{Rand: rand.New(rand.NewPCG(*tenantSeed, 0)), own: own, foreign: foreign}
	// Stored text may come back in a later answer, so it is no leak if the tenant has written it itself.
	written, succeeded := "", map[protoreflect.Name]bool{}
	all := methods()
	slices.SortFunc(all, func(a, b protoreflect.MethodDescriptor) int {
		return strings.Compare(string(a.FullName()), string(b.FullName()))
	})
	needed := []protoreflect.Name{
		"GetUserNames", "ListUsers", "ListBoards", "SearchCards", "Replay", "ReadAuditLog", "ReplayLog",
		"ListNotifications", "Pull",
	}
	const extraRounds = 200 // These repeat only the needed calls that no random request has got through yet.
	for round := range len(callers) + *tenantRounds + extraRounds {
		for _, method := range all {
			if round >= len(callers)+*tenantRounds && (succeeded[method.Name()] || !slices.Contains(needed, method.Name())) {
				continue
			}
			request := "{}" // Each caller first asks with no filter, which gives the widest answers.
			if round >= len(callers) {
				request = maker.request(method)
			}
			answer, err := callToEnd(t, callers[round%len(callers)], method, request)
			said := fmt.Sprint(answer, err, api.RefusalOf(err))
			if leaked := leakIn(said, request+written, foreign); leaked != "" {
				t.Fatalf("seed %d: %s %s shows %q: %s", *tenantSeed, method.Name(), request, leaked, said)
			}
			succeeded[method.Name()] = succeeded[method.Name()] || err == nil
			if options, _ := method.Options().(*descriptorpb.MethodOptions); err == nil && !method.IsStreamingServer() &&
				options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS && leakIn(said, "", foreign) != "" {
				written += request
			}
		}
	}
	if after := snapshotOf(t, server, theirs, foreign); after != before {
		t.Errorf("seed %d: the other tenant has changed from\n%s\nto\n%s", *tenantSeed, before, after)
	}
	for _, name := range needed {
		if !succeeded[name] {
			t.Errorf("the run proves little: %s never succeeded", name)
		}
	}
}

// leakIn returns an id or a text of the other tenant's that is in an answer, and did not come from the caller.
func leakIn(answer, sent string, foreign holdings) string {
	for _, field := range []string{"email", "board_id", "user_id", "token_id", "subscription_id"} {
		for _, id := range foreign[field] {
			if strings.Contains(answer, id) && !strings.Contains(sent, id) {
				return id
			}
			answer = strings.ReplaceAll(answer, id, "")
		}
	}
	name := foreign["workspace_id"][0]
	if strings.Contains(answer, name+" ") || strings.Contains(answer, name) && !strings.Contains(sent, `"`+name+`"`) {
		return name
	}
	return ""
}

func snapshotOf(t *testing.T, server *servertest.Server, n tenant, held holdings) string {
	said := fmt.Sprint(
		servertest.Must(n.admin.Tenant.GetWorkspaceUsage(t.Context(), &boardlogv1.GetWorkspaceUsageRequest{WorkspaceId: n.id})),
		servertest.Must(n.admin.Workspace.GetWorkspace(t.Context(), &boardlogv1.GetWorkspaceRequest{WorkspaceId: n.id})),
		servertest.Must(n.admin.User.ListUsers(t.Context(), &boardlogv1.ListUsersRequest{})))
	listed := servertest.Must(server.Operator.Subscription.ListSubscriptions(t.Context(), &boardlogv1.ListSubscriptionsRequest{WorkspaceId: n.id}))
	for _, subscription := range listed.GetSubscriptions() {
		said += fmt.Sprint(subscription.GetId(), subscription.GetState())
	}
	for _, userID := range held["user_id"] {
		said += servertest.Must(server.Operator.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{UserId: userID})).String()
	}
	return said
}

// callToEnd is call, but reads all of a stream that ends.
func callToEnd(t *testing.T, caller *servertest.Client, method protoreflect.MethodDescriptor, request string) (string, error) {
	if !method.IsStreamingServer() || method.Name() == "Watch" {
		return call(t, caller, method, request)
	}
	in := dynamicpb.NewMessage(method.Input())
	if err := protojson.Unmarshal([]byte(request), in); err != nil {
		t.Fatal(err)
	}
	stream := servertest.Must(caller.RPC.CallServerStream(patient(t), connect.Spec{
		Procedure: fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()), Schema: method, StreamType: connect.StreamTypeServer,
	}, in))
	defer stream.Close()
	var all strings.Builder
	for {
		out := dynamicpb.NewMessage(method.Output())
		if err := stream.Receive(out); errors.Is(err, io.EOF) {
			return all.String(), nil
		} else if err != nil {
			return all.String(), err
		}
		all.WriteString(out.String())
	}
}

// requestMaker makes random requests in JSON. It fills in the fields that name things, and leaves out most others.
type requestMaker struct {
	*rand.Rand
	own, foreign holdings
	// spareOwn keeps the caller's own ids out of a request that would end the test's own tenant.
	spareOwn bool
	// omit is the chance that the request leaves out a field that may be optional.
	omit float64
}

var destructive = []protoreflect.Name{
	"DeleteWorkspace", "PurgeBoard", "EraseUser", "UpdateUser", "RevokeToken", "MergeUsers", "SubmitWorkspace",
	"DeleteSubscription",
}

func (m requestMaker) request(method protoreflect.MethodDescriptor) string {
	m.spareOwn, m.omit = slices.Contains(destructive, method.Name()), m.Float64()
	return m.message(method.Input(), 0)
}

func (m requestMaker) message(message protoreflect.MessageDescriptor, depth int) string {
	var members []string
	chosen := map[protoreflect.FullName]int{}
	for i := range message.Oneofs().Len() {
		oneof := message.Oneofs().Get(i)
		chosen[oneof.FullName()] = m.choose(oneof.Fields()).Index()
	}
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		if oneof := field.ContainingOneof(); oneof != nil && chosen[oneof.FullName()] != i || field.IsMap() {
			continue
		}
		value := m.value(field, depth)
		if value != "" && field.IsList() {
			value = "[" + value + "]"
		}
		if value != "" {
			members = append(members, fmt.Sprintf("%q:%s", field.JSONName(), value))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// choose prefers the kinds of command that name a user, a board or a workspace.
func (m requestMaker) choose(kinds protoreflect.FieldDescriptors) protoreflect.FieldDescriptor {
	for tries := 0; ; tries++ {
		kind := kinds.Get(m.IntN(kinds.Len()))
		if kind.Message() == nil || tries == 20 {
			return kind
		}
		for i := range kind.Message().Fields().Len() {
			if poolOf(kind.Message().Fields().Get(i)) != "" {
				return kind
			}
		}
	}
}

func poolOf(field protoreflect.FieldDescriptor) string {
	name := strings.TrimSuffix(string(field.Name()), "s")
	if name == "actor_id" || name == "assignee_id" {
		return "user_id"
	}
	for _, pool := range []string{"workspace_id", "board_id", "user_id", "token_id", "subscription_id", "email", "min_position"} {
		if strings.HasSuffix(name, pool) && field.Kind() == protoreflect.StringKind && name != "new_board_id" {
			return pool
		}
	}
	return ""
}

// value returns "" to leave a field out.
func (m requestMaker) value(field protoreflect.FieldDescriptor, depth int) string {
	pool, siblings := poolOf(field), field.ContainingMessage().Fields().Len()
	switch name := field.Name(); {
	case pool != "" && siblings > 2 && m.Float64() < m.omit:
		return ""
	case pool != "":
		from := m.own[pool]
		if m.IntN(3) == 0 || m.spareOwn && (pool != "workspace_id" || siblings == 1) {
			from = m.foreign[pool]
		}
		return fmt.Sprintf("%q", from[m.IntN(len(from))])
	case field.Kind() == protoreflect.BytesKind:
		return fmt.Sprintf("%q", base64.StdEncoding.EncodeToString(trelloOf("acme")))
	case field.Enum() != nil && name == "role" && field.Enum().Name() == "Role":
		return `"ROLE_ADMIN"`
	case field.Message() != nil && depth < 4 && field.Message().ParentFile().Package() == "boardlog.v1" &&
		(field.IsList() && depth == 0 && (name == "commands" || name == "boards") || field.ContainingOneof() != nil || name == "scope"):
		return m.message(field.Message(), depth+1)
	case field.Kind() == protoreflect.StringKind && !field.IsList():
		return map[protoreflect.Name]string{"card_id": `"c"`, "list_id": `"todo"`, "title": `"New"`}[name] + m.nameFor(field)
	}
	return ""
}

// nameFor gives a name to what needs one, but not to a list's filter.
func (requestMaker) nameFor(field protoreflect.FieldDescriptor) string {
	if field.Name() == "name" && !strings.HasPrefix(string(field.ContainingMessage().Name()), "List") {
		return `"New"`
	}
	return ""
}
