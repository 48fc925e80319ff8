package client_test

import (
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/boardlog/boardlog/client"
)

func TestAClientHasEveryService(t *testing.T) {
	fields := reflect.ValueOf(dial(t, "http://127.0.0.1", "token", client.Config{})).Elem()
	protoregistry.GlobalFiles.RangeFilesByPackage("boardlog.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			name := strings.TrimSuffix(string(file.Services().Get(i).Name()), "Service")
			if field := fields.FieldByName(name); !field.IsValid() || field.IsZero() {
				t.Errorf("Client.%s is missing", name)
			}
		}
		return true
	})
}
