package cache

import (
	"context"
	"fmt"
	"runtime/debug"

	"icebroker/internal/fault"
)

// sharedCall is one call on behalf of several callers. It is cancelled only when all of them have left.
type sharedCall[V any] struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	value  V
	err    error
	// waiters is guarded by the lock of the Cache or batcher that holds the call.
	waiters int
}

// newSharedCall keeps the values of the first caller's context.
func newSharedCall[V any](ctx context.Context) *sharedCall[V] {
	f := &sharedCall[V]{done: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return f
}

// run recovers from a panic, which in its own goroutine would end the process. Its caller closes done.
func (f *sharedCall[V]) run(call func(context.Context) (V, error)) {
	defer f.cancel()
	defer func() {
		if cause := recover(); cause != nil {
			f.err = fmt.Errorf("panic in a shared call: %v\n%s", cause, debug.Stack())
		}
	}()
	f.value, f.err = call(f.ctx)
}

// wait calls leave if ctx ends first.
func (f *sharedCall[V]) wait(ctx context.Context, leave func()) (value V, err error) {
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		leave()
		return value, waitEndedError(ctx)
	}
}

func waitEndedError(ctx context.Context) error {
	return fault.Unavailable.Wrap(ctx.Err(), "The request ended while it waited for a read")
}
