package subscriptions

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	callSubject   = "boardlog.consumers.call"
	answerSubject = "boardlog.consumers.answer."

	// holderWait is how long a call waits for some node to take the lease. It is longer than the lease's expiry.
	holderWait = 10 * time.Second
	// callTime and slowCallTime bound a call to the holder.
	callTime     = 8 * time.Second
	slowCallTime = limits.WebhookAnswerTime + callTime
)

// method is one call that the lease holder answers.
type method struct {
	request protoreflect.MessageType
	timeout time.Duration
	serve   func(h *host, ctx context.Context, request proto.Message) (proto.Message, error)
}

func methodOf[Request, Response proto.Message](
	timeout time.Duration, serve func(*host, context.Context, Request) (Response, error),
) method {
	var none Request
	return method{none.ProtoReflect().Type(), timeout, func(h *host, ctx context.Context, request proto.Message) (proto.Message, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return serve(h, ctx, request.(Request))
	}}
}

// methods holds the methods by the full name of their request.
var methods = func() map[protoreflect.FullName]method {
	byName := map[protoreflect.FullName]method{}
	for _, m := range []method{
		methodOf(callTime, (*host).create), methodOf(callTime, (*host).get), methodOf(slowCallTime, (*host).list),
		methodOf(callTime, (*host).update), methodOf(callTime, (*host).delete),
		methodOf(callTime, (*host).pause), methodOf(callTime, (*host).resume), methodOf(slowCallTime, (*host).seek),
		methodOf(callTime, (*host).pull), methodOf(callTime, (*host).ack), methodOf(callTime, (*host).skip),
		methodOf(callTime, (*host).rotate), methodOf(slowCallTime, (*host).test), methodOf(callTime, (*host).listAttempts),
		methodOf(callTime, (*host).getOutbound), methodOf(callTime, (*host).setOutbound),
	} {
		byName[m.request.Descriptor().FullName()] = m
	}
	return byName
}()

// call has the lease holder answer a request, on this node or on another.
func call[Response proto.Message](ctx context.Context, s *Service, request proto.Message) (none Response, _ error) {
	m := methods[proto.MessageName(request)]
	for giveUp := time.Now().Add(holderWait); time.Now().Before(giveUp); {
		hosting := s.hosting.Next()
		if h := s.host.Load(); h != nil {
			response, err := m.serve(h, ctx, request)
			return response.(Response), err
		}
		response := none.ProtoReflect().New().Interface().(Response)
		if err := s.forward(ctx, m, request, response); !errors.Is(err, nats.ErrNoResponders) {
			return response, err
		}
		select {
		case <-hosting:
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	return none, consumer.Moving()
}

// forward makes a call over core NATS. The answer does not use an inbox, so that all subjects are in the namespace.
func (s *Service) forward(ctx context.Context, m method, request, response proto.Message) error {
	encoded, err := proto.Marshal(request)
	if err == nil {
		encoded, err = proto.Marshal(&stored.ForwardedCall{Type: string(proto.MessageName(request)), Request: encoded, Caller: auth.UserOf(ctx)})
	}
	if err != nil {
		return err
	}
	message, err := s.exchange(ctx, encoded, m.timeout+time.Second)
	if errors.Is(err, nats.ErrPermissionViolation) {
		return refusal.New(refusal.Unavailable,
			"this node cannot reach the one that runs the subscriptions; an operator must let the NATS user subscribe to %s",
			s.config.Conn.Subject("boardlog.consumers.>")).WithCause(err)
	}
	if err != nil {
		return consumer.Moving().WithCause(err)
	}
	answer := new(stored.ForwardedAnswer)
	if err := proto.Unmarshal(message.Data, answer); err != nil {
		return err
	}
	if failure := answer.GetFailure(); failure != nil {
		return &refusal.Error{Message: failure.GetMessage(), Detail: failure.GetRefusal()}
	}
	return proto.Unmarshal(answer.GetResponse(), response)
}

func (s *Service) exchange(ctx context.Context, data []byte, timeout time.Duration) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn := s.config.Conn
	answers, err := conn.JetStream.Conn().SubscribeSync(conn.Subject(answerSubject + ids.New()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := conn.JetStream.Conn().PublishRequest(conn.Subject(callSubject), answers.Subject, data); err != nil {
		return nil, err
	}
	// NATS reports a missing permission only on the connection, and has done so by the end of a flush.
	if err := conn.JetStream.Conn().FlushWithContext(ctx); err != nil {
		return nil, err
	}
	if denied := conn.JetStream.Conn().LastError(); denied != nil && strings.Contains(denied.Error(), answers.Subject) {
		return nil, denied
	}
	return answers.NextMsgWithContext(ctx)
}

// answerOthers answers forwarded calls until ctx ends. The other nodes' limits bound how many run at once.
func (h *host) answerOthers(ctx context.Context) error {
	conn, calls := h.config.Conn, make(chan *nats.Msg, 8192)
	// In a queue group, a call goes to only one node even while two believe that they hold the lease.
	listening, err := conn.JetStream.Conn().ChanQueueSubscribe(conn.Subject(callSubject), "holder", calls)
	if err != nil {
		return err
	}
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		select {
		case message := <-calls:
			answering.Go(func() { h.answer(ctx, message) })
		case <-ctx.Done():
			_ = listening.Unsubscribe() // It fails only if the connection is closed.
			for len(calls) > 0 {
				respond(<-calls, &stored.ForwardedAnswer{Failure: consumer.Moving().ToFailure()})
			}
			return ctx.Err()
		}
	}
}

func (h *host) answer(ctx context.Context, message *nats.Msg) {
	answer, forwarded := new(stored.ForwardedAnswer), new(stored.ForwardedCall)
	err := fault.Catch(func() (err error) {
		if err := proto.Unmarshal(message.Data, forwarded); err != nil {
			return err
		}
		answer.Response, err = h.serveForwarded(ctx, forwarded)
		return err
	})
	if err != nil {
		answer.Failure = reply.Report(ctx, h.config.Logger, forwarded.GetType(), err).ToFailure()
	}
	respond(message, answer)
}

func (h *host) serveForwarded(ctx context.Context, forwarded *stored.ForwardedCall) ([]byte, error) {
	tooNew := refusal.New(refusal.UpgradeNeeded, "the node that runs the subscriptions is too old for this call")
	m, known := methods[protoreflect.FullName(forwarded.GetType())]
	if !known {
		return nil, tooNew
	}
	request := m.request.New().Interface()
	if err := proto.Unmarshal(forwarded.GetRequest(), request); err != nil {
		return nil, err
	}
	if hasUnknown(request) || hasUnknown(forwarded.GetCaller().GetTokenScope()) {
		return nil, tooNew
	}
	response, err := m.serve(h, auth.WithUser(ctx, forwarded.GetCaller()), request)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(response)
}

func hasUnknown(message proto.Message) bool { return len(message.ProtoReflect().GetUnknown()) > 0 }

// respond ignores errors, because the caller gives up by itself.
func respond(to *nats.Msg, answer *stored.ForwardedAnswer) {
	if encoded, err := proto.Marshal(answer); err == nil {
		_ = to.Respond(encoded)
	}
}
