//go:build integration

package e2e

import (
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func plainDatabaseOf(t *testing.T, name string) database {
	replicas := plainReplicas(t)
	db := database{t, name, "s3://warehouse/old/" + name + ".db", pyiceberg{t, metastoreClient(t, testenv.SharedMetastore(t))}, replicas[0], replicas[1]}
	db.direct.call("create_namespace", name, properties{"location": db.location})
	return db
}

func TestIntegrationPlainTablesAreGuardedAndReadOnly(t *testing.T) {
	db := plainDatabaseOf(t, "guarded")
	own, secret := db.fillPlain("events"), db.fillPlain("payroll")
	alias := testenv.ParquetTable(db.name, "alias", db.location+"/payroll", "id bigint")
	require.NoError(t, testenv.SharedMetastore(t).Client(t).CreateTable(t.Context(), alias))
	analyst, etl, route := vending(db.one.as(t, "analyst")), vending(db.other.as(t, "etl")), tablePath("writable", "guarded.events")

	secretMetadata := etl.Get(tablePath("writable", "guarded.payroll")).Want(200).Get("metadata-location").Str
	analyst.Get(tablePath("writable", "guarded.payroll")).Want(404)
	analyst.Get(tablePath("writable", "guarded.alias")).Want(403, "also holds files of another table")
	loaded := analyst.Get(route)
	metadata := loaded.Get("metadata-location").Str
	for _, vended := range []keys{vendedKeys(t, loaded), vendedKeys(t, etl.Get(route))} {
		require.True(t, vended.reads(own) && vended.reads(metadata))
		require.False(t, vended.reads(secret) || vended.reads(secretMetadata))
		require.False(t, vended.writes(own+"2", "x") || vended.deletes(own) || vended.writes(metadata, "x"))
	}

	tag := db.one.as(t, "etl").Get(route).Want(200).Header.Get("ETag")
	db.other.as(t, "etl").With("If-None-Match", tag).Get(route).Want(304)

	etl.Post(route, settingProperty("owner", "ann")).Want(400, "read-only")
	etl.Post(route, bt.Append("main", 0, 1, 1)).Want(400, "read-only")
	etl.Delete(route).Want(400, "read-only")
	etl.Delete(route+"?purgeRequested=true").Want(400, "read-only")
	etl.Post("writable/tables/rename", bt.Rename([]string{"guarded"}, "events", "other")).Want(400, "read-only")
	etl.Post("writable/namespaces/guarded/tables", bt.Table("events")).Want(409)
	etl.Post("writable/namespaces/guarded/register", map[string]string{"name": "copy", "metadata-location": metadata}).Want(403)
	etl.Post("writable/namespaces/guarded/tables", bt.Table("t", `"location":"s3://warehouse/old/_icebroker/t"`)).Want(403, "plain tables")
	require.Equal(t, []string{own}, filesIn(t, db.location+"/events"))
}

func TestIntegrationPlainTableIsConvertedAndPutBack(t *testing.T) {
	hive, brokered := plainDatabase(t, "converted")
	b, location := plainReplicas(t)[1], plainLocation("converted")+"/events"
	hive.run("CREATE TABLE $.events (id bigint, item string) PARTITIONED BY (p int) STORED AS PARQUET")
	hive.run("INSERT INTO $.events VALUES (1, 'anvil', 1), (2, 'bolt', 2)")
	hive.run("ALTER TABLE $.events SET TBLPROPERTIES (team = 'web', api_token = 'hunter2', 'write.format.default' = 'orc')")
	stored := func() *hms.Table {
		table, err := testenv.SharedMetastore(t).Client(t).GetTable(t.Context(), "converted", "events")
		require.NoError(t, err)
		return table
	}
	owner := stored().Owner
	analyst := b.pyiceberg(t, "writable", "analyst")
	analyst.expect("converted.events", "1 anvil 1", "2 bolt 2")
	convert := func(flags ...string) string {
		return b.Client(t, "etl", secretOf("etl"), append([]string{"convert", "writable.converted.events"}, flags...)...).Run(t)
	}
	const route, request = "/api/icebroker/v1/catalogs/writable/convert", `{"namespace":["converted"],"name":"events"}`
	b.as(t, "analyst").Post(route, request).Want(403)

	before := filesIn(t, location)
	require.Contains(t, convert("--dry-run"), "2 rows")
	require.Contains(t, b.Client(t, "etl", secretOf("etl"), "convert", "old.converted.events", "--dry-run").Run(t), "2 rows")
	b.as(t, "etl").Post("/api/icebroker/v1/catalogs/old/convert", request).Want(403, "read-only")
	require.Equal(t, before, filesIn(t, location))
	require.Contains(t, convert(), "events_before_iceberg")
	b.as(t, "etl").Post(route, request).Want(409, "already")
	require.Equal(t, owner, stored().Owner)
	inherited := b.as(t, "etl").Get(tablePath("writable", "converted.events")).Want(200).Get("metadata.properties").Raw
	require.Contains(t, inherited, `"team":"web"`)
	require.NotRegexp(t, `hunter2|"orc"|spark\.sql|lastDdlTime`, inherited)
	brokered[1].run("INSERT INTO $.events VALUES (3, 'chain', 1)")
	brokered[1].run("DELETE FROM $.events WHERE id = 2")
	analyst.expect("converted.events", "1 anvil 1", "3 chain 1")
	pyiceberg{t, metastoreClient(t, testenv.SharedMetastore(t))}.expect("converted.events", "1 anvil 1", "3 chain 1")

	b.as(t, "etl").Delete(tablePath("writable", "converted.events") + "?purgeRequested=true").Want(204)
	require.Contains(t, convert("--undo"), "plain table again")
	hive.expect("SELECT * FROM $.events", "1 anvil 1", "2 bolt 2")
	analyst.expect("converted.events", "1 anvil 1", "2 bolt 2")
}

func TestIntegrationConversionOfAMovedTableIsNotUndoneBehindItsForward(t *testing.T) {
	db := plainDatabaseOf(t, "forwarded")
	db.fillPlain("events")
	b := startBroker(t, `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  old:
    connection: {type: hive, uri: "`+testenv.SharedMetastore(t).URI+`"}
    storage: &storage {warehouse: "`+db.location+`", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: none}}
    roles:
      engineers: {members: [engineers], grants: [{privileges: [TABLE_DROP]}]}
  new: {storage: *storage}
`)
	command := func(args ...string) testenv.Command { return b.Client(t, "root", testenv.RootSecret, args...) }
	const name = "old.forwarded.events"
	command("convert", name).Run(t)
	command("move", name, "new.forwarded.events").Run(t)
	for flag, want := range map[string]string{"--undo": "already exists", "--dry-run": "has been moved"} {
		_, complaint, err := command("convert", name, flag).Try(t)
		require.Error(t, err)
		require.Contains(t, complaint, want)
	}

	b.as(t, "etl").Delete(tablePath("old", "forwarded.events")).Want(204)
	command("convert", name, "--undo").Run(t)
	require.NotContains(t, command("forwards", "old").Run(t), "leads to")
}
