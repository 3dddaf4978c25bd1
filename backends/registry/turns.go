package registry

import (
	"context"
	"time"

	"icebroker/internal/model"
)

// InTurn runs do while it holds the tables' turns to commit, which all replicas share. A commit with do's context does
// not wait for them, and that context ends if a turn is lost. If a turn does not come within the connection's timeout,
// the error is fault.Unavailable. Name all the tables in one call, so that two requests cannot wait for each other.
//
// A native catalog has no such turns, because the store orders its commits.
func (c *Catalog) InTurn(ctx context.Context, ids []model.Ident, do func(context.Context) error) error {
	if c.guard == nil {
		return do(ctx)
	}
	return c.guard.InTurn(ctx, ids, do)
}

// ExpireTurns removes the records of turns that have lapsed by a given time.
func (r *Registry) ExpireTurns(ctx context.Context, now time.Time) error {
	return r.turns.Sweep(ctx, now)
}
