package schema

import "google.golang.org/protobuf/reflect/protoreflect"

// migrations-free/releases.sh adds this file to package schema, to make a build in which checklists need format
// level 100. This simulates a future release that adds a field with a level that this build doesn't know.
func init() {
	levels = readLevels(eventDescriptor, func(field protoreflect.FieldDescriptor) uint32 {
		if field.FullName() == "boardlog.v1.Record.checklist" {
			return 100
		}
		return declaredLevel(field)
	})
}
