package guard

import (
	"context"

	"icebroker/backends"
)

// Surveyor implements backends.Backend. A survey meets every broken table, so its failures do not move the breaker.
func (g *Guarded) Surveyor(outer backends.Gate) backends.Surveyor {
	return g.inner.Surveyor(func(ctx context.Context, call func(context.Context) error) error {
		return outer(ctx, func(ctx context.Context) error {
			_, err := callOutsideBreaker(ctx, g, "survey", withEmptyResult(call))
			return err
		})
	})
}
