package jdbc

import (
	"context"
	"slices"
	"strings"

	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// record is a row of iceberg_tables.
type record struct {
	namespace, name string
	bridge.Pointer
}

// kinds are the values of iceberg_type. A row from before that column has none.
var kinds = map[string]model.Kind{"": model.KindTable, "TABLE": model.KindTable, "VIEW": model.KindView}

// selectPointers reads the catalog's rows that meet a condition, whose arguments start at $2. It asks for every
// column, so that one statement fits both versions of the schema.
func (d *driver) selectPointers(ctx context.Context, condition string, args ...any) ([]record, error) {
	found, err := d.db.query(ctx, "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND "+condition, append([]any{d.name}, args...)...)
	if err != nil {
		return nil, err
	}
	index := func(name string) int {
		return slices.IndexFunc(found.columns, func(column string) bool { return strings.EqualFold(column, name) })
	}
	namespace, name, kind := index("table_namespace"), index("table_name"), index("iceberg_type")
	current, previous := index("metadata_location"), index("previous_metadata_location")
	if min(namespace, name, current, previous) < 0 {
		return nil, fault.Unavailable.New("The table iceberg_tables lacks columns of a JDBC catalog")
	}
	d.hasViews.Store(new(kind >= 0))
	records := make([]record, len(found.rows))
	for i, row := range found.rows {
		pointer := bridge.Pointer{Kind: model.KindTable, MetadataLocation: row[current], Stamp: row[previous], Unversioned: true}
		if kind >= 0 {
			pointer.Kind = kinds[row[kind]]
		}
		if pointer.Kind == "" || pointer.MetadataLocation == "" {
			pointer = bridge.Pointer{Kind: bridge.KindForeign}
		}
		records[i] = record{row[namespace], row[name], pointer}
	}
	return records, nil
}

func (d *driver) Read(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	if !isStorable(id.Namespace) {
		return bridge.Pointer{}, nil
	}
	found, err := d.selectPointers(ctx, "table_namespace = $2 AND table_name = $3", id.Namespace.String(), id.Name)
	switch {
	case stateOf(err) == stateNoEquivalent:
		return bridge.Pointer{}, nil // no row can have such a name
	case err != nil || len(found) == 0:
		return bridge.Pointer{}, err
	case found[0].namespace != id.Namespace.String() || found[0].name != id.Name:
		return bridge.Pointer{Kind: bridge.KindForeign}, nil // the collation takes it for the same name, so it is not free
	}
	return found[0].Pointer, nil
}

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (stamp string, err error) {
	// Transactions that lock rows in one order cannot deadlock.
	swaps = slices.SortedFunc(slices.Values(swaps), func(a, b bridge.Swap) int { return strings.Compare(a.Ident.Key(), b.Ident.Key()) })
	hasViews, err := d.schemaHasViews(ctx)
	if err != nil {
		return "", err
	}
	err = d.db.transact(ctx, func(tx session) (err error) {
		for i := 0; i < len(swaps) && err == nil; i++ {
			switch swap := swaps[i]; {
			case swap.Base.Kind == "":
				err = d.insert(ctx, tx, swap, hasViews)
			case swap.AssertOnly:
				err = d.changeRow(ctx, tx, swap.Ident, swap.Base, "UPDATE iceberg_tables SET metadata_location = $4")
			default:
				err = d.changeRow(ctx, tx, swap.Ident, swap.Base,
					"UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $6", swap.MetadataLocation, previousOf(swap))
			}
		}
		return err
	})
	if len(swaps) == 1 {
		stamp = previousOf(swaps[0])
	}
	return stamp, err
}

// previousOf is the row's previous_metadata_location after a swap. A registered file may have been rewritten since a
// replica cached it, so it is marked as its own predecessor; see bridge.Pointer.Unversioned.
func previousOf(swap bridge.Swap) string {
	if swap.Registers {
		return swap.MetadataLocation
	}
	return swap.Base.MetadataLocation
}

func (d *driver) insert(ctx context.Context, tx session, swap bridge.Swap, hasViews bool) error {
	if swap.Kind == model.KindView && !hasViews {
		return fault.Unsupported.New("This JDBC catalog's schema has no views; an engine adds them when it starts with jdbc.schema-version=V1")
	}
	if err := d.requireNamespace(ctx, tx, swap.Ident.Namespace); err != nil {
		return err
	}
	columns, values := "catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location", "$1, $2, $3, $4, NULLIF($5, '')"
	args := []any{d.name, swap.Ident.Namespace.String(), swap.Ident.Name, swap.MetadataLocation, previousOf(swap)}
	if hasViews {
		columns, values, args = columns+", iceberg_type", values+", $6", append(args, strings.ToUpper(string(swap.Kind)))
	}
	_, err := tx.exec(ctx, "INSERT INTO iceberg_tables ("+columns+") VALUES ("+values+")", args...)
	return err
}

// changeRow runs an UPDATE or DELETE on the row of id, provided that it still holds base, whose location is $4. The
// statement's own arguments start at $5.
func (d *driver) changeRow(ctx context.Context, tx session, id model.Ident, base bridge.Pointer, statement string, args ...any) error {
	condition := []string{
		"catalog_name = $1", tx.matches("table_namespace", "= $2"), tx.matches("table_name", "= $3"), tx.exact("metadata_location") + " = $4",
	}
	matched, err := tx.exec(ctx, statement+" WHERE "+strings.Join(condition, " AND "),
		append([]any{d.name, id.Namespace.String(), id.Name, base.MetadataLocation}, args...)...)
	if err == nil && matched == 0 {
		return bridge.ErrLostRace
	}
	return err
}

func (d *driver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	return d.db.transact(ctx, func(tx session) error {
		if err := d.requireNamespace(ctx, tx, to.Namespace); err != nil {
			return err
		}
		return d.changeRow(ctx, tx, from, base, "UPDATE iceberg_tables SET table_namespace = $5, table_name = $6", to.Namespace.String(), to.Name)
	})
}

func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	return d.db.transact(ctx, func(tx session) error { return d.changeRow(ctx, tx, id, base, "DELETE FROM iceberg_tables") })
}
