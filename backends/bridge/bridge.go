package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"icebroker/backends"
	"icebroker/backends/turns"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

type bridge struct {
	driver Driver
	files  storage.Files
	cache  *cache.Cache
	// keyPrefix confines cached files to one catalog with one set of storage settings.
	keyPrefix string
	turns     turns.Queue
}

// New returns the backend of a catalog whose pointers are kept by driver, and whose metadata files are in files.
func New(driver Driver, catalog *model.Catalog, files storage.Files, c *cache.Cache) backends.Backend {
	return &bridge{driver: driver, files: files, cache: c, keyPrefix: fmt.Sprintf("metadata/%s/%s/", catalog.ID, catalog.Revision)}
}

func (b *bridge) Capabilities(ctx context.Context) (backends.Capabilities, error) {
	return b.driver.Capabilities(ctx)
}

func (b *bridge) Close() error { return b.driver.Close() }

func (b *bridge) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	return b.driver.ListNamespaces(ctx, parent, page)
}

func (b *bridge) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	return b.driver.LoadNamespace(ctx, namespace)
}

func (b *bridge) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	if err := b.driver.CreateNamespace(ctx, namespace, properties); err != nil {
		return nil, err
	}
	if stored, err := b.driver.LoadNamespace(ctx, namespace); err == nil {
		return stored, nil
	}
	return properties, nil // it was created, and the answer must say so
}

func (b *bridge) UpdateNamespace(ctx context.Context, namespace model.Namespace, change backends.PropertyChange) (backends.PropertyResult, error) {
	var result backends.PropertyResult
	removals := slices.Compact(slices.Sorted(slices.Values(change.Removals)))
	for _, name := range removals {
		if _, updated := change.Updates[name]; updated {
			return result, fault.Unprocessable.New("Cannot remove and update the same key: %s", name)
		}
	}
	err := b.driver.EditNamespace(ctx, namespace, func(properties map[string]string) {
		result = backends.PropertyResult{Updated: []string{}, Removed: []string{}, Missing: []string{}} // never null in JSON
		result.Updated = append(result.Updated, slices.Sorted(maps.Keys(change.Updates))...)
		for _, name := range removals {
			if _, present := properties[name]; present {
				result.Removed = append(result.Removed, name)
			} else {
				result.Missing = append(result.Missing, name)
			}
			delete(properties, name)
		}
		maps.Copy(properties, change.Updates)
	})
	return result, err
}

func (b *bridge) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return b.driver.DropNamespace(ctx, namespace)
}

func (b *bridge) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return b.driver.List(ctx, kind, namespace, page)
}

func (b *bridge) Exists(ctx context.Context, kind model.Kind, id model.Ident) error {
	_, err := b.readPointer(ctx, kind, id)
	return err
}

func (b *bridge) Occupied(ctx context.Context, id model.Ident) (bool, error) {
	holder, err := b.driver.Read(ctx, id)
	return holder.Kind != "", err
}

// ReportMetrics accepts and drops a report: a pointer has nowhere to keep it.
func (b *bridge) ReportMetrics(ctx context.Context, id model.Ident, _ []byte) error {
	return b.Exists(ctx, model.KindTable, id)
}

// NewLocation returns a location that no table has had, unless the driver is PathBased.
func (b *bridge) NewLocation(ctx context.Context, id model.Ident) (string, error) {
	if pathBased, ok := b.driver.(PathBased); ok {
		return pathBased.TableLocation(ctx, id)
	}
	properties, err := b.driver.LoadNamespace(ctx, id.Namespace)
	if err != nil {
		return "", err
	}
	return backends.FreshLocation(properties["location"], id.Name), nil
}

// readPointer reads the pointer of a table or view that must exist.
func (b *bridge) readPointer(ctx context.Context, kind model.Kind, id model.Ident) (Pointer, error) {
	pointer, err := b.driver.Read(ctx, id)
	if err == nil && pointer.Kind != kind {
		err = model.Missing(kind, id)
	}
	return pointer, err
}
