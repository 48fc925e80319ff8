package schema

import "google.golang.org/protobuf/reflect/protoreflect"

// migrations-free/releases.sh adds this file to package schema, to make a build in which checklists need format
// level 2. This simulates a future release that adds the first real field with that level.
func init() {
	levels = levelTable{newest: 2, fields: map[protoreflect.FullName]uint32{"boardlog.v1.Record.checklist": 2}}
}
