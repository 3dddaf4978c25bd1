//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

// The catalogs through the broker have no storage keys. Only add_files uses Hadoop's, because it never asks a catalog for any.
func TestIntegrationOwnershipInSpark(t *testing.T) {
	db := newDatabaseAt(t, "upkeep", "s3a://warehouse/lake/upkeep.db")
	sql, admin := db.one.spark(t, "lake", "team", "upkeep"), db.other.spark(t, "lake", "etl", "upkeep")
	direct := console{t, sharedSpark(t), "direct.upkeep"}
	for key, value := range metastoreClient(t, testenv.SharedMetastore(t)) {
		direct.run("SET `spark.sql.catalog.direct." + key + "`=" + value)
	}
	direct.run("SET spark.sql.catalog.direct=org.apache.iceberg.spark.SparkCatalog")
	for _, catalog := range []string{"direct", "lake_team", "lake_etl"} {
		direct.run("SET `spark.sql.catalog." + catalog + ".cache-enabled`=false") // they change each other's tables
	}

	// dbt runs twice against the metastore, which leaves two tables in one directory, and then through the broker.
	direct.run("CREATE TABLE $.rev USING iceberg AS SELECT 0 AS id")
	for _, dbt := range []console{direct, direct, sql} {
		dbt.run("CREATE TABLE $.rev__dbt_tmp USING iceberg AS SELECT 1 AS id")
		sql.expect("SELECT count(*) FROM $.rev r, $.rev__dbt_tmp t", "1")
		dbt.run("ALTER TABLE $.rev RENAME TO upkeep.rev__dbt_backup")
		dbt.run("ALTER TABLE $.rev__dbt_tmp RENAME TO upkeep.rev")
		sql.run("DROP TABLE $.rev__dbt_backup")
	}
	first := sql.run("SELECT file_path FROM $.rev.files")[0]

	admin.run("ALTER TABLE $.rev SET LOCATION 's3a://warehouse/lake/moved/rev'")
	sql.run("INSERT INTO $.rev VALUES (2)")
	sql.expect("SELECT * FROM $.rev", "1", "2")

	hive := console{t, sharedSpark(t), "spark_catalog.upkeep"}
	makeDirectories(t, db.location, "source")
	hive.run("CREATE TABLE $.source STORED AS PARQUET AS SELECT 3 AS id")
	source := filesIn(t, db.location+"/source")
	sql.run("CALL lake_team.system.add_files(table => 'upkeep.rev', source_table => 'spark_catalog.upkeep.source')")
	sql.expect("SELECT * FROM $.rev", "1", "2", "3")

	sql.run("CALL lake_team.system.rewrite_data_files(table => 'upkeep.rev', options => map('rewrite-all', 'true'))")
	sql.expect("SELECT count(*) FROM $.rev.files", "1")
	first = strings.Replace(first, "s3a:", "s3:", 1)
	require.Contains(t, filesIn(t, db.location), first)
	sql.run("CALL lake_team.system.expire_snapshots(table => 'upkeep.rev', older_than => TIMESTAMP '2999-01-01', retain_last => 1)")
	require.NotContains(t, filesIn(t, db.location), first)
	sql.expect("SELECT * FROM $.rev", "1", "2", "3")
	require.Equal(t, source, filesIn(t, db.location+"/source"), "expiry must leave the Hive table's files")
	hive.expect("SELECT * FROM $.source", "3")
}
