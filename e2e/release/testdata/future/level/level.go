// Package level makes checklists need format level 100, as a future release might for a new field.
//
// It must be initialized before package schema reads the levels. Go does so, because its import path sorts first.
package level

import (
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func init() {
	name := new(boardlogv1.Checklist).ProtoReflect().Descriptor().Fields().ByName("name")
	proto.SetExtension(name.Options(), boardlogv1.E_FormatLevel, uint32(100))
}
