package hive

import (
	"context"
	"fmt"
	"slices"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hive/metastore"
	"icebroker/backends/hivetable"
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
	return d.list(ctx, kind, namespace, page, find, func(table *hms.Table) bool { return kindOf(table) == kind })
}

// list fetches the names once for all its pages, because a metastore cannot list a range of them.
func (d *driver) list(
	ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page,
	find func(ctx context.Context, database string) (candidates, error), belongs func(*hms.Table) bool,
) (backends.Listing, error) {
	if _, err := d.database(ctx, namespace); err != nil {
		return backends.Listing{}, err
	}
	return backends.WholeListing{
		Owner: d, Subject: string(kind) + " " + namespace[0],
		Fetch: func() (safe []backends.Candidate, err error) {
			found, err := find(ctx, d.qualified(namespace[0]))
			for name, sure := range found {
				if safeName(name) {
					safe = append(safe, backends.Candidate{Name: name, Unsure: !sure})
				}
			}
			return safe, unavailable(err)
		},
		Select: func(rest []backends.Candidate) (listed []string, err error) {
			for batch := range slices.Chunk(rest, batchSize) {
				verified, err := d.verifyBatch(ctx, namespace[0], batch, belongs)
				if listed = append(listed, verified...); err != nil || page.Full(listed) {
					return listed, err
				}
			}
			return listed, nil
		},
	}.Page(page)
}

// verifyBatch returns the candidates that belong, and reads the tables of the unsure ones to find out.
func (d *driver) verifyBatch(ctx context.Context, database string, batch []backends.Candidate, belongs func(*hms.Table) bool) (names []string, err error) {
	var unsure []string
	for _, candidate := range batch {
		if candidate.Unsure {
			unsure = append(unsure, candidate.Name)
		} else {
			names = append(names, candidate.Name)
		}
	}
	if len(unsure) == 0 {
		return names, nil
	}
	tables, err := d.getTables(ctx, database, unsure)
	for _, table := range tables {
		if belongs(table) && slices.Contains(unsure, table.TableName) {
			names = append(names, table.TableName)
		}
	}
	slices.Sort(names)
	return names, err
}

func (d *driver) views(ctx context.Context, database string) (candidates, error) {
	names, err := d.stub().GetTablesByType(ctx, database, "*", hivetable.VirtualView)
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
	marked, err := d.withParameter(ctx, database, hivetable.TypeKey, hivetable.IcebergTable)
	if err == nil {
		pointing, err = d.withParameter(ctx, database, hivetable.LocationKey, ".*")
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
