//go:build integration

package broker_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var hive = backend{"hive", func(t *testing.T, _ *fixture) string {
	return `connection: {type: hive, uri: "` + testenv.SharedMetastore(t).URI + `"}`
}}

func TestIntegrationHive(t *testing.T) { runScenarios(t, hive) }

// lockFreeHive spares a test the minutes for which the lock of a replica that has died stays in the metastore.
var lockFreeHive = backend{"hive", func(t *testing.T, f *fixture) string {
	// There are hundreds of these databases, and every pass over the shared metastore would read them all.
	client := testenv.SharedMetastore(t).Client(t)
	t.Cleanup(func() { require.NoError(t, client.DropDatabase(context.Background(), f.db, false, true)) })
	return strings.Replace(hive.connect(t, f), "type: hive", "type: hive, lock-free: true", 1)
}}

func TestIntegrationUndropSurvivesFaults(t *testing.T) { undropSurvivesFaults(t, lockFreeHive) }

func TestIntegrationMoveSurvivesFaults(t *testing.T) {
	// These two need no server, but take minutes under the race detector.
	t.Run("out of a REST catalog", func(t *testing.T) { moveSurvivesFaults(t, remote, "c", "n") })
	t.Run("back into a REST catalog", func(t *testing.T) { moveSurvivesFaults(t, remote, "n", "c") })
	t.Run("out of a metastore", func(t *testing.T) { moveSurvivesFaults(t, lockFreeHive, "c", "n") })
	t.Run("back into a metastore", func(t *testing.T) { moveSurvivesFaults(t, lockFreeHive, "n", "c") })
}

func TestIntegrationAMoveSkipsPlainAndManagedTables(t *testing.T) {
	f := start(t, hive)
	f.addNative("n")
	f.createPlain("plain")
	f.create("t")
	file := f.metadataFile("t")
	f.Root.Post(f.table("t")+"/unregister", nil).Want(200)
	client := testenv.SharedMetastore(t).Client(t)
	managed, err := client.GetTable(t.Context(), f.db, "plain")
	require.NoError(t, err)
	managed.TableName, managed.TableType, managed.Sd.Location = "managed", "MANAGED_TABLE", file[:strings.LastIndex(file, "/metadata/")]
	managed.Parameters = map[string]string{"table_type": "ICEBERG", "metadata_location": file}
	require.NoError(t, client.CreateTable(t.Context(), managed))

	f.move("c.DB", "n.DB").Want(200, `"moved":0`, `"skipped":2`, "not an Iceberg table", "metastore manages it")
	f.Root.Get(f.table("managed")).Want(200)
}

func (f *fixture) createPlain(name string) string {
	table := testenv.ParquetTable(f.db, name, f.namespaceLocation()+"/"+name, "id bigint")
	table.Parameters["team"], table.Parameters["jdbc.password"] = "sales", "hunter2"
	require.NoError(f.t, testenv.SharedMetastore(f.t).Client(f.t).CreateTable(f.t.Context(), table))
	return table.Sd.Location
}

func TestIntegrationPlainHiveTablesAreGenericTables(t *testing.T) {
	f := start(t, hive)
	route, guest := polaris+f.ns+"/generic-tables", f.As("guest")
	f.create("orders")
	place := f.createPlain("events")
	f.createPlain("hidden")

	require.Equal(t, []string{"events", "hidden"}, f.Root.Get(route).Want(200).Strings("identifiers.#.name"))
	require.Equal(t, []string{"orders"}, f.Root.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	f.Root.Get(route + "/orders").Want(404)
	f.Root.Get(f.table("events")).Want(404)
	f.Root.Post(f.ns+"/tables", bt.Table("events")).Want(409)
	f.As("maker").Post(f.ns+"/tables", bt.Table("t", at(place))).Want(403)
	f.Root.Post(route, `{"name":"made","format":"csv"}`).Want(406, "read-only")
	f.Root.Delete(route+"/events").Want(406, "read-only")

	f.grantThroughAPI("events")
	require.Equal(t, []string{"events"}, guest.Get(route).Want(200).Strings("identifiers.#.name"))
	guest.Get(route + "/hidden").Want(404)
	loaded := guest.Get(route+"/EVENTS").Want(200, `"format":"parquet"`, `"team":"sales"`, f.db+".db/events")
	require.NotContains(t, loaded.Body, "hunter2")
}
