package guard

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/model"
)

// Generic puts the generic tables of the same connection behind the guard.
func (g *Guarded) Generic(inner backends.GenericTables) backends.GenericTables {
	return guardedGeneric{g, inner}
}

type guardedGeneric struct {
	guard *Guarded
	inner backends.GenericTables
}

func (g guardedGeneric) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return g.guard.list(ctx, readKey{operation: "list-generic", name: namespace.Key(), page: page}, func(ctx context.Context) (backends.Listing, error) {
		return g.inner.ListGeneric(ctx, namespace, page)
	})
}

func (g guardedGeneric) LoadGeneric(ctx context.Context, id model.Ident) (*backends.GenericTable, error) {
	return readShared(ctx, g.guard, readKey{operation: "load-generic", name: id.Key()}, func(ctx context.Context) (*backends.GenericTable, error) {
		return g.inner.LoadGeneric(ctx, id)
	})
}

func (g guardedGeneric) CreateGeneric(ctx context.Context, namespace model.Namespace, table *backends.GenericTable) error {
	return g.guard.mutateWithoutResult(ctx, "create-generic", func(ctx context.Context) error { return g.inner.CreateGeneric(ctx, namespace, table) })
}

func (g guardedGeneric) DropGeneric(ctx context.Context, id model.Ident) error {
	return g.guard.mutateWithoutResult(ctx, "drop-generic", func(ctx context.Context) error { return g.inner.DropGeneric(ctx, id) })
}
