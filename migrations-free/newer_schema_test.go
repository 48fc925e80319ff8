package migrationsfree

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// newerSchema is this build's records and events, as a later release might extend them.
type newerSchema struct{ files *protoregistry.Files }

func newNewerSchema(t *testing.T) newerSchema {
	additions := map[string]string{
		"Card":       `field {name: "priority" number: 900 type: TYPE_INT32 label: LABEL_OPTIONAL}`,
		"Comment":    `field {name: "reactions" number: 900 type: TYPE_STRING label: LABEL_REPEATED}`,
		"Data":       `field {name: "pinned" number: 900 type: TYPE_BOOL label: LABEL_OPTIONAL}`,
		"Namespace":  `field {name: "quota" number: 900 type: TYPE_INT32 label: LABEL_OPTIONAL}`,
		"List":       `field {name: "color" number: 900 type: TYPE_STRING label: LABEL_OPTIONAL}`,
		"Event":      `field {name: "device" number: 900 type: TYPE_STRING label: LABEL_OPTIONAL}`,
		"Attachment": `field {name: "pages" number: 900 type: TYPE_INT32 label: LABEL_OPTIONAL}`,
		"Record": `field {name: "vote" number: 900 type: TYPE_MESSAGE type_name: ".boardlog.v1.Record.Vote" label: LABEL_OPTIONAL oneof_index: 0}
			nested_type {name: "Vote" field {name: "weight" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL}}`,
	}
	set := &descriptorpb.FileDescriptorSet{}
	for _, message := range []proto.Message{
		&timestamppb.Timestamp{}, &structpb.Value{}, set, &boardlogv1.RecordKind{}, &boardlogv1.Record{}, &boardlogv1.Event{},
	} {
		file := protodesc.ToFileDescriptorProto(message.ProtoReflect().Descriptor().ParentFile())
		for _, described := range file.GetMessageType() {
			addition := &descriptorpb.DescriptorProto{}
			must(t, prototext.Unmarshal([]byte(additions[described.GetName()]), addition))
			proto.Merge(described, addition)
		}
		set.File = append(set.File, file)
	}
	return newerSchema{servertest.Must(protodesc.NewFiles(set))}
}

func (n newerSchema) twinOf(ours proto.Message) *dynamicpb.Message {
	found := servertest.Must(n.files.FindDescriptorByName(ours.ProtoReflect().Descriptor().FullName()))
	return dynamicpb.NewMessage(found.(protoreflect.MessageDescriptor))
}

// read returns a message as the newer schema decodes its bytes, in JSON with no spaces.
func (n newerSchema) read(t *testing.T, ours proto.Message) string {
	theirs := n.twinOf(ours)
	must(t, proto.Unmarshal(servertest.Must(proto.Marshal(ours)), theirs))
	return strings.ReplaceAll(string(servertest.Must(protojson.Marshal(theirs))), " ", "")
}

// extend returns a message after the newer schema has merged some JSON into it.
func extend[M proto.Message](t *testing.T, n newerSchema, ours M, addition string) M {
	theirs, extended := n.twinOf(ours), proto.CloneOf(ours)
	must(t, protojson.Unmarshal([]byte(addition), theirs))
	must(t, proto.UnmarshalOptions{Merge: true}.Unmarshal(servertest.Must(proto.Marshal(theirs)), extended))
	return extended
}

func TestANewerSchemaFindsAllItsData(t *testing.T) {
	t.Parallel()
	s, newer := newSite(t, nil, servertest.WithFiles(t.TempDir())), newNewerSchema(t)
	s.Operator.NewBoard(t, "b")
	s.Operator.NewBoard(t, "other")
	s.Operator.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"Old"}}, {"addComment":{"cardId":"c","commentId":"m","text":"Old"}}`)
	fileID := s.Operator.Attach(t, "b", "c", "f", "content")
	s.Operator.Do(t, "b", `{"setNamespace":{"namespace":"n"}}, {"putData":{"namespace":"n","key":"k","value":1}},
		{"putData":{"cardId":"c","namespace":"n","key":"k","value":{"a":1}}}`)

	// What the newer build adds to each record, and how that shows in its JSON.
	additions := map[string][2]string{
		"lists/todo":            {`{"list":{"color":"teal"}}`, `"color":"teal"`},
		"cards/c":               {`{"card":{"priority":7}}`, `"priority":7`},
		"cards/c/comments/m":    {`{"comment":{"reactions":["up","down"]}}`, `"reactions":["up","down"]`},
		"cards/c/data/n/k":      {`{"data":{"pinned":true}}`, `"pinned":true`},
		"data/n/k":              {`{"data":{"pinned":true}}`, `"pinned":true`},
		"namespaces/n":          {`{"namespace":{"quota":9}}`, `"quota":9`},
		"cards/c/votes/v":       {`{"vote":{"weight":3}}`, `"vote":{"weight":3}`},
		"votes/v":               {`{"vote":{"weight":5}}`, `"vote":{"weight":5}`},
		"cards/c/attachments/f": {`{"attachment":{"pages":4}}`, `"pages":4`},
	}
	before, _ := s.Operator.Records(t, "b")
	voted := extend(t, newer, &boardlogv1.Event{Type: "card.voted", Card: &boardlogv1.CardContext{Id: "c", ListId: "todo"}}, `{"device":"watch"}`)
	for key, addition := range additions {
		after := extend(t, newer, &boardlogv1.Record{Key: key}, addition[0])
		if before[key] != nil {
			after = extend(t, newer, before[key], addition[0])
		}
		voted.Changes = append(voted.Changes, &boardlogv1.Change{Key: key, Before: before[key], After: after})
	}
	s.append(t, "b", voted)
	s.snapshot(t, "b")

	// From here on, this build works from its own snapshot of what it doesn't know.
	s.Stop()
	s.Server = s.Another(t)
	s.Operator.Do(t, "b", `{"renameList":{"listId":"todo","name":"New"}}, {"editComment":{"cardId":"c","commentId":"m","text":"New"}}`)
	s.Operator.Do(t, "b", `{"updateCard":{"cardId":"c","title":"New"}}, {"moveCard":{"cardId":"c","listId":"done"}}`)
	edited := s.Operator.Do(t, "b", `{"putData":{"cardId":"c","namespace":"n","key":"k","value":{"a":2}}}`)
	s.Operator.Do(t, "b", `{"setNamespace":{"namespace":"n","schema":true}}, {"putData":{"namespace":"n","key":"k","value":2}},
		{"putData":{"cardId":"c","namespace":"n","key":"k","value":{"a":1,"b":1},"base":{"value":{"a":1}}}}`)
	s.Operator.Do(t, "b", `{"undo":{"seq":%d}}`, edited.GetEvents()[0].GetSeq())
	s.Operator.Do(t, "b", `{"updateAttachment":{"cardId":"c","attachmentId":"f","name":"New"}}`)
	deleted := s.Operator.Do(t, "b", `{"deleteCard":{"cardId":"c"}}`)
	s.Operator.Do(t, "b", `{"undo":{"seq":%d}}`, deleted.GetEvents()[0].GetSeq())
	s.Operator.Do(t, "b", `{"copyCard":{"cardId":"c","newCardId":"copy"}}`)
	moved := s.Operator.Do(t, "b", `{"moveCardToBoard":{"cardId":"c","toBoardId":"other","listId":"todo"}}`)

	records := map[string]servertest.Records{}
	for _, boardID := range []string{"b", "other"} {
		records[boardID], _ = s.Operator.Records(t, boardID)
	}
	finds := func(what proto.Message, wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			if got := newer.read(t, what); !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
	}
	for key, addition := range additions {
		if api.CardIDOf(key) == "" {
			finds(records["b"][key], addition[1])
		} else if finds(records["other"][key], addition[1]); records["b"][key] != nil {
			t.Errorf("%s was left behind", key)
		}
	}
	finds(records["other"]["cards/c"], `"title":"New"`)
	finds(records["b"]["cards/copy/data/n/k"], `"pinned":true`, `"value":{"a":1,"b":1}`)
	finds(records["b"]["cards/copy"], additions["cards/c"][1])
	finds(records["b"]["cards/copy/votes/v"], additions["cards/c/votes/v"][1])
	s.Operator.MustServe(t, "other", fileID, "content")
	replayed := s.Operator.History(t, "b", fmt.Sprint(voted.GetSeq()-1))[0]
	if diff := cmp.Diff(newer.read(t, voted), newer.read(t, replayed)); diff != "" {
		t.Errorf("the event has changed: %s", diff)
	}
	finds(replayed, `"device":"watch"`, `"type":"card.voted"`)

	card := servertest.Must(s.Operator.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{BoardId: "b", CardId: "copy", MinPosition: moved.GetPosition()}))
	if card.GetCard().GetListName() != "Done" {
		t.Errorf("the card's document is %v", card)
	}
	s.verify(t)
}
