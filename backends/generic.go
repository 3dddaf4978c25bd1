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

// GenericTables is implemented by the backends that have such tables. A generic table cannot have the name of a table
// or view. The methods follow Backend's rules for names and errors.
type GenericTables interface {
	ListGeneric(ctx context.Context, namespace model.Namespace, page Page) (Listing, error)
	// LoadGeneric returns a table that the caller must not change.
	LoadGeneric(ctx context.Context, id model.Ident) (*GenericTable, error)
	CreateGeneric(ctx context.Context, namespace model.Namespace, table *GenericTable) error
	DropGeneric(ctx context.Context, id model.Ident) error
}
