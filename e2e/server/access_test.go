package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// standing is what a caller is to the board, the workspace or the server.
type standing int

const (
	nobody standing = iota
	stranger
	viewer
	commenter
	editor
	admin
	auditor
	operator
)

var standings = []string{"nobody", "stranger", "viewer", "commenter", "editor", "admin", "auditor", "operator"}

func (s standing) boardRole() boardlogv1.Role {
	if s < viewer || s > admin {
		return boardlogv1.Role_ROLE_UNSPECIFIED
	}
	return boardlogv1.Role(s - stranger)
}

// answerTo returns the code that a caller must get from something that needs a standing, or zero
// if they may do it.
func (s standing) answerTo(need standing) connect.Code {
	switch {
	case s == nobody:
		return connect.CodeUnauthenticated
	case s == auditor && (need <= viewer || need == auditor), s != auditor && s >= need:
		return 0
	case s == stranger && need <= admin:
		return connect.CodeNotFound
	}
	return connect.CodePermissionDenied
}

// callRow is what an RPC needs. In its request, BOARD, WORKSPACE and USER stand for ones that exist.
// A call that needs a stranger is open to every user, and gives them only their own things.
type callRow struct {
	need    standing
	request string
}

// changesThings lists the calls that an auditor, who is read-only, is refused although the role
// that they need is no more than a viewer's.
var changesThings = map[string]bool{"BoardService/CopyBoard": true}

func callerWith(t *testing.T, server *servertest.Server, s standing) *servertest.Client {
	role := map[standing]boardlogv1.ServerRole{
		auditor: boardlogv1.ServerRole_SERVER_ROLE_AUDITOR, operator: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR,
	}[s]
	caller := server.Operator.NewUser(t, standings[s], role)
	if s == nobody {
		userID := caller.UserID
		caller = servertest.Dial(t, server.URL, "")
		caller.UserID = userID
	}
	return caller
}

func TestEveryCallAndCommandAsEachRole(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, allowLoopbackWebhooks)
	owner := server.NewUser(t, "owner")
	for s := nobody; s <= operator; s++ {
		t.Run("calls as "+standings[s], func(t *testing.T) { tryCalls(t, server, owner, callerWith(t, server, s), s) })
	}
	server = servertest.Start(t, servertest.WithoutProjectors())
	owner, bystander := server.NewUser(t, "owner"), server.NewUser(t, "bystander")
	for s := stranger; s < auditor; s++ {
		t.Run("commands as "+standings[s], func(t *testing.T) { tryCommands(t, owner, bystander, callerWith(t, server, s), s) })
	}
}

func anyRowOf(name string) callRow { return cmp.Or(rowOf(name), subscriptionCalls[name]) }

func methodNamed(name protoreflect.Name) protoreflect.MethodDescriptor {
	all := methods()
	return all[slices.IndexFunc(all, func(method protoreflect.MethodDescriptor) bool { return method.Name() == name })]
}

func methods() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("boardlog.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				all = append(all, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	return all
}

func tryCalls(t *testing.T, server *servertest.Server, owner, caller *servertest.Client, s standing) {
	fill, subscriptions := stage(t, server, owner, caller, s), stageSubscriptions(t, owner, standings[s])
	for _, method := range methods() {
		name := fmt.Sprint(method.Parent().Name(), "/", method.Name())
		row := anyRowOf(name)
		if row.request == "" {
			t.Errorf("%s has no row", name)
			continue
		}
		want := s.hideSubscription(row.request, s.answerTo(row.need))
		if s == auditor && changesThings[name] {
			want = connect.CodePermissionDenied
		}
		if s == auditor && auditorsMay[name] {
			want = 0
		}
		if want == 0 && needsIsolation[name] {
			want = connect.CodePermissionDenied
		}
		answer, err := call(t, caller, method, subscriptions.Replace(fill.Replace(row.request)))
		if err == nil && want != 0 || err != nil && connect.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		if s == stranger && strings.Contains(answer, "Private") {
			t.Errorf("%s shows a stranger %s", name, answer)
		}
	}
	for _, over := range transports {
		_, err := over.follow(t, caller, fill.Replace("BOARD"), "0").frame()
		if want := s.answerTo(viewer); (err == nil) != (want == 0) || err != nil && reasonOf(err) == 0 {
			t.Errorf("%s: got %v, want %v", over.name, err, want)
		}
	}
}

// call makes any call with a request in JSON, and returns its first answer.
func call(t *testing.T, caller *servertest.Client, method protoreflect.MethodDescriptor, request string) (string, error) {
	in, out := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	if err := protojson.Unmarshal([]byte(request), in); err != nil {
		t.Fatal(method.Name(), err)
	}
	spec := connect.Spec{Procedure: fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()), Schema: method}
	if method.IsStreamingClient() {
		spec.StreamType = connect.StreamTypeClient
		stream := servertest.Must(caller.RPC.CallClientStream(patient(t), spec))
		defer stream.Close()
		_, _ = stream.Send(in), stream.CloseSend() // The answer says what went wrong.
		err := stream.Receive(out)
		return out.String(), err
	}
	if !method.IsStreamingServer() {
		err := caller.RPC.CallUnary(patient(t), spec, in, out)
		return out.String(), err
	}
	spec.StreamType = connect.StreamTypeServer
	stream := servertest.Must(caller.RPC.CallServerStream(patient(t), spec, in))
	defer stream.Close()
	err := stream.Receive(out)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return out.String(), err
}

// tryCommands checks that the server enforces roles on the example commands. A new command needs no
// example here: its role is declared in its proto, and enforced by the same code.
func tryCommands(t *testing.T, owner, bystander, caller *servertest.Client, s standing) {
	clients := map[string]*servertest.Client{owner.UserID: owner, bystander.UserID: bystander, caller.UserID: caller}
	cast := boardtest.Cast{Owner: owner.UserID, Actor: caller.UserID, Bystander: bystander.UserID}
	examples, refused := cast.Examples(), false
	for i := range examples {
		if !refused { // A refusal changes nothing, so its boards can be used again.
			cast.BoardID, cast.OtherBoardID = fmt.Sprint(standings[s], i), fmt.Sprint(standings[s], i, "-other")
			for _, step := range cast.Setup(s.boardRole()) {
				servertest.Must(clients[step.UserID].Board.Submit(t.Context(),
					&boardlogv1.SubmitRequest{BoardId: step.BoardID, RequestId: step.RequestID, Commands: step.Commands}))
			}
			examples = cast.Examples()
		}
		example := examples[i]
		request := &boardlogv1.SubmitRequest{BoardId: cast.BoardID, Commands: []*boardlogv1.Command{example.Command}}
		if example.Need == boardlogv1.Role_ROLE_UNSPECIFIED {
			request.BoardId = ""
		}
		answer, err := caller.Board.Submit(t.Context(), request)
		want := s.answerTo(stranger + standing(example.Need))
		refused = err != nil
		if !refused && (want != 0 || len(answer.GetEvents()) == 0) || refused && connect.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %v", example.Name, err, want)
		}
	}
}
