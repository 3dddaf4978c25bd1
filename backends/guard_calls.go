package backends

import (
	"context"
	"slices"
	"sync/atomic"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// inSlot waits for one of the connection's slots, and holds it during do.
func inSlot[T any](ctx context.Context, g *Guarded, do func(context.Context) (T, error)) (value T, err error) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
		if ctx.Err() == nil {
			return do(ctx)
		}
	case <-ctx.Done():
	}
	return value, ctx.Err()
}

// readKey is everything that a read's answer depends on.
type readKey struct {
	operation string
	kind      model.Kind
	name      string
	page      Page
	options   LoadOptions
	via       string
}

type sharedRead struct {
	value any
	// judged lets one of the callers report the outcome, so that one failure counts once.
	judged *atomic.Bool
}

// read shares a call among the callers with the same key.
func read[T any](ctx context.Context, g *Guarded, key readKey, do func(context.Context) (T, error)) (value T, err error) {
	key.via = Via(ctx)
	c := &call{operation: key.operation, silent: key.kind == model.KindView && g.lacksViews(ctx)}
	err = g.run(ctx, c, func(ctx context.Context) error {
		shared, err := g.merger.Do(ctx, key, func(ctx context.Context) (sharedRead, error) {
			value, err := inSlot(ctx, g, do)
			return sharedRead{value, new(atomic.Bool)}, err
		})
		value, _ = shared.value.(T)
		c.silent = c.silent || shared.judged != nil && shared.judged.Swap(true)
		return err
	})
	return value, err
}

// lacksViews reports whether engines' probes for views are answered without the upstream.
func (g *Guarded) lacksViews(ctx context.Context) bool {
	if !g.described.Load() {
		return false
	}
	capabilities, _ := g.inner.Capabilities(ctx)
	return capabilities.Endpoints != nil && !capabilities.Endpoints[EndpointLoadView]
}

// advise makes a call that a backend may answer without its upstream, or that the upstream may be slow to accept.
func advise[T any](ctx context.Context, g *Guarded, operation string, do func(context.Context) (T, error)) (value T, err error) {
	err = g.run(ctx, &call{operation: operation, silent: true}, func(ctx context.Context) error {
		value, err = inSlot(ctx, g, do)
		return err
	})
	return value, err
}

// mutate lets the caller leave only while it is queued. Once begun, the call has a whole deadline of its own.
// Commits to the same ids go one at a time: some upstreams acknowledge two that race, and keep one.
func mutate[T any](ctx context.Context, g *Guarded, operation string, do func(context.Context) (T, error), ids ...model.Ident) (value T, err error) {
	detached := func(ctx context.Context) (T, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
		defer cancel()
		value, err := do(ctx)
		if isFailure(err) && !slices.Contains([]fault.Kind{fault.LoopDetected, fault.Unavailable, fault.StateUnknown}, fault.From(err).Kind) {
			err = fault.StateUnknown.Wrap(err, "The change to catalog %q may or may not be applied: %s", g.catalog, fault.From(err).Message)
		}
		return value, err
	}
	err = g.run(ctx, &call{operation: operation, mutates: true}, func(ctx context.Context) error {
		return g.queues.InTurn(ctx, ids, func() error {
			value, err = inSlot(ctx, g, detached)
			return err
		})
	})
	return value, err
}

func (g *Guarded) change(ctx context.Context, operation string, do func(context.Context) error, ids ...model.Ident) error {
	_, err := mutate(ctx, g, operation, valueless(do), ids...)
	return err
}

func valueless(do func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, do(ctx) }
}
