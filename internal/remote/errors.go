package remote

import (
	"errors"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// RefusalOf returns the typed detail of an error that a server sent, or nil.
func RefusalOf(err error) *boardlogv1.Refusal {
	wire, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return nil
	}
	refusal := new(boardlogv1.Refusal)
	for _, detail := range wire.Details() {
		if detail.Type == string(proto.MessageName(refusal)) && proto.Unmarshal(detail.Value, refusal) == nil {
			return refusal
		}
	}
	return nil
}
