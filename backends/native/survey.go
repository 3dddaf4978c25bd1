package native

import (
	"context"
	"iter"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// surveyBatch is how many pointers one query reads.
const surveyBatch = 500

var _ bridge.Surveyable = (*driver)(nil)

func (d *driver) Records(gate backends.Gate) backends.Records { return records{driver: d, gate: gate} }

type records struct {
	backends.NoLog
	driver *driver
	gate   backends.Gate
}

func (r records) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		for after, more := "", true; more; {
			batch, err := backends.Through(ctx, r.gate, func(ctx context.Context) ([]model.Sighting, error) {
				return r.driver.sightingsAfter(ctx, namespace, after)
			})
			if err != nil {
				yield(model.Sighting{}, err)
				return
			}
			for _, sighting := range batch {
				if after = sighting.Ident.Name; sighting.Kind != "" && !yield(sighting, nil) {
					return
				}
			}
			more = len(batch) == surveyBatch
		}
	}
}

func (d *driver) sightingsAfter(ctx context.Context, namespace model.Namespace, after string) ([]model.Sighting, error) {
	stored, err := d.store.List(ctx, store.Range{Scope: d.scope(pointersScope, namespace), After: after, Limit: surveyBatch})
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, d.requireNamespace(ctx, namespace)
	}
	sightings := make([]model.Sighting, len(stored))
	for i, record := range stored {
		id := model.Ident{Namespace: namespace, Name: record.Name}
		pointer, err := decodePointer(id, record)
		if err == nil {
			sightings[i], err = sightingOf(id, pointer)
		}
		if err != nil {
			return nil, err
		}
	}
	return sightings, nil
}

func (r records) Sight(ctx context.Context, id model.Ident) (model.Sighting, error) {
	pointer, err := backends.Through(ctx, r.gate, func(ctx context.Context) (bridge.Pointer, error) { return r.driver.Read(ctx, id) })
	if err != nil {
		return model.Sighting{}, err
	}
	return sightingOf(id, pointer)
}

func sightingOf(id model.Ident, pointer bridge.Pointer) (model.Sighting, error) {
	if pointer.Kind != bridge.KindForeign {
		return pointer.Sighting(id), nil
	}
	var table backends.GenericTable
	if err := json.Unmarshal([]byte(pointer.MetadataLocation), &table); err != nil || table.Location == "" {
		return model.Sighting{Ident: id}, err
	}
	return pointer.Sighting(id, table.Location), nil
}
