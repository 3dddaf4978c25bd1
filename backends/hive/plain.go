package hive

import (
	"cmp"
	"context"
	"iter"
	"slices"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/backends/plain"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

var _ plain.Source = (*driver)(nil)

func (d *driver) PlainEntries(ctx context.Context, namespace model.Namespace, names []string) (entries []*plain.Entry, _ error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !safeName(name) })
	if !isDatabase(namespace) || len(names) == 0 {
		return nil, nil
	}
	tables, err := d.getTables(ctx, namespace[0], names)
	for _, table := range tables {
		if isForeignTable(table) && slices.Contains(names, table.TableName) {
			entries = append(entries, plainEntryOf(table))
		}
	}
	return entries, err
}

func plainEntryOf(table *hms.Table) *plain.Entry {
	entry := plain.NewEntry(describe(table), int64(table.CreateTime))
	entry.Owner = table.Owner
	entry.Columns, entry.PartitionKeys = plainColumnsOf(descriptorOf(table).Cols), plainColumnsOf(table.PartitionKeys)
	return entry
}

func plainStorageOf(descriptor *hms.StorageDescriptor) plain.Storage {
	descriptor = cmp.Or(descriptor, hms.NewStorageDescriptor())
	return plain.Storage{Location: descriptor.Location, InputFormat: descriptor.InputFormat}
}

func plainColumnsOf(fields []*hms.FieldSchema) (columns []plain.Column) {
	for _, field := range fields {
		columns = append(columns, plain.Column{Name: field.Name, Type: field.Type, Comment: field.Comment})
	}
	return columns
}

func (d *driver) PlainPartitions(ctx context.Context, gate backends.Gate, id model.Ident) iter.Seq2[plain.Partition, error] {
	translate := func(err error) error {
		if is[*hms.NoSuchObjectException](err) {
			return model.Missing(model.KindTable, id)
		}
		return unavailable(err)
	}
	return func(yield func(plain.Partition, error) bool) {
		for partition, err := range d.partitions(ctx, gate, id.Namespace[0], id.Name, translate) {
			if err != nil {
				yield(plain.Partition{}, err)
				return
			}
			if !yield(plain.Partition{Values: partition.Values, Storage: plainStorageOf(partition.Sd)}, nil) {
				return
			}
		}
	}
}

// partitions stops after an error. Each call's outcome passes through translate.
func (d *driver) partitions(ctx context.Context, gate backends.Gate, database, table string, translate func(error) error) iter.Seq2[*hms.Partition, error] {
	return func(yield func(*hms.Partition, error) bool) {
		names, err := backends.Through(ctx, gate, func(ctx context.Context) ([]string, error) {
			names, err := d.stub().GetPartitionNames(ctx, d.qualified(database), table, -1)
			return names, translate(err)
		})
		for ; err == nil && len(names) > 0; names = names[min(len(names), partitionBatch):] {
			var batch []*hms.Partition
			batch, err = backends.Through(ctx, gate, func(ctx context.Context) ([]*hms.Partition, error) {
				batch, err := d.stub().GetPartitionsByNames(ctx, d.qualified(database), table, names[:min(len(names), partitionBatch)])
				return batch, translate(err)
			})
			for _, partition := range batch {
				if !yield(partition, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (d *driver) RenamePlain(ctx context.Context, gate backends.Gate, id model.Ident, name, backup string) error {
	return gate(ctx, func(ctx context.Context) error { return d.renamePlain(ctx, id, name, backup) })
}

// renamePlain makes the table external in an alter of its own, because a metastore moves the files of one that was managed
// before the alter that renames it.
func (d *driver) renamePlain(ctx context.Context, id model.Ident, name, backup string) error {
	if err := checkNewName(name, safeName(name)); err != nil {
		return err
	}
	for _, edit := range []func(*hms.Table){
		func(table *hms.Table) {
			table.TableType, table.Parameters = hivetable.ExternalTable, plain.KeepAs(backup, table.Parameters)
		},
		func(table *hms.Table) { table.TableName = name },
	} {
		current, err := d.read(ctx, id)
		if err != nil {
			return err
		}
		if current == nil || !isForeignTable(current.Table) {
			return model.Missing(model.KindTable, id)
		}
		if err := d.alter(ctx, d.invoke, current, "", edit); isInvalidChange(err) {
			return fault.BadRequest.Wrap(err, "The metastore refused to rename %s to %s: %v", id, name, err)
		} else if err != nil {
			return unavailable(err)
		}
	}
	return nil
}
