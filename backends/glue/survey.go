package glue

import (
	"context"
	"iter"
	"maps"
	"slices"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/backends/plain"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// partitionBatch is the most partitions that Glue returns at once.
const partitionBatch = 1000

var _ bridge.Surveyable = (*driver)(nil)

func (d *driver) Records(gate backends.Gate) backends.Records { return records{driver: d, gate: gate} }

type records struct {
	backends.NoLog
	driver *driver
	gate   backends.Gate
}

func (r records) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		for token, more := "", true; more; more = token != "" {
			batch, err := backends.Through(ctx, r.gate, func(ctx context.Context) (batch []*entry, err error) {
				batch, token, err = r.driver.entries(ctx, namespace, token)
				return batch, err
			})
			if err != nil {
				yield(model.Sighting{}, err)
				return
			}
			for _, e := range batch {
				sighting, err := r.sightingOf(ctx, e)
				if (err != nil || sighting.Kind != "") && !yield(sighting, err) || err != nil {
					return
				}
			}
		}
	}
}

func (r records) Sight(ctx context.Context, id model.Ident) (model.Sighting, error) {
	found, err := backends.Through(ctx, r.gate, func(ctx context.Context) (*entry, error) { return r.driver.lookUp(ctx, id) })
	if err != nil || found == nil {
		return model.Sighting{Ident: id}, err
	}
	return r.sightingOf(ctx, found)
}

func (r records) sightingOf(ctx context.Context, e *entry) (model.Sighting, error) {
	if e.role() != "" || e.isLink() {
		return model.Sighting{Ident: e.id}, nil
	}
	if e.isGeneric() && e.Parameters[plain.BackupParameter] == e.id.Name {
		return e.pointer().Sighting(e.id), nil
	}
	directories := e.description().Directories()
	if e.StorageDescriptor != nil {
		directories = append(directories, e.StorageDescriptor.AdditionalLocations...)
	}
	if !e.isGeneric() || len(e.PartitionKeys) == 0 {
		return e.pointer().Sighting(e.id, directories...), nil
	}
	outside, err := r.partitionsOutside(ctx, e.id, directories)
	return e.pointer().Sighting(e.id, append(directories, outside...)...), err
}

// partitionsOutside returns, in order, the directories of a table's partitions that lie in none of its own.
func (r records) partitionsOutside(ctx context.Context, id model.Ident, own []string) ([]string, error) {
	outside := map[string]bool{}
	for partition, err := range r.driver.PlainPartitions(ctx, r.gate, id) {
		if err != nil && !fault.IsAbsent(err) {
			return nil, err
		}
		if hivetable.LiesOutside(own, partition.Storage.Location) {
			outside[partition.Storage.Location] = true
		}
	}
	return slices.Sorted(maps.Keys(outside)), nil
}
