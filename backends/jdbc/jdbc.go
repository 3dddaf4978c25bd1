// Package jdbc keeps table pointers in the two tables of Iceberg's JdbcCatalog and PyIceberg's SqlCatalog, in
// PostgreSQL, MySQL or MariaDB, so that engines can go on using the database directly.
//
// New returns a bridge.Transactional. Every change is one transaction, in which a pointer moves only if it still names
// the file that was read. The driver never creates or alters a table of the database.
//
// It may import backends, backends/bridge, backends/polling and internal.
package jdbc

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

type driver struct {
	catalog *model.Catalog
	db      *database
	// name is the catalog's value in the column catalog_name.
	name string
	// hasViews is nil until a query has shown the schema. Each query of pointers sets it, because an engine may upgrade
	// the schema at any time.
	hasViews atomic.Pointer[bool]
}

// New returns the driver of a catalog with a JDBC connection. It does not use the network.
func New(catalog *model.Catalog) (bridge.Driver, error) {
	db, err := openDatabase(catalog.Connection)
	if err != nil {
		return nil, fault.BadRequest.New("%v", err)
	}
	return &driver{catalog: catalog, db: db, name: catalog.Connection.RemoteCatalog}, nil
}

func (d *driver) Capabilities(ctx context.Context) (backends.Capabilities, error) {
	views, err := d.schemaHasViews(ctx)
	if views {
		return backends.Capabilities{Endpoints: backends.AllEndpoints}, nil
	}
	return backends.Capabilities{Endpoints: backends.AllEndpoints.Without(backends.EndpointsOf(model.KindView).All()...)}, err
}

func (d *driver) schemaHasViews(ctx context.Context) (bool, error) {
	if d.hasViews.Load() == nil {
		if _, err := d.selectPointers(ctx, "1 = 0"); err != nil {
			return false, err
		}
	}
	return *d.hasViews.Load(), nil
}

func (*driver) SwapsAtomically() {}
func (d *driver) Close() error   { return d.db.pool.Close() }

// isStorable reports whether a namespace could exist. Its levels are stored joined by dots, so a level with a dot
// would be a second name for a nested namespace, with other grants.
func isStorable(namespace model.Namespace) bool {
	return len(namespace) > 0 && !slices.ContainsFunc(namespace, func(level string) bool { return strings.Contains(level, ".") })
}
