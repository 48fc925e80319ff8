// Package health serves gRPC's standard health check. Its schema stays out of the global protobuf
// registry, so a program can import both this server and grpc-go's own health package.
package health

import (
	"context"
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// ServiceName is the full name of the service.
const ServiceName = "grpc.health.v1.Health"

// schema has the field and enum numbers of grpc/health/v1/health.proto. The enum's names are those of
// connectrpc.com/grpchealth, which callers that use JSON rely on.
const schema = `
name: "grpc/health/v1/health.proto" package: "grpc.health.v1" syntax: "proto3"
message_type {
	name: "HealthCheckRequest"
	field { name: "service" number: 1 type: TYPE_STRING }
}
message_type {
	name: "HealthCheckResponse"
	field { name: "status" number: 1 type: TYPE_ENUM type_name: "ServingStatus" }
	enum_type {
		name: "ServingStatus"
		value { name: "SERVING_STATUS_UNSPECIFIED" number: 0 }
		value { name: "SERVING_STATUS_SERVING" number: 1 }
		value { name: "SERVING_STATUS_NOT_SERVING" number: 2 }
	}
}`

const (
	serving    protoreflect.EnumNumber = 1
	notServing protoreflect.EnumNumber = 2
)

// Register adds the health service. Check reports the whole server, and each of services, as serving
// while ready returns nil. Watch is not supported.
func Register(server *connect.Server, services []string, ready func() error) {
	messages := parseSchema().Messages()
	requestType, responseType := messages.ByName("HealthCheckRequest"), messages.ByName("HealthCheckResponse")
	check := func(_ context.Context, _ connect.Spec, stream connect.ServerStream) error {
		request := dynamicpb.NewMessage(requestType)
		if err := stream.Receive(request); err != nil {
			return err
		}
		service := request.Get(requestType.Fields().ByName("service")).String()
		if service != "" && !slices.Contains(services, service) {
			return connect.NewError(connect.CodeNotFound, "there is no such service")
		}
		status := serving
		if ready() != nil {
			status = notServing
		}
		response := dynamicpb.NewMessage(responseType)
		response.Set(responseType.Fields().ByName("status"), protoreflect.ValueOfEnum(status))
		return stream.Send(response)
	}
	watch := func(context.Context, connect.Spec, connect.ServerStream) error {
		return connect.NewError(connect.CodeUnimplemented, "watching health state is not supported")
	}
	server.Register(
		connect.Method{Spec: spec("Check", connect.StreamTypeUnary), Handler: check},
		connect.Method{Spec: spec("Watch", connect.StreamTypeServer), Handler: watch},
	)
}

func spec(method string, streamType connect.StreamType) connect.Spec {
	return connect.Spec{Procedure: "/" + ServiceName + "/" + method, StreamType: streamType}
}

// parseSchema panics if the constant schema is malformed.
func parseSchema() protoreflect.FileDescriptor {
	described := new(descriptorpb.FileDescriptorProto)
	if err := prototext.Unmarshal([]byte(schema), described); err != nil {
		panic(err)
	}
	file, err := protodesc.NewFile(described, nil)
	if err != nil {
		panic(err)
	}
	return file
}
