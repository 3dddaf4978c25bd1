package registry

import (
	"context"
	"fmt"
	"strings"

	"icebroker/backends"
	"icebroker/backends/hive"
	"icebroker/backends/rest"
	"icebroker/internal/model"
)

// Explorer finds where an upstream keeps its tables. It reads no file, so it needs no storage settings. It has no
// guard, so its caller sets the deadlines.
type Explorer struct {
	Lister
	// Locate returns a table's directories, and the storage properties that the upstream gives its clients, if any.
	Locate func(context.Context, model.Ident) (directories []string, properties map[string]string, err error)
}

// Lister is the part of a backend, or of a driver, that an Explorer needs.
type Lister interface {
	backends.NamespaceLister
	LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error)
	List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error)
	Close() error
}

// Explore connects to a catalog's upstream without a broker. The caller must close the result.
func Explore(catalog *model.Catalog) (Explorer, error) {
	t := TypeOf(catalog)
	if t.explore == nil {
		return Explorer{}, fmt.Errorf("a %s catalog cannot be explored", t.Name)
	}
	return t.explore(catalog)
}

func exploreHive(catalog *model.Catalog) (Explorer, error) {
	driver, err := hive.New(catalog)
	return Explorer{driver, func(ctx context.Context, id model.Ident) ([]string, map[string]string, error) {
		pointer, err := driver.Read(ctx, id)
		if err == nil && pointer.MetadataLocation == "" {
			err = model.Missing(model.KindTable, id)
		}
		directory := pointer.MetadataLocation[:max(0, strings.LastIndexByte(pointer.MetadataLocation, '/'))]
		return []string{strings.TrimSuffix(directory, "/metadata")}, nil, err
	}}, err
}

func exploreREST(catalog *model.Catalog) (Explorer, error) {
	backend, err := rest.New(catalog)
	return Explorer{backend, func(ctx context.Context, id model.Ident) ([]string, map[string]string, error) {
		object, err := backend.Load(ctx, model.KindTable, id, backends.LoadOptions{RefsOnly: true})
		if err != nil {
			return nil, nil, err
		}
		summary, err := object.Summary()
		return summary.Locations(), object.Config, err
	}}, err
}
