package hive

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// scripted is a metastore that gives each method a fixed result, and knows no other method.
type scripted struct {
	results map[string]thrift.TStruct
	calls   sync.Map
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, protocol := r.Context(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransport(r.Body, w), nil)
	method, _, _, _ := protocol.ReadMessageBegin(ctx)
	s.calls.Store(method, true)
	result, kind := s.results[method], thrift.REPLY
	if result == nil {
		result, kind = thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, method), thrift.EXCEPTION
	}
	_ = protocol.WriteMessageBegin(ctx, method, kind, 0)
	_ = result.Write(ctx, protocol)
	_ = protocol.Flush(ctx)
}

var (
	scriptedID      = model.Ident{Namespace: model.Namespace{"db"}, Name: "t"}
	scriptedPointer = bridge.Pointer{Kind: model.KindTable, MetadataLocation: "s3://b/t/1.json", Stamp: stampOf(&hms.Table{})}
)

// script starts from a metastore that predates the request-style methods and cannot filter by parameter.
func script(t *testing.T, more map[string]thrift.TStruct) (bridge.Driver, *scripted) {
	table := &hms.Table{DbName: "db", TableName: "t", Parameters: map[string]string{hivetable.TypeKey: "ICEBERG", hivetable.LocationKey: scriptedPointer.MetadataLocation}}
	metastore := &scripted{results: map[string]thrift.TStruct{
		"get_database":              &hms.ThriftHiveMetastoreGetDatabaseResult{Success: &hms.Database{Name: "db"}},
		"get_table":                 &hms.ThriftHiveMetastoreGetTableResult{Success: table},
		"get_table_names_by_filter": &hms.ThriftHiveMetastoreGetTableNamesByFilterResult{O1: &hms.MetaException{}},
		"get_all_tables":            &hms.ThriftHiveMetastoreGetAllTablesResult{Success: []string{"t", "csv"}},
		"get_table_objects_by_name": &hms.ThriftHiveMetastoreGetTableObjectsByNameResult{Success: []*hms.Table{table, {TableName: "csv"}}},
		"lock":                      &hms.ThriftHiveMetastoreLockResult{Success: &hms.LockResponse{Lockid: 1, State: hms.LockState_ACQUIRED}},
		"heartbeat":                 &hms.ThriftHiveMetastoreHeartbeatResult{},
		"unlock":                    &hms.ThriftHiveMetastoreUnlockResult{},
	}}
	for method, result := range more {
		metastore.results[method] = result
	}
	server := httptest.NewServer(metastore)
	t.Cleanup(server.Close)
	driver, err := New(&model.Catalog{CatalogSettings: model.CatalogSettings{
		Connection: &settings.Connection{URI: server.URL}, Storage: &settings.Storage{Warehouse: "s3://b/"},
		Namespaces: []model.NamespaceStorage{{Namespace: model.Namespace{"confined"}, Locations: []string{"s3://b/own/"}}},
	}})
	require.NoError(t, err)
	return driver, metastore
}

func TestAnOldMetastore(t *testing.T) {
	d, _ := script(t, nil)
	pointer, err := d.Read(t.Context(), scriptedID)
	require.NoError(t, err)
	require.Equal(t, scriptedPointer, pointer)
	listing, err := d.List(t.Context(), model.KindTable, scriptedID.Namespace, backends.Page{})
	require.NoError(t, err)
	require.Equal(t, []string{"t"}, listing.Names)
}

func TestDefaultLocations(t *testing.T) {
	d, _ := script(t, nil)
	properties, err := d.LoadNamespace(t.Context(), scriptedID.Namespace)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"location": "s3://b/db.db"}, properties)
	require.Equal(t, "s3://b/own", hivetable.DatabaseLocation(d.(*driver).catalog, model.Namespace{"confined"}))
}

func TestAManagedTableIsNotRenamed(t *testing.T) {
	d, metastore := script(t, nil)
	require.ErrorContains(t, d.Rename(t.Context(), scriptedID, model.Ident{Namespace: scriptedID.Namespace, Name: "u"}, scriptedPointer), "would move its files")
	_, altered := metastore.calls.Load("alter_table_with_environment_context")
	require.False(t, altered)
}

func TestWhatAnAltersAnswerProves(t *testing.T) {
	type result = hms.ThriftHiveMetastoreAlterTableWithEnvironmentContextResult
	create, err := metadata.ParseCreate([]byte(`{"name":"t","schema":{"type":"struct","fields":[]}}`))
	require.NoError(t, err)
	doc, err := metadata.NewTable(create, "s3://b/t", time.Now())
	require.NoError(t, err)
	for want, answer := range map[error]*result{
		fault.BadRequest:   {O1: &hms.InvalidOperationException{Message: "no"}},
		bridge.ErrLostRace: {O2: &hms.MetaException{Message: "The table has been modified. The parameter value"}},
		backends.ErrDenied: {O2: &hms.MetaException{Message: "java.security.AccessControlException: Permission denied"}},
		fault.StateUnknown: {O2: &hms.MetaException{Message: "jdbc:mysql://db/hive?password=secret"}},
	} {
		d, metastore := script(t, map[string]thrift.TStruct{"alter_table_with_environment_context": answer})
		_, err := d.Swap(t.Context(), bridge.Swap{Ident: scriptedID, Kind: model.KindTable, Base: scriptedPointer, MetadataLocation: "s3://b/t/2.json", New: doc})
		require.ErrorIs(t, err, want)
		require.NotContains(t, fault.From(err).Message, "secret")
		require.Eventually(t, func() bool { _, unlocked := metastore.calls.Load("unlock"); return unlocked }, time.Minute, time.Millisecond)
	}
}
