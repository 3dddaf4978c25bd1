package glue

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

var _ backends.GenericTables = (*driver)(nil)

func (e *entry) isGeneric() bool {
	return e != nil && e.role() == "" && !e.isLink() && e.description().IsGeneric()
}

func (d *driver) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, namespace, page, (*entry).isGeneric)
}

func (d *driver) LoadGeneric(ctx context.Context, id model.Ident) (*backends.GenericTable, error) {
	found, err := d.get(ctx, id)
	if err != nil {
		return nil, err
	}
	if !found.isGeneric() {
		return nil, model.Missing(model.KindTable, id)
	}
	table := found.description().Generic()
	table.Doc = cmp.Or(table.Doc, aws.ToString(found.Description))
	return table, nil
}

var errGenericReadOnly = fault.Unsupported.New("The tables of Glue that are not Iceberg's are read-only here; change them in Glue")

func (*driver) CreateGeneric(context.Context, model.Namespace, *backends.GenericTable) error {
	return errGenericReadOnly
}

func (*driver) DropGeneric(context.Context, model.Ident) error { return errGenericReadOnly }
