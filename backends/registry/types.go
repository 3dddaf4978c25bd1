package registry

import (
	"context"
	"slices"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/glue"
	"icebroker/backends/hadoop"
	"icebroker/backends/hive"
	"icebroker/backends/jdbc"
	"icebroker/backends/native"
	"icebroker/backends/plain"
	"icebroker/backends/rest"
	"icebroker/backends/static"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
)

// The types of catalog that have no connection.
const (
	typeNative = "native"
	typeMounts = "mounts"
)

// BackendType is all that the rest of the broker knows of one type of catalog.
type BackendType struct {
	// Name is the connection's type, or native, or mounts.
	Name string
	// Label and Summary describe the type to people.
	Label, Summary string
	// Federated says that a catalog of this type has a connection.
	Federated bool
	// ReadOnly refuses every mutation, whatever the connection says.
	ReadOnly bool
	// SignInAdvice says what to correct when a check cannot sign in. It is empty if there is no upstream to sign in to.
	SignInAdvice string
	// UsesEnvironmentProxy says that a connection without a proxy of its own follows HTTPS_PROXY and HTTP_PROXY.
	UsesEnvironmentProxy bool
	// PolarisName is the connectionType in Polaris's management API, if Polaris has the type.
	PolarisName string

	// mayIgnoreCase says that only the upstream can tell whether two spellings name one object.
	mayIgnoreCase bool
	// open sets the backend of a catalog whose storage is open. A catalog of mounts has none.
	open func(*Registry, *Catalog) error
	// explore is set for a type that `icebroker init` can look at.
	explore func(*model.Catalog, backends.Gate) (Explorer, error)
	// tableScope is set for a type that keeps its tables in the broker's store. That scope is empty if the catalog is.
	tableScope func(*model.Catalog) string
	// removal is set along with tableScope.
	removal func(context.Context, *model.Catalog, store.Store) (store.Batch, error)
}

// Types lists every type of catalog, in the order in which the console offers them. A new backend adds a row here, and
// its settings with their rules to internal/settings.
var Types = []BackendType{
	{
		Name: settings.ConnectionHive, Label: "Hive Metastore", Summary: "Iceberg tables in a metastore that you run",
		Federated: true, PolarisName: "HIVE",
		SignInAdvice: "Make the connection's auth, tls and transport agree with the metastore's hive-site.xml.",
		open:         bridged(func(_ *Registry, c *Catalog) (bridge.Driver, error) { return hive.New(c.definition) }),
		explore:      explorePointers(hive.New),
	},
	{
		Name: settings.ConnectionREST, Label: "Iceberg REST", Summary: "Polaris, S3 Tables, Unity, Lakekeeper and others",
		Federated: true, PolarisName: "ICEBERG_REST", UsesEnvironmentProxy: true, mayIgnoreCase: true,
		SignInAdvice: "Correct the connection's auth and tls; or its uri, remote-catalog and prefix, if the upstream does not know the route.",
		open:         openREST,
		explore:      exploreREST,
	},
	{
		Name: settings.ConnectionGlue, Label: "AWS Glue", Summary: "Iceberg tables in the Glue Data Catalog",
		Federated: true, UsesEnvironmentProxy: true,
		SignInAdvice: "Correct the connection's auth and remote-catalog, and allow its identity glue:GetDatabases in IAM and Lake Formation.",
		open:         bridged(func(r *Registry, c *Catalog) (bridge.Driver, error) { return glue.New(c.definition, r.turns) }),
		explore:      explorePointers(glue.NewReader),
	},
	{
		Name: settings.ConnectionJDBC, Label: "JDBC", Summary: "Iceberg's catalog tables in PostgreSQL, MySQL or MariaDB",
		Federated:    true,
		SignInAdvice: "Correct the connection's auth, tls and database, and let its user read iceberg_tables and iceberg_namespace_properties.",
		open:         bridged(func(_ *Registry, c *Catalog) (bridge.Driver, error) { return jdbc.New(c.definition) }),
		explore:      explorePointers(jdbc.New),
	},
	{
		Name: typeNative, Label: "Native", Summary: "A new catalog in the broker's own store",
		open:       bridged(func(r *Registry, c *Catalog) (bridge.Driver, error) { return native.New(c.definition, r.store), nil }),
		tableScope: native.TopScope,
		removal:    native.Removal,
	},
	{
		Name: settings.ConnectionHadoop, Label: "Hadoop", Summary: "Tables found by their folders",
		Federated: true, PolarisName: "HADOOP",
		open: bridged(func(_ *Registry, c *Catalog) (bridge.Driver, error) { return hadoop.New(c.definition, c.Files) }),
	},
	{
		Name: settings.ConnectionStatic, Label: "Static", Summary: "Tables that another system announces",
		Federated: true, ReadOnly: true,
		open: openStatic,
	},
	{Name: typeMounts, Label: "Mounts", Summary: "One tree over several catalogs"},
}

// Type names the type of a catalog.
func Type(catalog *model.Catalog) string {
	switch {
	case catalog.Connection != nil:
		return catalog.Connection.Type
	case len(catalog.Mounts) > 0:
		return typeMounts
	}
	return typeNative
}

// TypeOf returns a catalog's row of Types. For an unknown type, the result has only a name.
func TypeOf(catalog *model.Catalog) BackendType {
	name, federated := Type(catalog), catalog.Connection != nil
	if i := slices.IndexFunc(Types, func(t BackendType) bool { return t.Name == name && t.Federated == federated }); i >= 0 {
		return Types[i]
	}
	return BackendType{Name: name}
}

// StoresTables reports whether the broker's own store holds the tables, so that forgetting the catalog would lose them.
func (t BackendType) StoresTables() bool { return t.tableScope != nil }

// OccupiedScopes lists the scopes of the store that must be empty before a catalog can be forgotten.
func OccupiedScopes(catalog *model.Catalog) []string {
	if t := TypeOf(catalog); t.StoresTables() {
		return []string{t.tableScope(catalog)}
	}
	return nil
}

// Removal returns the batch that empties a catalog whose type StoresTables, or an error that names a table or view in it.
func (r *Registry) Removal(ctx context.Context, catalog *model.Catalog) (store.Batch, error) {
	return TypeOf(catalog).removal(ctx, catalog, r.store)
}

// bridged opens a type whose driver only keeps pointers to metadata files, which the bridge reads and writes.
func bridged(newDriver func(*Registry, *Catalog) (bridge.Driver, error)) func(*Registry, *Catalog) error {
	return func(r *Registry, c *Catalog) error {
		driver, err := newDriver(r, c)
		if err != nil {
			return err
		}
		c.Backend = bridge.New(driver, c.definition, c.Files, r.cache)
		c.Generic, _ = driver.(backends.GenericTables)
		c.Diagnoser, _ = driver.(backends.Diagnoser)
		c.plainSource, _ = driver.(plain.Source)
		return nil
	}
}

func openREST(_ *Registry, c *Catalog) (err error) {
	c.Backend, err = rest.New(c.definition)
	return err
}

func openStatic(r *Registry, c *Catalog) error {
	mirror := static.New(c.definition, r.store, c.Files, r.cache)
	if c.Backend = mirror; !c.definition.Connection.ReadOnly {
		c.Mirror = mirror
	}
	return nil
}
