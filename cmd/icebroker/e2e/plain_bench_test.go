//go:build integration

package e2e

import (
	"fmt"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
	"icebroker/internal/testenv/plainseed"
)

func secondsFor(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// BenchmarkPlainTableAgainstSpark needs Spark, which icebench does not drive. Each side first meets a small table, to warm up.
func BenchmarkPlainTableAgainstSpark(b *testing.B) {
	database := hms.NewDatabase()
	database.Name, database.LocationUri = "bench", plainLocation("bench")
	require.NoError(b, testenv.SharedMetastore(b).Client(b).CreateDatabase(b.Context(), database))
	etl := plainReplicas(b)[0].as(b, "etl")
	for _, files := range []int{200, 10_000} {
		name := fmt.Sprint("t", files)
		seed := plainseed.Table{Database: "bench", Name: name, Path: "old/bench.db/" + name, Partitions: files / 10, Files: files}
		seed.Create(b, testenv.SharedMetastore(b), testenv.SharedMinIO(b), func(location string, content []byte) {
			require.True(b, rootKeys(b).writes(location, string(content)))
		})
		first := secondsFor(func() {
			require.EqualValues(b, files, etl.Get(tablePath("old", "bench."+name)).Want(200).Get("metadata.snapshots.0.summary.total-data-files").Int())
		})
		snapshot := snapshotInSpark(b, name)
		fmt.Printf("%d files: first load %.1f s, Spark's snapshot procedure %.1f s (%.1f times as long)\n", files, first, snapshot, snapshot/first)
	}
}

func snapshotInSpark(b *testing.B, name string) (seconds float64) {
	run := func(sql string) {
		_, err := sharedSpark(b).Ask(sql)
		require.NoError(b, err, sql)
	}
	for key, value := range metastoreClient(b, testenv.SharedMetastore(b)) {
		run("SET `spark.sql.catalog.direct." + key + "`=" + value)
	}
	run("SET spark.sql.catalog.direct=org.apache.iceberg.spark.SparkCatalog")
	return secondsFor(func() {
		run("CALL direct.system.snapshot(source_table => 'spark_catalog.bench." + name + "', table => 'direct.bench." + name + "_copy', parallelism => 16)")
	})
}
