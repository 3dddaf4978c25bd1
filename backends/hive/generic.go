package hive

import (
	"context"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

var _ backends.GenericTables = (*driver)(nil)

func isForeignTable(table *hms.Table) bool { return describe(table).IsGeneric() }

func (d *driver) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, model.KindGenericTable, namespace, page, d.foreignTables, isForeignTable)
}

// foreignTables is certain of the names that cannot be an Iceberg table or a view. It lists all names first, so that an
// Iceberg table that is created meanwhile is not taken for a foreign one.
func (d *driver) foreignTables(ctx context.Context, database string) (candidates, error) {
	found, err := d.allTables(ctx, database)
	if err != nil {
		return nil, err
	}
	iceberg, err := d.icebergTables(ctx, database)
	if err != nil {
		return nil, err
	}
	views, err := d.views(ctx, database)
	for name := range found {
		surelyIceberg, maybeIceberg := iceberg[name]
		_, maybeView := views[name]
		if found[name] = !maybeIceberg && !maybeView; surelyIceberg {
			delete(found, name)
		}
	}
	return found, err
}

func (d *driver) LoadGeneric(ctx context.Context, id model.Ident) (*backends.GenericTable, error) {
	var tables []*hms.Table
	_, err := d.database(ctx, id.Namespace)
	if err == nil && safeName(id.Name) {
		tables, err = d.getTables(ctx, id.Namespace[0], []string{id.Name})
	}
	if err != nil && !fault.IsAbsent(err) {
		return nil, err
	}
	for _, table := range tables {
		if table.TableName == id.Name && isForeignTable(table) {
			return describe(table).Generic(), nil
		}
	}
	return nil, model.Missing(model.KindTable, id)
}

var errGenericReadOnly = fault.Unsupported.New("The tables of a metastore that are not Iceberg's are read-only here; change them with Hive or Spark")

func (*driver) CreateGeneric(context.Context, model.Namespace, *backends.GenericTable) error {
	return errGenericReadOnly
}

func (*driver) DropGeneric(context.Context, model.Ident) error { return errGenericReadOnly }
