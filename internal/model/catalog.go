package model

import (
	"strings"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// ChangeDeadline is how long after it was sent a change can still land in a catalog's backend.
const ChangeDeadline = 10 * time.Minute

// Catalog is one warehouse that engines can name.
type Catalog struct {
	Entity
	CatalogSettings
}

// CatalogSettings decide where a catalog's operations go. With neither a connection nor mounts, it is native.
type CatalogSettings struct {
	Connection *settings.Connection `json:"connection,omitempty"`
	Storage    *settings.Storage    `json:"storage,omitempty"`
	// MoreStorage holds further buckets or clouds, each with its own credentials.
	MoreStorage []settings.Storage `json:"more-storage,omitempty"`
	Namespaces  []NamespaceStorage `json:"namespaces,omitempty"`
	Mounts      map[string]Mount   `json:"mounts,omitempty"`
	// ScanPlanning says where clients that do not choose plan their scans. The default is PlanOnClient.
	ScanPlanning string `json:"scan-planning,omitempty"`
	// PlainTables, if set, serves the upstream's Parquet tables as read-only Iceberg tables.
	PlainTables *PlainTables `json:"plain-tables,omitempty"`
	// KeepDropped is nil for the default. See Retention.
	KeepDropped *settings.Duration `json:"keep-dropped,omitempty"`
	Protected   []Protection       `json:"protected,omitempty"`
}

// PlainTables says how tables that are not Iceberg's are served as if they were.
type PlainTables struct {
	// MetadataLocation is the directory for the metadata that the broker derives.
	MetadataLocation string `json:"metadata-location"`
	// MaxAge is how long a replica may answer from an earlier look at a table.
	MaxAge settings.Duration `json:"max-age,omitzero"`
}

// The values of ScanPlanning.
const (
	PlanOnClient = "client"
	PlanOnServer = "server"
)

// NamespaceStorage confines a namespace and those beneath it, either to Locations within the catalog's, or to a
// Storage of its own.
type NamespaceStorage struct {
	Namespace Namespace         `json:"namespace"`
	Locations []string          `json:"locations,omitempty"`
	Storage   *settings.Storage `json:"storage,omitempty"`
}

// Mount shows another catalog, or one of its namespaces, as a top-level namespace.
type Mount struct {
	Catalog   string    `json:"catalog"`
	Namespace Namespace `json:"namespace,omitempty"`
}

// Fold returns a namespace as the catalog's backend would store it. A metastore folds names to lower case.
func (c *CatalogSettings) Fold(namespace Namespace) Namespace {
	if !c.Connection.FoldsNames() {
		return namespace
	}
	return NamespaceFromKey(strings.ToLower(namespace.Key()))
}

// FoldName is Fold for the name of a table or view.
func (c *CatalogSettings) FoldName(name string) string {
	if !c.Connection.FoldsNames() {
		return name
	}
	return strings.ToLower(name)
}

// Storages lists every group of storage settings in the catalog.
func (c *CatalogSettings) Storages() []*settings.Storage {
	all := c.commonStorages()
	for _, confined := range c.Namespaces {
		if confined.Storage != nil {
			all = append(all, confined.Storage)
		}
	}
	return all
}

func (c *CatalogSettings) commonStorages() []*settings.Storage {
	var all []*settings.Storage
	if c.Storage != nil {
		all = append(all, c.Storage)
	}
	for i := range c.MoreStorage {
		all = append(all, &c.MoreStorage[i])
	}
	return all
}

// AllowedLocations lists where the tables of a namespace may keep files. The first is the base of default locations.
func (c *CatalogSettings) AllowedLocations(namespace Namespace) []string {
	allowed, _ := c.allowedLocations(namespace)
	return allowed
}

// DefaultLocation is the location of a namespace that sets none, or "" in a catalog without storage.
func (c *CatalogSettings) DefaultLocation(namespace Namespace) string {
	allowed, depth := c.allowedLocations(namespace)
	if len(allowed) == 0 {
		return ""
	}
	return location.Join(allowed[0], namespace[depth:]...)
}

// allowedLocations uses the nearest enclosing entry of Namespaces, and also returns its depth, or 0 if there is none.
func (c *CatalogSettings) allowedLocations(namespace Namespace) (allowed []string, depth int) {
	for _, confined := range c.Namespaces {
		if len(confined.Namespace) > depth && c.Fold(confined.Namespace).Contains(namespace) {
			allowed, depth = confined.Locations, len(confined.Namespace)
			if confined.Storage != nil {
				allowed = confined.Storage.Locations()
			}
		}
	}
	if depth == 0 {
		for _, storage := range c.commonStorages() {
			allowed = append(allowed, storage.Locations()...)
		}
	}
	return allowed, depth
}
