package guard

import (
	"context"
	"sync/atomic"

	"icebroker/backends"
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

// readKey holds everything that a read's answer depends on.
type readKey struct {
	operation string
	kind      model.Kind
	name      string
	page      backends.Page
	options   backends.LoadOptions
	via       string
}

type sharedResult struct {
	value any
	// reported lets one of the callers report the outcome, so that one failure counts once.
	reported *atomic.Bool
}

// readShared lets concurrent callers with the same key share one call, which begins after each of them arrived.
func readShared[T any](ctx context.Context, g *Guarded, key readKey, do func(context.Context) (T, error)) (value T, err error) {
	key.via = backends.Via(ctx)
	c := &upstreamCall{operation: key.operation, subject: key, ignoredByBreaker: key.kind == model.KindView && g.lacksViews(ctx)}
	err = g.run(ctx, c, func(ctx context.Context) error {
		shared, err := g.merger.Do(ctx, key, func(ctx context.Context) (sharedResult, error) {
			value, err := inSlot(ctx, g, do)
			return sharedResult{value, new(atomic.Bool)}, err
		})
		value, _ = shared.value.(T)
		c.ignoredByBreaker = c.ignoredByBreaker || shared.reported != nil && shared.reported.Swap(true)
		return err
	})
	return value, err
}

// lacksViews reports whether the backend has no views. It then answers engines' probes for views without its upstream.
func (g *Guarded) lacksViews(ctx context.Context) bool {
	if !g.capabilitiesKnown.Load() {
		return false
	}
	capabilities, err := g.inner.Capabilities(ctx)
	return err == nil && !capabilities.Endpoints.Has(backends.EndpointLoadView)
}

// callOutsideBreaker makes a call whose result the breaker does not count, because the backend may answer it without
// its upstream, or because a healthy upstream may be slow to accept it.
func callOutsideBreaker[T any](ctx context.Context, g *Guarded, operation string, do func(context.Context) (T, error)) (value T, err error) {
	err = g.run(ctx, &upstreamCall{operation: operation, ignoredByBreaker: true}, func(ctx context.Context) error {
		value, err = inSlot(ctx, g, do)
		return err
	})
	return value, err
}

// mutate runs a change.
func mutate[T any](ctx context.Context, g *Guarded, operation string, do func(context.Context) (T, error)) (value T, err error) {
	err = g.run(ctx, &upstreamCall{operation: operation, mutates: true}, func(ctx context.Context) error {
		value, err = sendChange(ctx, g, do)
		return err
	})
	return value, err
}

// sendChange can be cancelled only while it waits for a slot. Once begun, the change has a full deadline of its own.
func sendChange[T any](ctx context.Context, g *Guarded, do func(context.Context) (T, error)) (T, error) {
	begun := false
	value, err := inSlot(ctx, g, func(ctx context.Context) (T, error) {
		begun = true
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
		defer cancel()
		return do(ctx)
	})
	switch {
	case !begun:
		err = fault.Unavailable.Wrap(err, "Gave up waiting for other calls to the upstream of catalog %q", g.catalog)
	case fault.OutcomeOf(err) == fault.Unknown && !fault.Is(err, fault.StateUnknown):
		err = fault.StateUnknown.Wrap(err, "The change to catalog %q may or may not be applied: %s", g.catalog, fault.From(err).Message)
	}
	return value, err
}

func (g *Guarded) mutateWithoutResult(ctx context.Context, operation string, do func(context.Context) error) error {
	_, err := mutate(ctx, g, operation, withEmptyResult(do))
	return err
}

func withEmptyResult(do func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, do(ctx) }
}
