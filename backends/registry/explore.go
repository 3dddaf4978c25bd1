package registry

import (
	"context"
	"fmt"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/rest"
	"icebroker/internal/model"
)

// Explorer finds what an upstream holds. It reads no file, so it needs no storage settings. It has no guard, so its
// caller sets the deadlines.
type Explorer struct {
	Lister
	Records backends.Records
	// Load is nil for an upstream that only points to metadata files.
	Load func(context.Context, model.Kind, model.Ident, backends.LoadOptions) (*backends.Object, error)
}

// Lister is the part of a backend, or of a driver, that an Explorer needs.
type Lister interface {
	backends.NamespaceLister
	LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error)
	Close() error
}

// Explore connects to a catalog's upstream without a broker. The Records call it through gate. The caller must close the result.
func Explore(catalog *model.Catalog, gate backends.Gate) (Explorer, error) {
	t := TypeOf(catalog)
	if t.explore == nil {
		return Explorer{}, fmt.Errorf("a %s catalog cannot be explored", t.Name)
	}
	return t.explore(catalog, gate)
}

func explorePointers(newDriver func(*model.Catalog) (bridge.Driver, error)) func(*model.Catalog, backends.Gate) (Explorer, error) {
	return func(catalog *model.Catalog, gate backends.Gate) (Explorer, error) {
		driver, err := newDriver(catalog)
		if err != nil {
			return Explorer{}, err
		}
		return Explorer{Lister: driver, Records: bridge.RecordsOf(driver, gate)}, nil
	}
}

func exploreREST(catalog *model.Catalog, gate backends.Gate) (Explorer, error) {
	backend, err := rest.New(catalog)
	if err != nil {
		return Explorer{}, err
	}
	return Explorer{backend, backend.Surveyor(gate), backend.Load}, nil
}
