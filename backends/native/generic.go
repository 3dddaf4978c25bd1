package native

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
)

// A generic table is a pointer of the foreign kind, which holds the table's JSON in place of a metadata location.
var _ backends.GenericTables = (*driver)(nil)

func (d *driver) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.List(ctx, bridge.KindForeign, namespace, page)
}

func (d *driver) genericPointer(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	pointer, err := d.Read(ctx, id)
	if err == nil && pointer.Kind != bridge.KindForeign {
		err = model.Missing(model.KindTable, id)
	}
	return pointer, err
}

func (d *driver) LoadGeneric(ctx context.Context, id model.Ident) (table *backends.GenericTable, err error) {
	pointer, err := d.genericPointer(ctx, id)
	if err == nil {
		err = json.Unmarshal([]byte(pointer.MetadataLocation), &table)
	}
	return table, err
}

func (d *driver) CreateGeneric(ctx context.Context, namespace model.Namespace, table *backends.GenericTable) error {
	id := model.Ident{Namespace: namespace, Name: table.Name}
	encoded, err := json.Marshal(table, storedJSON)
	if err == nil {
		_, err = d.Swap(ctx, bridge.Swap{Ident: id, Kind: bridge.KindForeign, MetadataLocation: string(encoded)})
	}
	if errors.Is(err, bridge.ErrLostRace) {
		return model.Taken(model.KindTable, model.KindTable, id)
	}
	return err
}

func (d *driver) DropGeneric(ctx context.Context, id model.Ident) error {
	pointer, err := d.genericPointer(ctx, id)
	if err == nil {
		err = d.Drop(ctx, id, pointer)
	}
	// A generic table never changes, so a rival can only have dropped it.
	if errors.Is(err, bridge.ErrLostRace) {
		return model.Missing(model.KindTable, id)
	}
	return err
}
