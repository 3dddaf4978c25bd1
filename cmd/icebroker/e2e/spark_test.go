//go:build integration

package e2e

import (
	"fmt"
	"testing"

	"icebroker/internal/testenv"
)

var sharedSpark = testenv.Shared(func(t testenv.T) *testenv.Dialog {
	s3 := testenv.SharedMinIO(t)
	settings := merged(sharedBroker(t).connect(t, "spark", "hive", "etl").Properties, properties{
		"spark.master": "local[2]", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1",
		"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "1", "spark.sql.codegen.wholeStage": "false",
		// Spark's own catalog is the metastore, and reaches s3a:// with these keys. Iceberg's S3 client never reads them.
		"spark.hadoop.hive.metastore.uris": testenv.SharedMetastore(t).URI, "spark.hadoop.fs.s3a.endpoint": s3.Endpoint,
		"spark.hadoop.fs.s3a.endpoint.region": s3.Region, "spark.hadoop.fs.s3a.path.style.access": "true",
		"spark.hadoop.fs.s3a.access.key": s3.AccessKey, "spark.hadoop.fs.s3a.secret.key": s3.SecretKey,
		"spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"spark.hadoop.fs.s3a.fast.upload.buffer":       "array",
	})
	var classpath []string
	for _, component := range []string{"spark", "spark-iceberg", "spark-s3a"} {
		classpath = append(classpath, testenv.Installed(t, component, "jars", "*"))
	}
	args := testenv.JVM(classpath...)
	for _, opened := range []string{"java.lang", "java.lang.invoke", "java.net", "java.nio", "java.util", "sun.nio.ch", "sun.util.calendar"} {
		args = append(args, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	for key, value := range settings {
		args = append(args, "-D"+key+"="+value)
	}
	dir := testenv.TempDir(t)
	args = append(args, "-Djava.io.tmpdir="+dir, testenv.Root("testdata", "java", "SparkSql.java"))
	return testenv.Command{Name: "spark", Args: args, Dir: dir, Env: []string{"SPARK_LOCAL_IP=127.0.0.1"}}.Dialog(t)
})

// spark gives Spark the catalog <catalog>_<principal>, and returns a console for one of its namespaces.
func spark(t *testing.T, catalog, principal, namespace string) console {
	return sharedBroker(t).spark(t, catalog, principal, namespace)
}

func (b broker) spark(t *testing.T, catalog, principal, namespace string) console {
	return b.sparkNamed(t, catalog+"_"+principal, catalog, principal, namespace)
}

func (b broker) sparkNamed(t *testing.T, name, catalog, principal, namespace string, flags ...string) console {
	c := console{t, sharedSpark(t), name + "." + namespace}
	for key, value := range b.connect(t, "spark", catalog, principal, append(flags, "--name", name)...).Properties {
		if key != "spark.sql.extensions" { // cannot change in a running session
			c.run(fmt.Sprintf("SET `%s`=%s", key, value))
		}
	}
	return c
}

func TestIntegrationSpark(t *testing.T) {
	onEach(t, backends, func(t *testing.T, catalog string) {
		sql := spark(t, catalog, "etl", "spark")
		sql.run("CREATE NAMESPACE " + sql.scope)
		sql.run("CREATE TABLE $.orders USING iceberg PARTITIONED BY (bucket(2, id)) AS SELECT * FROM VALUES (1, 'anvil'), (2, 'bolt') v(id, item)")
		first := sql.run("SELECT snapshot_id FROM $.orders.snapshots")[0]

		sql.run(`MERGE INTO $.orders o USING (VALUES (2, 'brace'), (3, 'chain') v(id, item)) n ON o.id = n.id
			WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`)
		sql.expect("SELECT * FROM $.orders", "1 anvil", "2 brace", "3 chain")
		sql.expect("SELECT * FROM $.orders VERSION AS OF "+first, "1 anvil", "2 bolt")

		sql.run("ALTER TABLE $.orders CREATE BRANCH audit")
		sql.run("INSERT INTO $.orders.branch_audit VALUES (4, 'drill')")
		sql.expect("SELECT count(*) FROM $.orders", "3")
		sql.expect("SELECT name FROM $.orders.refs", "main", "audit")
		sql.run("CALL " + catalog + "_etl.system.fast_forward('spark.orders', 'main', 'audit')")
		sql.expect("SELECT count(*) FROM $.orders", "4")

		sql.run("CALL " + catalog + "_etl.system.expire_snapshots(table => 'spark.orders', older_than => TIMESTAMP '2999-01-01', retain_last => 1)")
		sql.expect("SELECT count(*) FROM $.orders.snapshots", "1")
		sql.refuse("SELECT * FROM $.orders VERSION AS OF "+first, "Cannot find snapshot")

		sql.run("CALL " + catalog + "_etl.system.rewrite_data_files(table => 'spark.orders', options => map('rewrite-all', 'true'))")
		sql.expect("SELECT count(*) FROM $.orders", "4")

		sparkViews(sql)
		sparkChangesATable(sql)

		reader := spark(t, catalog, "analyst", "spark")
		reader.expect("SELECT item FROM $.orders WHERE id > 2", "chain", "drill")
		reader.expect("SELECT operation FROM $.orders.snapshots", "append", "replace")
		reader.expect("SHOW TABLES IN "+reader.scope, "spark orders false")
		reader.refuse("SELECT * FROM $.parts", "TABLE_OR_VIEW_NOT_FOUND")
		reader.refuse("INSERT INTO $.orders VALUES (5, 'easel')", "Access Denied")

		sql.run("DROP TABLE $.parts PURGE")
		sql.expect("SHOW TABLES IN "+sql.scope, "spark orders false")
	})
}

func sparkViews(sql console) {
	sql.run("CREATE VIEW $.small AS SELECT item FROM $.orders WHERE id = 1")
	sql.expect("SELECT * FROM $.small", "anvil")
	sql.run("CREATE OR REPLACE VIEW $.small AS SELECT item FROM $.orders WHERE id <= 2")
	sql.run("ALTER VIEW $.small RENAME TO $.cheap")
	sql.expect("SELECT * FROM $.cheap", "anvil", "brace")
	sql.expect("SHOW VIEWS IN "+sql.scope, "spark cheap false")
	sql.run("DROP VIEW $.cheap")
}

// sparkChangesATable includes the column changes that a metastore refuses by position.
func sparkChangesATable(sql console) {
	sql.run("CREATE TABLE $.parts (name string, count int, made date) USING iceberg")
	sql.run("INSERT INTO $.parts VALUES ('nut', 7, DATE '2020-01-02'), ('pin', 8, DATE '2020-01-03')")
	sql.run("ALTER TABLE $.parts ALTER COLUMN count TYPE bigint")
	sql.run("ALTER TABLE $.parts ALTER COLUMN made FIRST")
	sql.run("ALTER TABLE $.parts DROP COLUMN name")
	sql.run("ALTER TABLE $.parts SET TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')")
	sql.run("DELETE FROM $.parts WHERE count = 8")
	sql.expect("SELECT * FROM $.parts", "2020-01-02 7")
	sql.run("REPLACE TABLE $.parts USING iceberg AS SELECT 'washer' AS part")
	sql.expect("SELECT * FROM $.parts", "washer")
}

func TestIntegrationSparkWithSigning(t *testing.T) {
	onEach(t, []string{"native_signed", "hive_signed"}, func(t *testing.T, catalog string) {
		sql := spark(t, catalog, "etl", "spark_signed")
		sql.run("CREATE NAMESPACE " + sql.scope)
		sql.run("CREATE TABLE $.orders USING iceberg AS SELECT 1 AS id")
		sql.run("INSERT INTO $.orders VALUES (2)")
		sql.expect("SELECT * FROM $.orders", "1", "2")
	})
}

// dbt builds a table under another name and swaps it in. A reader's declared grant stays with the name.
func TestIntegrationSparkBuildAndSwap(t *testing.T) {
	onEach(t, backends, func(t *testing.T, catalog string) {
		sql, reader := spark(t, catalog, "etl", "dbt"), sharedBroker(t).pyiceberg(t, catalog, "analyst")
		sql.run("CREATE NAMESPACE " + sql.scope)
		sql.run("CREATE TABLE $.t USING iceberg AS SELECT 0 AS build")
		for _, build := range []string{"1", "2", "3"} {
			sql.run("CREATE TABLE $.t_tmp USING iceberg AS SELECT " + build + " AS build")
			sql.run("ALTER TABLE $.t RENAME TO dbt.t_old")
			reader.refuse("NoSuchTableError", "scan", "dbt.t_old")
			sql.run("ALTER TABLE $.t_tmp RENAME TO dbt.t")
			sql.run("DROP TABLE $.t_old")
			reader.expect("dbt.t", build)
		}
	})
	b := sharedBroker(t)
	b.Client(t, "root", testenv.RootSecret, "plan", "-f", b.Config).Run(t) // a change would make it exit with 2
}

func TestIntegrationSparkThroughMounts(t *testing.T) {
	for _, catalog := range backends {
		sharedBroker(t).pyiceberg(t, catalog, "etl").call("create_namespace", "mounted")
	}
	sql := spark(t, "all", "etl", "")
	sql.scope = "all_etl"
	for catalog, table := range map[string]string{"native": "$.new.t", "hive": "$.old.mounted.t", "rest": "$.partner.mounted.t"} {
		sql.run("CREATE TABLE " + table + " USING iceberg AS SELECT 1 AS id, '" + catalog + "' AS item")
		sql.run("INSERT INTO " + table + " VALUES (2, 'bolt')")
		sharedBroker(t).pyiceberg(t, catalog, "etl").expect("mounted.t", "1 "+catalog, "2 bolt")
	}
	sql.expect("SELECT n.item, h.item, r.item FROM $.new.t n JOIN $.old.mounted.t h USING (id) JOIN $.partner.mounted.t r USING (id)",
		"native hive rest", "bolt bolt bolt")
}
