package hive

import (
	"context"
	"fmt"
	"slices"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hive/metastore"
	"icebroker/internal/model"
)

// batchSize is how many tables one call reads.
const batchSize = 100

// candidates holds the names that may belong in a listing. A name maps to true if it certainly does, and to false if
// its table must be read to find out.
type candidates map[string]bool

func (c candidates) add(names []string, sure bool) {
	for _, name := range names {
		c[name] = sure
	}
}

func (d *driver) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	find := d.icebergTables
	if kind == model.KindView {
		find = d.views
	}
	return d.list(ctx, namespace, page, find, func(table *hms.Table) bool { return kindOf(table) == kind })
}

// list reads the tables of uncertain candidates in batches, and only as far as the page reaches.
func (d *driver) list(
	ctx context.Context, namespace model.Namespace, page backends.Page,
	find func(ctx context.Context, database string) (candidates, error), belongs func(*hms.Table) bool,
) (backends.Listing, error) {
	if _, err := d.database(ctx, namespace); err != nil {
		return backends.Listing{}, err
	}
	found, err := find(ctx, d.qualified(namespace[0]))
	if err != nil {
		return backends.Listing{}, unavailable(err)
	}
	var all, listed []string
	for name := range found {
		if safeName(name) {
			all = append(all, name)
		}
	}
	all = page.After(all)
	for i, name := range all {
		if sure, undecided := found[name]; undecided && !sure {
			if err := d.verifyBatch(ctx, namespace[0], all[i:], found, belongs); err != nil {
				return backends.Listing{}, err
			}
		}
		if found[name] {
			if listed = append(listed, name); page.Full(listed) {
				break
			}
		}
	}
	return page.Cut(listed), nil
}

// verifyBatch reads the first batch of uncertain candidates among names, and keeps in found only those that belong.
func (d *driver) verifyBatch(ctx context.Context, database string, names []string, found candidates, belongs func(*hms.Table) bool) error {
	var batch []string
	for i := 0; i < len(names) && len(batch) < batchSize; i++ {
		if !found[names[i]] {
			batch = append(batch, names[i])
			delete(found, names[i])
		}
	}
	tables, err := d.getTables(ctx, database, batch)
	for _, table := range slices.DeleteFunc(tables, func(table *hms.Table) bool { return !belongs(table) }) {
		found[table.TableName] = true
	}
	return err
}

func (d *driver) views(ctx context.Context, database string) (candidates, error) {
	names, err := d.stub().GetTablesByType(ctx, database, "*", virtualView)
	if metastore.IsUnknownMethod(err) {
		return d.allTables(ctx, database)
	}
	found := candidates{}
	found.add(names, false)
	return found, err
}

func (d *driver) allTables(ctx context.Context, database string) (candidates, error) {
	names, err := d.stub().GetAllTables(ctx, database)
	found := candidates{}
	found.add(names, false)
	return found, err
}

// icebergTables filters by Iceberg's table type and by the presence of a pointer, and is certain of a table that passes
// both. One that passes a single filter may be a view, have its type in lower case, or lack a pointer.
func (d *driver) icebergTables(ctx context.Context, database string) (candidates, error) {
	var pointing []string
	marked, err := d.withParameter(ctx, database, typeKey, icebergTable)
	if err == nil {
		pointing, err = d.withParameter(ctx, database, locationKey, ".*")
	}
	if is[*hms.MetaException](err) || metastore.IsUnknownMethod(err) { // some databases cannot filter by parameter
		return d.allTables(ctx, database)
	}
	found := candidates{}
	found.add(marked, false)
	for _, name := range pointing {
		_, found[name] = found[name]
	}
	return found, err
}

// withParameter uses like, because = fails on Derby and Oracle.
func (d *driver) withParameter(ctx context.Context, database, key, pattern string) ([]string, error) {
	return d.stub().GetTableNamesByFilter(ctx, database, fmt.Sprintf("hive_filter_field_params__%s like %q", key, pattern), -1)
}
