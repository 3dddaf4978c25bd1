//go:build integration

package hive

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/backends/bridge"
	"icebroker/cache"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var lacks = []backendtest.Feature{backendtest.NestedNamespaces, backendtest.AwkwardNames, backendtest.Transactions}

// patient allows for a JVM on a loaded machine.
const patient = settings.Duration(2 * time.Minute)

// onEachVersion runs a test on the three metastores.
func onEachVersion(t *testing.T, test func(t *testing.T, version int, server *testenv.Metastore)) {
	t.Run("2.3", func(t *testing.T) { test(t, 2, testenv.SharedMetastore(t)) })
	t.Run("3.1", func(t *testing.T) { test(t, 3, testenv.SharedMetastore3(t)) })
	t.Run("4.0", func(t *testing.T) { test(t, 4, &testenv.SharedMetastore4(t).Metastore) })
}

// broker is a backend with its driver, which also serves a test as a direct client of the metastore.
type broker struct {
	backends.Backend
	*require.Assertions
	t         testing.TB
	driver    *driver
	warehouse string
	namespace model.Namespace
}

func connect(t testing.TB, connection settings.Connection, warehouse string) *broker {
	t.Helper()
	connection.Type = settings.ConnectionHive
	if connection.Timeout == 0 {
		connection.Timeout = patient
	}
	require.Empty(t, connection.Check())
	catalog := &model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &connection, Storage: &settings.Storage{Warehouse: warehouse}}}
	made, err := New(catalog)
	require.NoError(t, err)
	files, err := cache.New(cache.Options{})
	require.NoError(t, err)
	b := &broker{Assertions: require.New(t), t: t, driver: made.(*driver), warehouse: warehouse}
	b.Backend = bridge.New(made, catalog, storage.Open(&catalog.CatalogSettings), files)
	t.Cleanup(func() {
		b.NoError(b.Close())
		b.driver.stopBackground()
	})
	return b
}

// open connects to a metastore and makes a namespace.
func open(t *testing.T, connection settings.Connection) *broker {
	t.Helper()
	b := connect(t, connection, "file://"+t.TempDir())
	b.namespace = model.Namespace{"n" + strings.ToLower(rand.Text()[:10])}
	_, err := b.CreateNamespace(t.Context(), b.namespace, nil)
	b.NoError(err)
	return b
}

// another is a second broker in the same namespace.
func (b *broker) another(connection settings.Connection) *broker {
	other := connect(b.t, connection, b.warehouse)
	other.namespace = b.namespace
	return other
}

// in returns the broker for use in a subtest.
func (b *broker) in(t *testing.T) *broker {
	inner := *b
	inner.t, inner.Assertions = t, require.New(t)
	return &inner
}

func (b *broker) id(name string) model.Ident { return model.Ident{Namespace: b.namespace, Name: name} }

// schemaOf takes "id name type" for each column.
func schemaOf(columns ...string) string {
	fields := make([]string, len(columns))
	for i, column := range columns {
		parts := strings.SplitN(column, " ", 3)
		if !strings.HasPrefix(parts[2], "{") {
			parts[2] = `"` + parts[2] + `"`
		}
		fields[i] = fmt.Sprintf(`{"id":%s,"name":%q,"required":false,"type":%s}`, parts[0], parts[1], parts[2])
	}
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func (b *broker) create(name string, columns ...string) model.Ident {
	b.t.Helper()
	if len(columns) == 0 {
		columns = []string{"1 id long"}
	}
	body := fmt.Sprintf(`{"name":%q,"schema":%s}`, name, schemaOf(columns...))
	_, err := b.Create(b.t.Context(), model.KindTable, b.id(name), backends.CreateRequest{Body: []byte(body)})
	b.NoError(err)
	return b.id(name)
}

func (b *broker) createView(name string) model.Ident {
	b.t.Helper()
	body := fmt.Sprintf(`{"name":%q,"schema":%s,"view-version":{"version-id":1,"timestamp-ms":1,"schema-id":0,"summary":{},
		"default-namespace":[],"representations":[{"type":"sql","dialect":"spark","sql":"select 1"},{"type":"sql","dialect":"hive","sql":"select 2"}]}}`,
		name, schemaOf("1 id long"))
	_, err := b.Create(b.t.Context(), model.KindView, b.id(name), backends.CreateRequest{Body: []byte(body)})
	b.NoError(err)
	return b.id(name)
}

func commitOf(updates string) *metadata.Commit {
	commit, err := metadata.ParseCommit([]byte(`{"requirements":[],"updates":[` + updates + `]}`))
	if err != nil {
		panic(err)
	}
	return commit
}

func (b *broker) update(id model.Ident, updates string) error {
	_, err := b.Commit(b.t.Context(), model.KindTable, id, commitOf(updates))
	return err
}

func setProperty(key, value string) string {
	return fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, key, value)
}

func (b *broker) property(id model.Ident, key string) string {
	b.t.Helper()
	object, err := b.Load(b.t.Context(), model.KindTable, id, backends.LoadOptions{})
	b.NoError(err)
	summary, err := object.Summary()
	b.NoError(err)
	return summary.Properties[key]
}

// stored returns the metastore's own object.
func (b *broker) stored(id model.Ident) *tableEntry {
	b.t.Helper()
	found, err := b.driver.read(b.t.Context(), id)
	b.NoError(err)
	b.NotNil(found)
	return found
}

// put creates a table as another client of the metastore would.
func (b *broker) put(name string, edit func(*hms.Table)) model.Ident {
	b.t.Helper()
	table := b.driver.newTable(b.id(name))
	table.TableType, table.Sd.Location = "EXTERNAL_TABLE", b.warehouse+"/"+name
	table.Parameters["EXTERNAL"], table.Sd.Cols = "TRUE", []*hms.FieldSchema{{Name: "id", Type: "bigint"}}
	edit(table)
	b.NoError(b.driver.stub().CreateTable(b.t.Context(), table))
	return b.id(name)
}

func (b *broker) locks() []*hms.ShowLocksResponseElement {
	b.t.Helper()
	response, err := b.driver.stub().ShowLocks(b.t.Context(), &hms.ShowLocksRequest{Dbname: &b.namespace[0]})
	b.NoError(err)
	return response.Locks
}

func (b *broker) awaitLocks(count int) {
	b.t.Helper()
	b.Eventually(func() bool { return len(b.locks()) == count }, time.Duration(patient), 20*time.Millisecond, "waiting for %d locks", count)
}

func TestIntegrationConformance(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		backendtest.Run(t, open(t, settings.Connection{URI: server.URI}).Backend, lacks...)
	})
}
