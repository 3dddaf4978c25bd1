//go:build integration

package jdbc

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/cache"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lake is a database, its warehouse, and one broker in front of them.
type lake struct {
	backends.Backend
	*require.Assertions
	t         *testing.T
	database  testenv.JDBCDatabase
	warehouse string
	driver    *driver
}

// onEachServer gives a test a database without tables.
func onEachServer(t *testing.T, test func(*testing.T, *lake)) {
	for name, create := range map[string]func(testenv.T) testenv.JDBCDatabase{"PostgreSQL": testenv.NewPostgresDatabase, "MariaDB": testenv.NewMariaDatabase} {
		t.Run(name, func(t *testing.T) {
			l := &lake{Assertions: require.New(t), t: t, database: create(t), warehouse: "file://" + t.TempDir()}
			test(t, l.replica(l.connection()))
		})
	}
}

func (l *lake) connection() settings.Connection {
	return settings.Connection{
		Type: settings.ConnectionJDBC, URI: l.database.URI(), RemoteCatalog: "test", Timeout: settings.Duration(2 * time.Minute),
		Auth: &settings.Auth{Type: settings.AuthPlain, HiveAuth: settings.HiveAuth{User: l.database.User}},
	}
}

// replica is another broker, with a cache of its own.
func (l *lake) replica(connection settings.Connection) *lake {
	l.Empty(connection.Check())
	catalog := &model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &connection, Storage: &settings.Storage{Warehouse: l.warehouse}}}
	made, err := New(catalog)
	l.NoError(err)
	files, err := cache.New(cache.Options{})
	l.NoError(err)
	other := *l
	other.driver, other.Backend = made.(*driver), bridge.New(made, catalog, storage.Open(&catalog.CatalogSettings), files)
	l.t.Cleanup(func() { l.NoError(other.Close()) })
	return &other
}

func (l *lake) java(version, call, name string) []string {
	l.t.Helper()
	rows, err := l.database.Java(version, l.warehouse).Call(l.t, call, name)
	l.NoError(err)
	return rows
}

var sharedPython = testenv.Shared(func(t testenv.T) *testenv.Dialog {
	command := testenv.Python(t, "python/pyiceberg_calls.py")
	command.Env = append(command.Env, "PYTHONPATH="+testenv.Installed(t, "jdbc", "python"))
	return command.Dialog(t)
})

func (l *lake) python(call ...any) ([]string, error) {
	dialect := map[string]string{"postgresql": "postgresql+pg8000", "mariadb": "mysql+pymysql"}[l.database.Scheme]
	uri := fmt.Sprintf("%s://%s@%s/%s", dialect, l.database.User, l.database.Addr, l.database.Name)
	request, err := json.Marshal(append([]any{map[string]string{"type": "sql", "uri": uri, "warehouse": l.warehouse}}, call...))
	l.NoError(err)
	return sharedPython(l.t).Ask(string(request))
}

func (l *lake) sql(statement string) {
	l.t.Helper()
	_, err := l.driver.db.pool.ExecContext(l.t.Context(), statement)
	l.NoError(err)
}

func ident(levels ...string) model.Ident {
	return model.Ident{Namespace: levels[:len(levels)-1], Name: levels[len(levels)-1]}
}

func (l *lake) create(kind model.Kind, id model.Ident) (*backends.Object, error) {
	return l.Create(l.t.Context(), kind, id, backends.CreateRequest{Body: []byte(`{"name":"x",
		"schema":{"type":"struct","fields":[{"id":1,"name":"id","required":false,"type":"long"}]},
		"view-version":{"version-id":1,"timestamp-ms":1,"schema-id":0,"summary":{},"default-namespace":["db"],
			"representations":[{"type":"sql","dialect":"spark","sql":"select 1"}]}}`)})
}

func (l *lake) load(id model.Ident) *backends.Object {
	l.t.Helper()
	object, err := l.Load(l.t.Context(), model.KindTable, id, backends.LoadOptions{})
	l.NoError(err)
	return object
}

func (l *lake) names(listing backends.Listing, err error) []string {
	l.t.Helper()
	l.NoError(err)
	return listing.Names
}

func (l *lake) setColour(colour string) *metadata.Commit {
	commit, err := metadata.ParseCommit(fmt.Appendf(nil, `{"requirements":[],"updates":[{"action":"set-properties","updates":{"colour":%q}}]}`, colour))
	l.NoError(err)
	return commit
}
