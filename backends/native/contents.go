package native

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// TopScope is the scope of the store that lists a catalog's top-level namespaces. If it is empty, so is the catalog.
func TopScope(catalog *model.Catalog) string {
	return (&driver{catalog: catalog}).scope(childrenScope, nil)
}

// Removal returns the batch that drops all of a catalog's namespaces. It fails if one holds a table or view of any
// kind, and the store refuses the batch if one has gained anything since.
func Removal(ctx context.Context, catalog *model.Catalog, s store.Store) (store.Batch, error) {
	d := &driver{catalog: catalog, store: s}
	batch := store.Batch{Empty: []string{TopScope(catalog)}}
	for namespace, err := range backends.Namespaces(ctx, d) {
		if err != nil {
			return store.Batch{}, err
		}
		held, err := d.list(ctx, pointersScope, namespace, backends.Page{Size: 1})
		if err != nil {
			return store.Batch{}, err
		}
		if len(held.Names) > 0 {
			return store.Batch{}, fault.Validation.New("The native catalog %s cannot be removed or given another backend while it holds "+
				"tables or views, such as %s.%s; drop or unregister them first", catalog.Name, namespace, held.Names[0])
		}
		batch.Writes = append(batch.Writes, store.Write{Action: store.Delete, Key: d.namespaceKey(namespace), Expect: store.Any})
		batch.Empty = append(batch.Empty, d.scope(childrenScope, namespace), d.scope(pointersScope, namespace))
	}
	return batch, nil
}
