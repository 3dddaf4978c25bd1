// Package registry opens the backend, storage and credential provider that a catalog's settings describe. It is the
// only place that knows every kind of backend.
package registry

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/guard"
	"icebroker/backends/hadoop"
	"icebroker/backends/hive"
	"icebroker/backends/native"
	"icebroker/backends/rest"
	"icebroker/backends/static"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/vending"
)

// Catalog is one revision of a catalog, ready for use.
type Catalog struct {
	Backend backends.Backend
	Files   storage.Files
	Vendor  *vending.Vendor
	// Generic is nil for a backend without generic tables, and Mirror for one that takes no notifications.
	Generic backends.GenericTables
	Mirror  backends.Mirror

	realm      string
	settings   *model.Catalog
	superseded bool
}

// Observer is told of every call to an upstream.
type Observer func(realm, catalog, operation string, took time.Duration, err error)

// Registry keeps open catalogs, and so their connections, between requests.
type Registry struct {
	store   store.Store
	cache   *cache.Cache
	observe Observer
	// open maps a catalog's revision to its *Catalog.
	open sync.Map
}

// New returns an empty Registry.
func New(s store.Store, c *cache.Cache, observe Observer) *Registry {
	return &Registry{store: s, cache: c, observe: observe}
}

// Type names the kind of a catalog's backend, for people to read.
func Type(catalog *model.Catalog) string {
	switch {
	case catalog.Connection != nil:
		return catalog.Connection.Type
	case len(catalog.Mounts) > 0:
		return "mounts"
	}
	return "native"
}

// Open returns the catalog that a permit is for. It does not wait for any upstream.
func (r *Registry) Open(permit policy.Permit) (*Catalog, error) {
	config := permit.Catalog()
	if config == nil {
		return nil, fault.Forbidden.New("The operation is not authorized on any catalog")
	}
	if catalog, found := r.open.Load(config.Revision); found {
		return catalog.(*Catalog), nil
	}
	catalog, err := r.Build(permit, config)
	if err != nil {
		return nil, err
	}
	if first, raced := r.open.LoadOrStore(config.Revision, catalog); raced {
		catalog.Close()
		return first.(*Catalog), nil
	}
	return catalog, nil
}

// Build opens settings that need not be stored, for the holder of a permit to try. The caller must close the result.
func (r *Registry) Build(permit policy.Permit, config *model.Catalog) (*Catalog, error) {
	catalog := &Catalog{Files: storage.Open(&config.CatalogSettings), Vendor: vending.New(config), realm: permit.Realm(), settings: config}
	if err := r.connect(catalog); err != nil {
		return nil, fault.Unavailable.Wrap(err, "The connection of catalog %s cannot be set up: %s", config.Name, fault.From(err).Message)
	}
	if config.Connection != nil {
		guarded := guard.New(catalog.Backend, config)
		guarded.Observer = func(operation string, took time.Duration, err error) {
			r.observe(catalog.realm, config.Name, operation, took, err)
		}
		if catalog.Backend = guarded; catalog.Generic != nil {
			catalog.Generic = guarded.Generic(catalog.Generic)
		}
	}
	return catalog, nil
}

func (r *Registry) connect(catalog *Catalog) (err error) {
	config, files := catalog.settings, catalog.Files
	var driver bridge.Driver
	switch kind := Type(config); kind {
	case "native":
		driver = native.New(config, r.store)
	case settings.ConnectionREST:
		catalog.Backend, err = rest.New(config)
	case settings.ConnectionStatic:
		mirror := static.New(config, r.store, files, r.cache)
		if catalog.Backend = mirror; !config.Connection.ReadOnly {
			catalog.Mirror = mirror
		}
	case settings.ConnectionHive:
		driver, err = hive.New(config)
	case settings.ConnectionHadoop:
		driver, err = hadoop.New(config, files)
	default:
		err = fmt.Errorf("no backend of type %s", kind)
	}
	if err == nil && driver != nil {
		catalog.Backend = bridge.New(driver, config, files, r.cache)
		catalog.Generic, _ = driver.(backends.GenericTables)
	}
	return err
}

// Close releases the catalog's connections.
func (c *Catalog) Close() {
	if err := c.Backend.Close(); err != nil {
		slog.Warn("a backend did not close cleanly", "catalog", c.settings.Name, "error", err)
	}
}

// Sweep closes the catalogs that were not current at the last sweep either, which gave their requests time to end.
// Only one goroutine may sweep.
func (r *Registry) Sweep(current func(realm string, config *model.Catalog) bool) {
	for revision, value := range r.open.Range {
		catalog := value.(*Catalog)
		stale := !current(catalog.realm, catalog.settings)
		if stale && catalog.superseded {
			r.open.Delete(revision)
			catalog.Close()
		}
		catalog.superseded = stale
	}
}

// Close closes every catalog.
func (r *Registry) Close() {
	for revision, value := range r.open.Range {
		r.open.Delete(revision)
		value.(*Catalog).Close()
	}
}
