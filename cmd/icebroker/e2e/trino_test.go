//go:build integration

package e2e

import (
	"testing"

	"icebroker/internal/testenv"
)

// Trino has no storage keys: it reaches files with vended credentials alone.
var sharedTrino = testenv.Shared(func(t testenv.T) *testenv.Trino {
	b := sharedBroker(t)
	catalogs := map[string]properties{"mounts": b.trinoSettings(t, "all", "etl")}
	for _, catalog := range backends {
		for _, principal := range []string{"etl", "analyst"} {
			catalogs[catalog+"_"+principal] = b.trinoSettings(t, catalog, principal)
		}
	}
	catalogs["per_user"] = merged(b.trinoSettings(t, "native", "trino"), properties{"iceberg.rest-catalog.session": "USER"})
	return testenv.StartTrino(t, catalogs)
})

func TestIntegrationTrino(t *testing.T) {
	trino := sharedTrino(t).As("anyone")
	onEach(t, backends, func(t *testing.T, catalog string) {
		sql := console{t, trino, catalog + "_etl.trino"}
		sql.run("CREATE SCHEMA " + sql.scope)
		sql.run("CREATE TABLE $.orders AS SELECT 1 AS id, '" + catalog + "' AS item")
		sql.run("INSERT INTO $.orders VALUES (2, 'bolt'), (3, 'chain')")
		sql.run("DELETE FROM $.orders WHERE id = 3")
		sql.expect("SELECT * FROM $.orders", "1 "+catalog, "2 bolt")
		sql.expect(`SELECT count(*) FROM $."orders$snapshots"`, "3")
		sql.run("CREATE TABLE $.parts (id int)")
		sql.run("CREATE VIEW $.bolts AS SELECT id FROM $.orders WHERE item = 'bolt'")
		sql.expect("SELECT * FROM $.bolts", "2")

		reader := console{t, trino, catalog + "_analyst.trino"}
		reader.expect("SELECT * FROM $.orders", "1 "+catalog, "2 bolt")
		reader.expect("SHOW TABLES FROM "+reader.scope, "orders")
		reader.refuse("SELECT * FROM $.parts", "does not exist")
		reader.refuse("INSERT INTO $.orders VALUES (4, 'drill')", "Access Denied")
	})
	console{t: t, engine: trino}.expect(`SELECT n.item, h.item, r.item FROM native_etl.trino.orders n
		JOIN hive_etl.trino.orders h ON h.id = n.id JOIN rest_etl.trino.orders r ON r.id = n.id`, "native hive rest", "bolt bolt bolt")
}

func TestIntegrationTrinoThroughMounts(t *testing.T) {
	sql := console{t, sharedTrino(t).As("anyone"), "mounts"}
	for catalog, schema := range map[string]string{"hive": `$."old.joined"`, "rest": `$."partner.joined"`} {
		sql.run("CREATE SCHEMA " + schema)
		sql.run("CREATE TABLE " + schema + ".t AS SELECT 1 AS id, '" + catalog + "' AS item")
		sql.run("INSERT INTO " + schema + ".t VALUES (2, 'bolt')")
		sql.expect("SELECT * FROM "+catalog+"_etl.joined.t", "1 "+catalog, "2 bolt")
	}
	sql.expect(`SELECT h.item, r.item FROM $."old.joined".t h JOIN $."partner.joined".t r ON r.id = h.id`, "hive rest", "bolt bolt")
}

func TestIntegrationTrinoUsersSeeTheirOwnTables(t *testing.T) {
	as := func(user string) console { return console{t, sharedTrino(t).As(user), "per_user.users"} }
	as("etl").run("CREATE SCHEMA per_user.users")
	as("etl").run("CREATE TABLE $.orders AS SELECT 1 AS id")
	as("etl").run("CREATE TABLE $.salaries AS SELECT 2 AS id")

	as("etl").expect("SHOW TABLES FROM per_user.users", "orders", "salaries")
	as("analyst").expect("SHOW TABLES FROM per_user.users", "orders")
	as("analyst").expect("SELECT * FROM $.orders", "1")
	as("analyst").refuse("SELECT * FROM $.salaries", "does not exist")
	as("root").refuse("SELECT * FROM $.orders", "(?i)forbidden|invalid_grant|unauthorized")
}
