package guard

import (
	"context"

	"icebroker/backends"
)

// Forwarder puts the forwarded calls of the same connection behind the guard.
func (g *Guarded) Forwarder(inner backends.Forwarder) backends.Forwarder {
	return guardedForwarder{g, inner}
}

type guardedForwarder struct {
	guard *Guarded
	inner backends.Forwarder
}

// Forward is not counted by the breaker, because a healthy upstream may be slow to plan a large table.
func (g guardedForwarder) Forward(ctx context.Context, call backends.Call) ([]byte, error) {
	operation := "plan"
	if backends.FunctionEndpoints.Has(call.Endpoint) {
		operation = "functions"
	}
	return callOutsideBreaker(ctx, g.guard, operation, func(ctx context.Context) ([]byte, error) { return g.inner.Forward(ctx, call) })
}
