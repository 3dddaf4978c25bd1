package backends

import (
	"context"

	"icebroker/internal/model"
)

// GenericTable describes a table that is not Iceberg's. The broker never touches its files.
type GenericTable struct {
	Name       string            `json:"name"`
	Format     string            `json:"format"`
	Location   string            `json:"base-location,omitempty"`
	Doc        string            `json:"doc,omitempty"`
	Properties map[string]string `json:"properties"`
}

// GenericTables is offered by the backends that have such tables. They share their names with tables and views, and
// follow Backend's rules.
type GenericTables interface {
	ListGeneric(ctx context.Context, namespace model.Namespace, page Page) (Listing, error)
	// LoadGeneric returns a table that the caller must not change.
	LoadGeneric(ctx context.Context, id model.Ident) (*GenericTable, error)
	CreateGeneric(ctx context.Context, namespace model.Namespace, table *GenericTable) error
	DropGeneric(ctx context.Context, id model.Ident) error
}
