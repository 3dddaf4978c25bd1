package suite

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"icebroker/backends/bridge"
	"icebroker/backends/glue"
	"icebroker/backends/jdbc"
	"icebroker/cmd/icebench/measure"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"

	"github.com/go-json-experiment/json"
)

// jdbcSchema has the columns and keys of Iceberg's JdbcCatalog.
const jdbcSchema = `
CREATE TABLE iceberg_tables (catalog_name text, table_namespace text, table_name text, metadata_location text,
	previous_metadata_location text, iceberg_type text, PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE iceberg_namespace_properties (catalog_name text, namespace text, property_key text, property_value text,
	PRIMARY KEY (catalog_name, namespace, property_key))`

func (b *bench) jdbc() {
	ctx, upstream := context.Background(), testenv.StartPostgres(b)
	admin, err := pgx.Connect(ctx, upstream.URL)
	b.must(err)
	_, err = admin.Exec(ctx, jdbcSchema)
	b.must(err)
	b.must(admin.Close(ctx))
	b.pointerLoads("JDBC", jdbc.New, upstream.Addr, "FROM iceberg_tables", func(addr string) settings.Connection {
		return settings.Connection{
			Type: settings.ConnectionJDBC, URI: "postgres://" + addr + "/postgres?sslmode=disable", RemoteCatalog: "bench",
			Auth: &settings.Auth{Type: settings.AuthPlain, HiveAuth: settings.HiveAuth{User: "postgres"}},
		}
	})
}

func (b *bench) glue() {
	b.pointerLoads("Glue", glue.NewReader, testenv.StartGlue(b).Addr, `AWSGlue\.GetTable\b`, func(addr string) settings.Connection {
		return settings.Connection{Type: settings.ConnectionGlue, URI: "http://" + addr, Auth: &settings.Auth{
			Type: settings.AuthSigV4, RESTAuth: settings.RESTAuth{SigningRegion: testenv.GlueRegion, AccessKeyID: "key", SecretAccessKey: "secret"},
		}}
	})
}

// pointerLoads compares loads through a broker with a client that reads the pointer itself, in one call.
func (b *bench) pointerLoads(
	label string, newDriver func(*model.Catalog) (bridge.Driver, error), addr, readPattern string, connectionTo func(addr string) settings.Connection,
) {
	s3, name, connection := b.minio().S3, strings.ToLower(label), connectionTo(addr)
	proxy, calls := b.counted(addr, readPattern)
	config := "catalogs:\n"
	for catalog, addr := range map[string]string{name: addr, "counted": proxy} {
		text, err := json.Marshal(connectionTo(addr), json.OmitZeroStructFields(true))
		b.must(err)
		config += fmt.Sprintf("  %s: {connection: %s, storage: %s}\n", catalog, text, storageOn(s3, name, "none"))
	}
	server := b.startBroker(config)
	through := server.catalog(name)
	paths := b.newTables(through, hotTables, small)
	driver, err := newDriver(&model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &connection}})
	b.must(err)
	b.Cleanup(func() { _ = driver.Close() })
	direct := directClient(s3, name, paths, func(ctx context.Context, namespace, table string) (string, error) {
		pointer, err := driver.Read(ctx, model.Ident{Namespace: model.Namespace{namespace}, Name: table})
		return pointer.MetadataLocation, err
	})

	all := b.compare(1, b.reader(through, paths...), direct)
	b.report(measure.Faster("Load from "+label+", one client", all[0], all[1], measure.AtLeast(1)))
	b.hotLoads("Load from "+label, b.reader(through, paths...), direct, b.reader(server.catalog("counted"), paths...), calls)
}
