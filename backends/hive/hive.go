// Package hive keeps table pointers in a Hive Metastore, the way Iceberg's own HiveCatalog does, so that engines can go
// on using the metastore directly.
//
// New returns a bridge.Driver, which also shows the metastore's other tables as generic tables. A pointer moves inside
// an exclusiveChange, which holds the metastore's lock on the table or relies on a conditional alter.
//
// It may import backends, backends/bridge, backends/polling, backends/hivetable, backends/hive/metastore and internal.
package hive

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// unlockGracePeriod is how long a closed driver goes on trying to release its locks. It is longer than a metastore's
// own lock timeout.
const unlockGracePeriod = 10 * time.Minute

type driver struct {
	catalog      *model.Catalog
	settings     *metastore.Settings
	client       *metastore.Client
	lockTimeout  time.Duration
	probeResults probeResults

	// catalogFound is set once the metastore has shown that it has the named catalog.
	catalogFound atomic.Bool
	// cannotCompare is set once the metastore has failed at checking an expected value. The driver then relies on locks
	// alone.
	cannotCompare atomic.Bool
	// refusedCopies maps the key of a table to the time at which the metastore refused its copy in full detail.
	refusedCopies sync.Map
	// namespaceEditTurn admits one change to a database's properties at a time.
	namespaceEditTurn chan struct{}

	background     context.Context
	stopBackground context.CancelFunc
}

// New returns the driver of a catalog with a Hive connection. It does not use the network. The driver also
// implements backends.GenericTables.
func New(catalog *model.Catalog) (bridge.Driver, error) {
	settings, err := metastore.Resolve(catalog.Connection)
	if err != nil {
		return nil, fault.BadRequest.New("%v", err)
	}
	client, err := metastore.New(settings)
	if err != nil {
		return nil, fault.BadRequest.New("%v", err)
	}
	d := &driver{
		catalog: catalog, settings: settings, client: client, namespaceEditTurn: make(chan struct{}, 1),
		lockTimeout: catalog.Connection.LockTimeout.Or(settings.Timeout / 2),
	}
	d.background, d.stopBackground = context.WithCancel(context.Background())
	return d, nil
}

func (*driver) Capabilities(context.Context) (backends.Capabilities, error) {
	return backends.Capabilities{Endpoints: backends.AllEndpoints}, nil
}

func (d *driver) Close() error {
	d.client.Close()
	time.AfterFunc(unlockGracePeriod, d.stopBackground)
	return nil
}

// stub returns the metastore's methods.
func (d *driver) stub() *hms.ThriftHiveMetastoreClient { return metastore.Invoker(d.invoke).Stub() }

// invoke calls the metastore, after checking once that it has the connection's named catalog. Hive 2 would ignore the
// name and answer for the default catalog.
func (d *driver) invoke(ctx context.Context, method string, args metastore.Struct) (metastore.Struct, error) {
	if name := d.settings.Catalog; name != "" && !d.catalogFound.Load() {
		_, err := metastore.Invoker(d.client.Invoke).Stub().GetCatalog(ctx, &hms.GetCatalogRequest{Name: name})
		switch {
		case metastore.IsUnknownMethod(err):
			return nil, fault.Unavailable.New("The connection's remote-catalog needs a metastore of Hive 3 or later")
		case is[*hms.NoSuchObjectException](err):
			return nil, fault.Unavailable.New("The metastore has no catalog %q, which the connection's remote-catalog names", name)
		case err != nil:
			return nil, unavailable(err)
		}
		d.catalogFound.Store(true)
	}
	return d.client.Invoke(ctx, method, args)
}

// catalogName is for the requests that have a field for it.
func (d *driver) catalogName() *string {
	if d.settings.Catalog == "" {
		return nil
	}
	return &d.settings.Catalog
}

// qualified is for the methods that take the catalog inside a database's name.
func (d *driver) qualified(database string) string {
	if d.settings.Catalog == "" {
		return database
	}
	return "@" + d.settings.Catalog + "#" + database
}

// safeName reports whether a name can be sent to a metastore, which trims spaces and pastes the names of locks into
// SQL.
func safeName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && !strings.ContainsAny(name, `'\`)
}

// isDatabase reports whether a namespace could exist. With @, # and ! a name would select another catalog.
func isDatabase(namespace model.Namespace) bool {
	return len(namespace) == 1 && safeName(namespace[0]) && !strings.ContainsAny(namespace[0], "@#!")
}

// checkNewName refuses a name that would otherwise fail in the metastore's database, with an unknown outcome.
func checkNewName(name string, safe bool) error {
	const longest = 128
	if !safe || len(name) > longest {
		return fault.BadRequest.New("Invalid name %q: in a Hive Metastore, use at most %d letters, digits and underscores", name, longest)
	}
	return nil
}
