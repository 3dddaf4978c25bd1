package native

import "icebroker/internal/model"

// TopScope is the scope of the store that lists a catalog's top-level namespaces. If it is empty, so is the catalog.
func TopScope(catalog *model.Catalog) string {
	return (&driver{catalog: catalog}).scope(childrenScope, nil)
}
