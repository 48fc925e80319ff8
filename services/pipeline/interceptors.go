package pipeline

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/validate"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

// refuse is the one place where errors and panics become Connect codes.
func (p *Pipeline) refuse(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) (err error) {
		defer func() {
			cutShort := inboundOf(ctx).refused
			if err != nil && cutShort != nil {
				err = cutShort
			}
			switch {
			case err == nil:
			case ctx.Err() != nil && cutShort == nil && !errors.As(err, new(*fault.Panic)):
				telemetry.TraceOf(ctx).SetCode(connect.CodeCanceled.String())
				err = ctx.Err()
			case refusal.ReasonOf(err) == boardlogv1.Reason_REASON_UNSPECIFIED && errors.As(err, new(*connect.Error)):
				// The connection failed, so there is nobody to tell.
			default:
				refused := reply.Report(ctx, p.config.Logger, spec.Procedure, err)
				if info, ok := connect.CallInfoForServerContext(ctx); ok && refused.Passes() {
					info.ResponseHeader().Set("Retry-After", refused.RetryAfter())
				}
				err = refused.ToConnect()
			}
		}()
		defer fault.Recover(&err)
		return next(ctx, spec, stream)
	}
}

// admitCalls runs before a call's body is read, so that the body counts against the bytes in flight
// as it arrives.
func (p *Pipeline) admitCalls(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		in, limit := inboundOf(ctx), requestLimit(spec)
		presented, err := p.config.Authenticator.CredentialOf(in.request)
		if err != nil {
			return err
		}
		if streamsAnswer(spec) {
			info, _ := connect.CallInfoForServerContext(ctx)
			info.ResponseHeader().Set("X-Accel-Buffering", "no")
		}
		if staysOpen(spec) {
			stream = openingStream{stream, in}
		}
		applied := terms{call: &spec, stream: staysOpen(spec), inFlight: true}
		return p.run(ctx, presented, applied, func(ctx context.Context, pass *admission.Pass) error {
			if spec.StreamType == connect.StreamTypeUnary || spec.StreamType == connect.StreamTypeServer {
				in.limit = new(limit)
			}
			if !isImport(spec) { // admitImports bounds the memory of imports instead.
				in.pass = pass
			} else if in.limit != nil && in.request.ContentLength > int64(limit.Max+envelopeBytes) {
				return limit.Passed()
			}
			return next(ctx, spec, stream)
		})
	}
}

// openingStream stops counting a streamed call as in flight once its request has been read.
type openingStream struct {
	connect.ServerStream
	in *inbound
}

func (s openingStream) Receive(request any) error {
	err := s.ServerStream.Receive(request)
	if pass := s.in.pass; pass != nil {
		s.in.pass = nil
		pass.Leave()
	}
	return err
}

// admitImports bounds the imports that run at once. Each user runs one at a time, so that one user's
// slow uploads cannot block everyone else.
func admitImports() connect.ServerInterceptor {
	const atOnce, wait = 2, 30 * time.Second
	running := make(admission.Slots, atOnce)
	byUser, _ := lru.New[string, admission.Slots](16_384) // New fails only if the size is below 1.
	return func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			if !isImport(spec) {
				return next(ctx, spec, stream)
			}
			in, late := inboundOf(ctx), time.After(wait)
			in.stopClock() // The wait is not the sender's fault.
			own := make(admission.Slots, 1)
			if known, ok, _ := byUser.PeekOrAdd(auth.UserOf(ctx).GetId(), own); ok {
				own = known
			}
			for _, slots := range []admission.Slots{own, running} {
				select {
				case slots <- struct{}{}:
					defer slots.Free()
				case <-late:
					in.startClock()
					return refusal.New(refusal.Busy, "other imports are running; try again shortly")
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			if spec.StreamType == connect.StreamTypeClient {
				in.endBy = time.Now().Add(longestUpload)
			}
			in.startClock()
			return next(ctx, spec, stream)
		}
	}
}

func validateRequests(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		return next(ctx, spec, validatingStream{
			ServerStream: stream, limit: requestLimit(spec), trace: telemetry.TraceOf(ctx),
		})
	}
}

type validatingStream struct {
	connect.ServerStream
	limit limits.Limit
	trace *telemetry.RequestTrace
}

func (s validatingStream) Receive(request any) error {
	err := s.ServerStream.Receive(request)
	if message, ok := request.(proto.Message); ok && err == nil {
		if about, ok := request.(interface{ GetBoardId() string }); ok && api.ValidID(about.GetBoardId()) {
			s.trace.SetBoard(about.GetBoardId())
		}
		return validate.Request(message)
	}
	wire, _ := errors.AsType[*connect.Error](err)
	switch wire.Code() {
	case connect.CodeResourceExhausted:
		return s.limit.Passed()
	case connect.CodeInvalidArgument:
		return refusal.New(refusal.Invalid, "the request cannot be read: %.300s", wire.Message())
	default:
		return err
	}
}
