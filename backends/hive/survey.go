package hive

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/backends/plain"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// partitionBatch is how many partitions one call reads, as in Hive's own client.
const partitionBatch = 300

var _ bridge.Surveyable = (*driver)(nil)

func (d *driver) Records(gate backends.Gate) backends.Records { return records{d, gate} }

// records also sights the tables whose names the broker cannot serve, because their files need the same care.
type records struct {
	driver *driver
	gate   backends.Gate
}

func (r records) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		names, err := r.tableNames(ctx, namespace)
		for more := true; err == nil && more && len(names) > 0; {
			batch := names[:min(len(names), batchSize)]
			names = names[len(batch):]
			more, err = r.sightBatch(ctx, namespace, batch, func(sighting model.Sighting) bool { return yield(sighting, nil) })
		}
		if err != nil {
			yield(model.Sighting{}, err)
		}
	}
}

func (r records) Sight(ctx context.Context, id model.Ident) (model.Sighting, error) {
	found := model.Sighting{Ident: id}
	if !isDatabase(id.Namespace) {
		return found, nil
	}
	_, err := r.sightBatch(ctx, id.Namespace, []string{id.Name}, func(sighting model.Sighting) bool {
		if strings.EqualFold(sighting.Ident.Name, id.Name) { // a database's collation may take one name for another
			found = sighting
		}
		return true
	})
	if fault.IsAbsent(err) {
		err = nil
	}
	return found, err
}

func (r records) tableNames(ctx context.Context, namespace model.Namespace) ([]string, error) {
	return backends.Through(ctx, r.gate, func(ctx context.Context) ([]string, error) {
		if _, err := r.driver.database(ctx, namespace); err != nil {
			return nil, err
		}
		names, err := r.driver.stub().GetAllTables(ctx, r.driver.qualified(namespace[0]))
		return names, unavailable(err)
	})
}

// sightBatch reads the named tables in one call, and reports whether visit wants more.
func (r records) sightBatch(ctx context.Context, namespace model.Namespace, names []string, visit func(model.Sighting) bool) (bool, error) {
	tables, err := backends.Through(ctx, r.gate, func(ctx context.Context) ([]*hms.Table, error) {
		return r.driver.getTables(ctx, namespace[0], names)
	})
	if err != nil {
		return false, err
	}
	for _, table := range tables {
		directories, err := r.directoriesOf(ctx, table)
		if err != nil {
			return false, err
		}
		sighting := (&tableEntry{Table: table}).pointer().Sighting(model.Ident{Namespace: namespace, Name: table.TableName}, directories...)
		sighting.Managed = sighting.Kind == model.KindTable && isManaged(table)
		if sighting.Kind != "" && !visit(sighting) {
			return false, nil
		}
	}
	return true, nil
}

func (r records) directoriesOf(ctx context.Context, table *hms.Table) ([]string, error) {
	if table.Parameters[plain.BackupParameter] == table.TableName && isForeignTable(table) {
		return nil, nil
	}
	directories := describe(table).Directories()
	if !isForeignTable(table) || len(table.PartitionKeys) == 0 {
		return directories, nil
	}
	outside, err := r.partitionsOutside(ctx, table, directories)
	return append(directories, outside...), err
}

// partitionsOutside returns, in order, the directories of a table's partitions that lie in none of its own. It must
// read every partition, because moving one leaves no mark on the table.
func (r records) partitionsOutside(ctx context.Context, table *hms.Table, own []string) ([]string, error) {
	outside := map[string]bool{}
	translate := func(err error) error { return partitionError(ctx, table, err) }
	for partition, err := range r.driver.partitions(ctx, r.gate, table.DbName, table.TableName, translate) {
		if err != nil {
			return nil, err
		}
		if partition.Sd != nil && hivetable.LiesOutside(own, partition.Sd.Location) {
			outside[partition.Sd.Location] = true
		}
	}
	return slices.Sorted(maps.Keys(outside)), nil
}

// partitionError passes over a table that has just been dropped, and one whose partitions the metastore will never show to
// the broker. That table would otherwise end every survey of its catalog.
func partitionError(ctx context.Context, table *hms.Table, err error) error {
	switch {
	case isDenied(err):
		slog.WarnContext(ctx, "The metastore denies a table's partitions to the broker, which knows only the table's own directory",
			"table", table.DbName+"."+table.TableName)
	case !is[*hms.NoSuchObjectException](err):
		return unavailable(err)
	}
	return nil
}
