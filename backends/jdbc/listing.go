package jdbc

import (
	"context"
	"fmt"
	"iter"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
)

// batchSize is how many rows one query reads.
const batchSize = 500

// recordsAfter yields a namespace's rows that follow a name, in the database's own order.
func (d *driver) recordsAfter(ctx context.Context, gate backends.Gate, namespace model.Namespace, after string) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for more := true; more; {
			batch, err := backends.Through(ctx, gate, func(ctx context.Context) ([]record, error) { return d.batchAfter(ctx, namespace, after) })
			if err != nil {
				yield(record{}, err)
				return
			}
			for _, row := range batch {
				if after = row.name; !yield(row, nil) {
					return
				}
			}
			more = len(batch) == batchSize
		}
	}
}

func (d *driver) batchAfter(ctx context.Context, namespace model.Namespace, after string) ([]record, error) {
	if !isStorable(namespace) {
		return nil, model.MissingNamespace(namespace)
	}
	condition := fmt.Sprintf("%s AND table_name > $3 ORDER BY table_name LIMIT %d", d.db.matches("table_namespace", "= $2"), batchSize)
	batch, err := d.selectPointers(ctx, condition, namespace.String(), after)
	if err == nil && len(batch) == 0 {
		err = d.requireNamespace(ctx, d.db.session, namespace)
	}
	return batch, err
}

func (d *driver) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	var names []string
	for row, err := range d.recordsAfter(ctx, backends.OpenGate, namespace, page.Token) {
		if err != nil {
			return backends.Listing{}, err
		}
		if row.Kind == kind {
			names = append(names, row.name)
		}
		if page.Full(names) {
			break
		}
	}
	return page.Cut(names), nil
}

var _ bridge.Surveyable = (*driver)(nil)

func (d *driver) Records(gate backends.Gate) backends.Records {
	return records{bridge.PointerRecords{Gate: gate, Read: d.Read}, d}
}

// records surveys a namespace with one query for each batch of pointers.
type records struct {
	bridge.PointerRecords
	driver *driver
}

func (r records) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		for row, err := range r.driver.recordsAfter(ctx, r.Gate, namespace, "") {
			sighting := row.Sighting(model.Ident{Namespace: namespace, Name: row.name})
			if (err != nil || sighting.Kind != "") && !yield(sighting, err) {
				return
			}
		}
	}
}
