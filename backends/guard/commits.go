package guard

import (
	"context"
	"strings"
	"sync"

	"icebroker/backends"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// upstreamOf identifies what a catalog leads to, so that a realm's catalogs in front of one upstream share its turns.
func upstreamOf(realm string, catalog *model.Catalog) string {
	c := catalog.Connection
	if c.URI == "" {
		return catalog.ID
	}
	return strings.Join([]string{realm, strings.TrimSuffix(c.URI, "/"), c.RemoteCatalog, c.Prefix}, "\x00")
}

// InTurn runs do while no other request, on any replica, commits to the tables. A commit with do's context does not wait.
func (g *Guarded) InTurn(ctx context.Context, ids []model.Ident, do func(context.Context) error) error {
	awaited := g.turns.Awaited(ctx, ids)
	if awaited == "" {
		return do(ctx)
	}
	if err := g.startWaiting(ctx, awaited); err != nil {
		return err
	}
	stopWaiting := sync.OnceFunc(func() { g.waiting.leave(awaited) })
	defer stopWaiting()
	return g.turns.Run(ctx, ids, func(ctx context.Context) error {
		stopWaiting()
		return do(ctx)
	})
}

// Commit implements backends.Backend.
func (g *Guarded) Commit(ctx context.Context, kind model.Kind, id model.Ident, commit *metadata.Commit) (*backends.Object, error) {
	return commitInTurn(ctx, g, "commit", []backends.TableChange{{Ident: id, Commit: commit}}, func(ctx context.Context) (*backends.Object, error) {
		return g.inner.Commit(ctx, kind, id, commit)
	})
}

// CommitAll implements backends.Backend.
func (g *Guarded) CommitAll(ctx context.Context, changes []backends.TableChange) error {
	_, err := commitInTurn(ctx, g, "commit-all", changes, withEmptyResult(func(ctx context.Context) error { return g.inner.CommitAll(ctx, changes) }))
	return err
}

// commitInTurn is mutateInTurn for a commit.
func commitInTurn[T any](ctx context.Context, g *Guarded, operation string, changes []backends.TableChange, do func(context.Context) (T, error)) (T, error) {
	ids, bodies := make([]model.Ident, len(changes)), make([][]byte, len(changes))
	for i, change := range changes {
		ids[i], bodies[i] = change.Ident, change.Commit.Body
	}
	return mutateInTurn(ctx, g, operation, ids, do, func(ctx context.Context, send func(context.Context) error) error {
		return g.turns.Commit(ctx, ids, bodies, send)
	})
}

// vacateInTurn is mutateInTurn for a change that frees a name. Some upstreams count a new table's versions from the start,
// so a commit that is under way could land on the name's next table.
func vacateInTurn[T any](ctx context.Context, g *Guarded, operation string, id model.Ident, do func(context.Context) (T, error)) (T, error) {
	ids := []model.Ident{id}
	return mutateInTurn(ctx, g, operation, ids, do, func(ctx context.Context, send func(context.Context) error) error {
		return g.turns.Run(ctx, ids, send)
	})
}

// mutateInTurn is mutate, and takes a slot only once it has the turn.
func mutateInTurn[T any](ctx context.Context, g *Guarded, operation string, ids []model.Ident, do func(context.Context) (T, error), inTurn backends.Gate) (value T, err error) {
	c := &upstreamCall{operation: operation, mutates: true, awaitsTurn: true}
	if awaited := g.turns.Awaited(ctx, ids); awaited != "" {
		c.subject = awaited
	}
	err = g.run(ctx, c, func(ctx context.Context) error {
		return inTurn(ctx, func(ctx context.Context) error {
			c.awaitsTurn = false
			value, err = sendChange(ctx, g, do)
			return err
		})
	})
	return value, err
}
