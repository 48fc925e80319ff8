package pipeline

import (
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectgzip"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/server/admission"
)

const (
	// compressFrom is the size below which compressing an answer costs more than it saves.
	compressFrom = 8 << 10
	// inflatedAtOnce exceeds the imports that may run at once, so that other calls can still decompress.
	inflatedAtOnce = 4
	// anonymousBytes bounds a message from a caller who is not known.
	anonymousBytes = 16 << 10
)

// HandleRPCs mounts the services that register adds, and returns their names. The interceptors given
// run after the pipeline's own.
func (p *Pipeline) HandleRPCs(register func(*connect.Server), inner ...connect.ServerInterceptor) []string {
	steps := []connect.ServerInterceptor{p.refuse, p.admitCalls, admitImports(), validateRequests, p.limitWorkspaces}
	server := connect.NewServer(append(steps, inner...)...)
	register(server)
	connecthttp.Mount(Mux{pipeline: p}, server,
		connecthttp.WithCodecs(codecs()...), connecthttp.WithCompressMinBytes(compressFrom),
		connecthttp.WithCompressors(fewAtOnce{connectgzip.New(), make(admission.Slots, inflatedAtOnce)}),
		connecthttp.WithConditionalOptions(optionsFor))
	return serviceNames(server)
}

// HandlePublicRPCs mounts services that need no token, as Public does for plain routes.
func (p *Pipeline) HandlePublicRPCs(register func(*connect.Server)) {
	server := connect.NewServer()
	register(server)
	connecthttp.Mount(p.Public(), server, connecthttp.WithReadMaxBytes(anonymousBytes))
}

func optionsFor(spec connect.Spec) []connecthttp.Option {
	options := []connecthttp.Option{connecthttp.WithReadMaxBytes(requestLimit(spec).Max)}
	if streamsAnswer(spec) {
		// In effect, turn compression off. Frames would be compressed again for each subscriber, which costs many
		// times more than sending them.
		options = append(options, connecthttp.WithCompressMinBytes(1<<30))
	}
	return options
}

func isImport(spec connect.Spec) bool {
	return strings.HasPrefix(spec.Procedure, "/"+boardlogv1connect.ImportServiceName+"/")
}

// streamsAnswer reports whether a call's answer is a stream, which may stay open for any time.
func streamsAnswer(spec connect.Spec) bool {
	return spec.StreamType == connect.StreamTypeServer || spec.StreamType == connect.StreamTypeBidi
}

// staysOpen reports whether a call may wait for long, so that it must end with its credential or when the node drains.
func staysOpen(spec connect.Spec) bool {
	return streamsAnswer(spec) || spec.Procedure == boardlogv1connect.SubscriptionServicePullProcedure
}

// requestLimit returns the most bytes to read for one message. For an import that is sent in one message, the limit
// allows for the file in base64. The importer checks the size of the file itself.
func requestLimit(spec connect.Spec) limits.Limit {
	limit := limits.RequestBytes
	if isImport(spec) && spec.StreamType == connect.StreamTypeUnary {
		limit.Max += limits.ImportBytes.Max / 3 * 4
	}
	return limit
}

func serviceNames(server *connect.Server) []string {
	var names []string
	for spec := range server.Specs() {
		name, _, _ := strings.Cut(spec.Procedure[1:], "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
