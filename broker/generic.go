package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// maxGenericSize bounds the text of a generic table, which is kept in the store.
const maxGenericSize = 1 << 20

// withGeneric is Dispatch for an operation on the tables that are not Iceberg's. They take the privileges of tables.
func withGeneric[T any](ctx context.Context, s *Session, op *policy.Operation, on model.Securable, do func(*Target) (T, error)) (T, error) {
	return Dispatch(ctx, s, op, on, func(t *Target) (none T, _ error) {
		if t.Generic == nil {
			return none, fault.Unsupported.New("Catalog %s has no generic tables; only native and Hive catalogs do", t.On.Catalog)
		}
		return do(t)
	})
}

// ListGeneric returns the generic tables of a namespace that the caller may see.
func (s *Session) ListGeneric(ctx context.Context, catalog string, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return withGeneric(ctx, s, policy.ListTables, model.NamespaceNamed(catalog, namespace), func(t *Target) (backends.Listing, error) {
		if t.On.Kind == model.KindCatalog {
			return backends.Listing{}, nil
		}
		return t.VisiblePage(ctx, model.KindTable, page, func(page backends.Page) (backends.Listing, error) {
			return t.Generic.ListGeneric(ctx, t.On.Namespace, page)
		})
	})
}

// LoadGeneric returns a table that the caller must not change.
func (s *Session) LoadGeneric(ctx context.Context, on model.Securable) (*backends.GenericTable, error) {
	return withGeneric(ctx, s, policy.LoadTable, on, func(t *Target) (*backends.GenericTable, error) {
		return t.Generic.LoadGeneric(ctx, t.On.Ident())
	})
}

// CreateGeneric records a generic table. Its location is only a note: no credential is ever vended for it.
func (s *Session) CreateGeneric(ctx context.Context, on model.Securable, table *backends.GenericTable) (*backends.GenericTable, error) {
	return withGeneric(ctx, s, policy.CreateTable, on, func(t *Target) (*backends.GenericTable, error) {
		if table.Format == "" {
			return nil, fault.BadRequest.New("A generic table needs a format")
		}
		if len(table.Format)+len(table.Location)+len(table.Doc)+model.PropertiesSize(table.Properties) > maxGenericSize {
			return nil, fault.BadRequest.New("A generic table may have at most %d MiB of text", maxGenericSize>>20)
		}
		return table, t.watcher(t.Backend).Make(ctx, changes.OfGeneric(t.On, history.Created), func(ctx context.Context) error {
			return t.Generic.CreateGeneric(ctx, t.On.Namespace, table)
		})
	})
}

// DropGeneric forgets a generic table, and leaves its files.
func (s *Session) DropGeneric(ctx context.Context, on model.Securable) error {
	_, err := withGeneric(ctx, s, policy.DropTable, on, func(t *Target) (any, error) {
		drop := func(ctx context.Context) error { return t.Generic.DropGeneric(ctx, t.On.Ident()) }
		return nil, t.move(ctx, nil, func(ctx context.Context) error {
			return t.watcher(t.Backend).Make(ctx, changes.OfGeneric(t.On, history.Dropped), drop)
		})
	})
	return err
}
