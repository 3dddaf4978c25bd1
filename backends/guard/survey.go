package guard

import (
	"context"

	"icebroker/backends"
)

// Surveyor implements backends.Backend. A survey meets every broken table, so its failures do not move the breaker.
func (g *Guarded) Surveyor(outer backends.Gate) backends.Surveyor {
	inner := g.Gate("survey")
	return g.inner.Surveyor(func(ctx context.Context, call func(context.Context) error) error {
		return outer(ctx, func(ctx context.Context) error { return inner(ctx, call) })
	})
}

// Gate gives each call a deadline and a slot. Its failures do not move the breaker.
func (g *Guarded) Gate(operation string) backends.Gate {
	return func(ctx context.Context, call func(context.Context) error) error {
		_, err := callOutsideBreaker(ctx, g, operation, withEmptyResult(call))
		return err
	}
}
