package api

import (
	"errors"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// RefusalOf returns the Refusal detail of an error from an API call. It returns nil if the server
// didn't refuse the call, such as when the network failed.
func RefusalOf(err error) *boardlogv1.Refusal {
	wire, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return nil
	}
	for _, detail := range wire.Details() {
		refusal := new(boardlogv1.Refusal)
		if connectproto.ErrorDetailToAny(detail).UnmarshalTo(refusal) == nil {
			return refusal
		}
	}
	return nil
}
