//go:build integration

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"icebroker/internal/testenv"
)

const benchPartitions = 1000

func secondsFor(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// seedPartitions makes bench.NAME, and returns its location and the content of each of its files.
func seedPartitions(b *testing.B, name string, files int) (location, content string) {
	location = plainLocation("bench") + "/" + name
	sample := plainLocation("bench") + "/sample"
	_, err := sharedSpark(b).Ask("INSERT OVERWRITE DIRECTORY '" + sample + "' USING parquet SELECT id, 'item' || id AS item FROM range(0, 100, 1, 1)")
	require.NoError(b, err)
	root, written := rootKeys(b), filesIn(b, sample)
	content, _ = root.read(written[len(written)-1])

	metastore, table := testenv.SharedMetastore(b).Client(b), testenv.ParquetTable("bench", name, location, "id bigint", "item string")
	table.PartitionKeys = testenv.HiveColumns("p int")
	require.NoError(b, metastore.CreateTable(b.Context(), table))
	var partitions []*hms.Partition
	for p := range benchPartitions {
		partition, descriptor := hms.NewPartition(), *table.Sd
		descriptor.Location = fmt.Sprint(location, "/p=", p)
		partition.DbName, partition.TableName, partition.Values, partition.Sd = "bench", name, []string{strconv.Itoa(p)}, &descriptor
		partitions = append(partitions, partition)
	}
	_, err = metastore.AddPartitions(b.Context(), partitions)
	require.NoError(b, err)
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range files {
		writers.Go(func() error {
			root.writes(fmt.Sprint(location, "/p=", i%benchPartitions, "/part-", i), content)
			return nil
		})
	}
	require.NoError(b, writers.Wait())
	return location, content
}

func listBarely(b *testing.B, metastore *hms.ThriftHiveMetastoreClient, name, location string) {
	names, err := metastore.GetPartitionNames(b.Context(), "bench", name, -1)
	require.NoError(b, err)
	for batch := range slices.Chunk(names, 300) {
		_, err := metastore.GetPartitionsByNames(b.Context(), "bench", name, batch)
		require.NoError(b, err)
	}
	filesIn(b, location)
}

func BenchmarkPlainTable(b *testing.B) {
	database := hms.NewDatabase()
	database.Name, database.LocationUri = "bench", plainLocation("bench")
	metastore := testenv.SharedMetastore(b).Client(b)
	require.NoError(b, metastore.CreateDatabase(b.Context(), database))
	replica := plainReplicas(b)[0]
	for i, size := range strings.Split(cmp.Or(os.Getenv("PLAIN_FILES"), "10000"), ",") {
		files, err := strconv.Atoi(size)
		require.NoError(b, err)
		name, etl := "t"+size, replica.as(b, "etl")
		location, content := seedPartitions(b, name, files)
		load := func() {
			require.EqualValues(b, files, etl.Get(tablePath("old", "bench."+name)).Want(200).Get("metadata.snapshots.0.summary.total-data-files").Int())
		}
		listBarely(b, metastore, name, location)
		first := secondsFor(load)
		var unchanged, bare []float64
		for range 5 {
			unchanged, bare = append(unchanged, secondsFor(load)), append(bare, secondsFor(func() { listBarely(b, metastore, name, location) }))
		}
		slices.Sort(unchanged)
		slices.Sort(bare)
		rootKeys(b).writes(location+"/p=7/late", content)
		files++
		changed := secondsFor(load)
		status, err := os.ReadFile(fmt.Sprint("/proc/", replica.Pid(), "/status"))
		require.NoError(b, err)
		fmt.Printf("%s files: first load %.1f s, unchanged %.2f s (%.2f of a bare listing), after one new file %.2f s, peak memory %s\n",
			size, first, unchanged[2], unchanged[2]/bare[2], changed, regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(status)[1])
		if i == 0 {
			snapshot := snapshotInSpark(b, name)
			fmt.Printf("%s files: Spark's snapshot procedure %.1f s (%.1f times the first load)\n", size, snapshot, snapshot/first)
		}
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
		run("CALL direct.system.snapshot(source_table => 'spark_catalog.bench." + name + "', table => 'direct.bench.copy', parallelism => 16)")
	})
}
