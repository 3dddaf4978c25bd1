package metastore

import (
	"context"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"icebroker/internal/outbound"

	"github.com/apache/thrift/lib/go/thrift"
)

// An idle connection holds a thread of the metastore, and firewalls forget it.
const (
	maxIdle  = 64
	idleTime = time.Minute
)

// ping is answered without a look at the metastore's database.
var ping = request{method: "getStatus", args: Struct{thrift.STOP}}

// pool gives each call a socket of its own. The connection's guard bounds how many are in use.
type pool struct {
	dialer *dialer
	idle   *outbound.IdlePool[*socket]
	closed atomic.Bool
}

func newPool(settings *Settings, uri *url.URL) (*pool, error) {
	dialer, err := newDialer(settings, uri)
	return &pool{dialer: dialer, idle: outbound.NewIdlePool(maxIdle, (*socket).close)}, err
}

// roundTrip sends a call on an idle socket or a new one. An idle socket may have died. A repeatable call is then sent
// again, but a mutation must not be, so a ping tests the socket first.
func (p *pool) roundTrip(ctx context.Context, call request) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if used, found := p.idle.Take(); found {
		if repeatable(call.method) {
			if answer, err := p.use(ctx, used, call); err == nil || ctx.Err() != nil {
				return answer, err
			}
		} else if _, err := used.roundTrip(ctx, ping); err == nil {
			return p.use(ctx, used, call)
		}
		p.idle.CloseIdle() // the other idle sockets are probably dead too
	}
	fresh, err := p.dialer.dial(ctx)
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return p.use(ctx, fresh, call)
}

func (p *pool) use(ctx context.Context, s *socket, call request) (reply, error) {
	answer, err := s.roundTrip(ctx, call)
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", ErrNoReply, err)
	}
	p.idle.Put(s, idleTime)
	if p.closed.Load() {
		p.dialer.close() // a call that outlived the pool may have signed in again
	}
	return answer, nil
}

func (p *pool) close() {
	p.closed.Store(true)
	p.idle.Close()
	p.dialer.close()
}
