package client

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/domain/schema"
)

var dateFields = []schema.DateField{schema.Start, schema.Due}

// editedDate returns the value that a command gives a date, or false if it leaves the date alone. An all-day date gets
// its instant in UTC, which does not matter: a base names it by its day.
func editedDate(command protoreflect.Message, field schema.DateField) (schema.Date, bool) {
	switch name := string(field); {
	case sets(command, name):
		at, _ := command.Get(fieldOf(command, name)).Message().Interface().(*timestamppb.Timestamp)
		return schema.Date{At: at}, true
	case fieldOf(command, name+"_day") != nil && command.Has(fieldOf(command, name+"_day")):
		return field.OnDay(command.Get(fieldOf(command, name+"_day")).String(), time.UTC)
	default:
		return schema.Date{}, sets(command, "clear_"+name)
	}
}

// copyDateBases is copyBase for the dates that a command changes.
func copyDateBases(command, base, record protoreflect.Message) {
	for _, field := range dateFields {
		if _, edited := editedDate(command, field); !edited {
			continue
		}
		switch name, was := string(field), field.Get(record.Interface()); {
		case was.Day != "":
			base.Set(fieldOf(base, name+"_day"), protoreflect.ValueOfString(was.Day))
		case was.At != nil:
			base.Set(fieldOf(base, name), protoreflect.ValueOfMessage(was.At.ProtoReflect()))
		default:
			base.Set(fieldOf(base, "no_"+name), protoreflect.ValueOfBool(true))
		}
	}
}

// copyDateEdits is copyEdits for dates.
func copyDateEdits(command, record protoreflect.Message) {
	for _, field := range dateFields {
		if date, edited := editedDate(command, field); edited {
			field.Set(record.Interface(), date)
		}
	}
}
