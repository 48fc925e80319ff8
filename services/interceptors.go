package services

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
func (s *Server) refuse(next connect.ServerFunc) connect.ServerFunc {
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
				refused := reply.Report(ctx, s.config.Logger, spec.Procedure, err)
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

// authenticate runs before a request's body is read. A streamed answer lasts only while its token
// does and the server serves.
func (s *Server) authenticate(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		presented, err := s.users.CredentialOf(inboundOf(ctx).request)
		if err != nil {
			return err
		}
		if streamsAnswer(spec) {
			info, _ := connect.CallInfoForServerContext(ctx)
			info.ResponseHeader().Set("X-Accel-Buffering", "no")
			return s.users.Hold(ctx, presented, func(ctx context.Context, _ *auth.Stream) error { return next(ctx, spec, stream) })
		}
		if ctx, err = s.users.Authenticate(ctx, presented); err != nil {
			return err
		}
		return next(ctx, spec, stream)
	}
}

func requireScope(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		if err := auth.RequireScope(ctx, spec); err != nil {
			return err
		}
		return next(ctx, spec, stream)
	}
}

// admitImports bounds the imports that are under way at once. A user gets one turn at a time,
// so that their slow uploads cannot shut everyone else out.
func admitImports() connect.ServerInterceptor {
	const atOnce, wait = 2, 30 * time.Second
	turns := make(admission.Slots, atOnce)
	byUser, _ := lru.New[string, admission.Slots](16_384) // It fails only for a size of zero.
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
			for _, slots := range []admission.Slots{own, turns} {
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
		return next(ctx, spec, validatingStream{ServerStream: stream, limit: requestLimit(spec), trace: telemetry.TraceOf(ctx)})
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
