package plain

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/store"
)

var byDay = Column{Name: "day", Type: "int"}

func TestEachFooterIsReadOnceByAllReplicas(t *testing.T) {
	f := newFixture(t, byDay)
	for day := range 100 {
		f.addPartition(fmt.Sprint("events/day=", day), fmt.Sprint(day))
		f.putRows(fmt.Sprint("events/day=", day, "/a"), 1, 2)
	}
	first := f.load(f.replica())
	require.EqualValues(t, 200, rowsOf(first))
	require.EqualValues(t, 100, f.footerReads.Swap(0))
	require.Equal(t, first.ETag, f.load(f.replica()).ETag)

	f.putRows("events/day=7/b", 3)
	second := f.load(f.replica())
	require.EqualValues(t, 201, rowsOf(second))
	require.EqualValues(t, 1, f.footerReads.Swap(0))
	before, _ := f.read(first)
	after, files := f.read(second)
	require.Len(t, files, 101)
	require.Greater(t, len(after), 2)
	require.Len(t, slices.DeleteFunc(after, func(path string) bool { return slices.Contains(before, path) }), 1)

	f.entry.Columns = []Column{{Name: "first", Type: "struct<a:int>"}, {Name: "id", Type: "bigint"}}
	third := f.load(f.replica())
	require.Zero(t, f.footerReads.Load())
	require.JSONEq(t, `[3,1,2]`, gjson.GetBytes(third.Metadata, "schemas.0.fields.#.id").Raw)
}

func TestBoundsCoverEveryRowGroup(t *testing.T) {
	f := newFixture(t)
	f.put("events/a", parquetOf(t, longColumn("ID", noFieldID), []int64{5, 0, 9}, []int64{0, 0}, []int64{-3, 4}))
	_, files := f.read(f.load(f.replica()))
	require.EqualValues(t, 7, files[0].Count())
	require.Equal(t, map[int]int64{1: 3}, files[0].NullValueCounts())
	require.EqualValues(t, -3, int64(binary.LittleEndian.Uint64(files[0].LowerBoundValues()[1])))
	require.EqualValues(t, 9, binary.LittleEndian.Uint64(files[0].UpperBoundValues()[1]))
}

func TestATableThatCannotBeServedTrulyIsRefused(t *testing.T) {
	nanos := schema.MustPrimitive(schema.NewPrimitiveNodeLogical("id", parquet.Repetitions.Optional,
		schema.NewTimestampLogicalType(true, schema.TimeUnitNanos), parquet.Types.Int64, 0, noFieldID))
	sparks := func(f *fixture, column string) {
		f.entry.Parameters[sparkProvider], f.entry.Parameters[sparkPartitions], f.entry.Parameters[sparkSchema+".numPartCols"] = "parquet", "catalog", "1"
		f.entry.Parameters[sparkSchema] = `{"type":"struct","fields":[{"name":"day","type":"integer"},` + column + `]}`
	}
	for reason, spoil := range map[string]func(f *fixture){
		"is not Parquet":            func(f *fixture) { f.put("events/day=1/b", []byte("1,anvil\n2,bolt\n")) },
		"damaged":                   func(f *fixture) { f.put("events/day=1/b", []byte("\xff\xff\xff\x7fPAR1")) },
		"subdirectory":              func(f *fixture) { f.putRows("events/day=1/HIVE_UNION_SUBDIR_1/b", 1) },
		"Hudi":                      func(f *fixture) { f.put("events/.hoodie/hoodie.properties", []byte("x")) },
		"streaming":                 func(f *fixture) { f.put("events/_spark_metadata/0", []byte("x")) },
		"field id":                  func(f *fixture) { f.put("events/day=1/b", parquetOf(t, longColumn("id", 7), []int64{1})) },
		"shares no field":           func(f *fixture) { f.put("events/day=1/b", parquetOf(t, longColumn("_col0", noFieldID), []int64{1})) },
		"where the table has long":  func(f *fixture) { f.put("events/day=1/b", parquetOf(t, nanos, []int64{1})) },
		"where the table has int":   func(f *fixture) { f.entry.Columns[0].Type = "int" },
		"is not of its type":        func(f *fixture) { f.partitions[0].Values = []string{"2024-01"} },
		"two of its partitions":     func(f *fixture) { f.addPartition("events/day=1", "2") },
		"outside the catalog's":     func(f *fixture) { f.partitions[0].Storage.Location = "s3://elsewhere/day=1" },
		"OrcInputFormat":            func(f *fixture) { f.partitions[0].Storage.InputFormat = "OrcInputFormat" },
		"HoodieParquetInputFormat":  func(f *fixture) { f.entry.Storage.InputFormat = "org.apache.hudi.hadoop.HoodieParquetInputFormat" },
		"has no match in Iceberg":   func(f *fixture) { f.entry.Columns[0].Type = "uniontype<int,string>" },
		"engines do not read alike": func(f *fixture) { f.entry.PartitionKeys = []Column{{Name: "day", Type: "timestamp"}} },
		"ACID":                      func(f *fixture) { f.entry.Parameters["transactional"] = "true" },
		"by position":               func(f *fixture) { f.entry.Parameters["parquet.column.index.access"] = "true" },
		"default value":             func(f *fixture) { sparks(f, `{"name":"id","type":"long","metadata":{"EXISTS_DEFAULT":"42L"}}`) },
		"MSCK": func(f *fixture) {
			sparks(f, `{"name":"id","type":"long"}`)
			delete(f.entry.Parameters, sparkPartitions)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t, byDay)
			f.addPartition("events/day=1", "1")
			f.putRows("events/day=1/a", 1)
			tables := f.replica()
			f.load(tables)
			spoil(f)
			_, err := f.try(tables)
			require.ErrorContains(t, err, reason)
			require.True(t, fault.IsRefusal(err))
			f.footerReads.Store(0)
			why, err := f.replica().WhyNotServed(t.Context(), events)
			require.NoError(t, err)
			require.Contains(t, why, reason)
			_, err = f.try(f.replica())
			require.ErrorContains(t, err, reason)
			require.Zero(t, f.footerReads.Load())
		})
	}
}

func TestARefusedTableIsServedOnceItIsRepaired(t *testing.T) {
	f := newFixture(t)
	tables := f.replica()
	f.putRows("events/a", 1)
	f.load(tables)
	f.put("events/b", []byte("half a file"))
	_, err := f.try(tables)
	require.ErrorIs(t, err, fault.Unprocessable)
	f.putRows("events/b", 2, 3)
	require.EqualValues(t, 3, rowsOf(f.load(tables)))
}

func TestAFileThatGoesAfterTheListingIsLeftOut(t *testing.T) {
	f := newFixture(t)
	f.putRows("events/a", 1)
	f.putRows("events/b", 2, 3)
	f.afterWalk = func() { _ = os.Remove(f.dir + "/events/b") }
	require.EqualValues(t, 1, rowsOf(f.load(f.replica())))
}

func TestLostMetadataIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.putRows("events/a", 1)
	f.load(f.replica())
	require.NoError(t, os.RemoveAll(f.dir+"/derived"))
	_, files := f.read(f.load(f.replica()))
	require.Len(t, files, 1)
}

func TestRivalReplicasAgreeOnOneSnapshot(t *testing.T) {
	f := newFixture(t)
	replicas := []*Tables{f.replica(), f.replica(), f.replica()}
	for round := range 5 {
		f.putRows(fmt.Sprint("events/", round), 1)
		tags := make([]string, 9)
		var loads sync.WaitGroup
		for i := range tags {
			loads.Go(func() {
				if object, err := f.try(replicas[i%len(replicas)]); assert.NoError(t, err) && assert.EqualValues(t, round+1, rowsOf(object)) {
					tags[i] = object.ETag
				}
			})
		}
		loads.Wait()
		require.Len(t, slices.Compact(tags), 1)
	}
}

func TestALoadNeverTakesAListingThatBeganBeforeIt(t *testing.T) {
	f := newFixture(t)
	tables := f.replica()
	f.putRows("events/a", 1)
	listed, resume := make(chan struct{}), make(chan struct{})
	f.afterWalk = sync.OnceFunc(func() { close(listed); <-resume })
	var loads sync.WaitGroup
	loads.Go(func() { _, _ = f.try(tables) })
	<-listed
	f.putRows("events/b", 2)
	const late = 8
	for range late {
		loads.Go(func() {
			if object, err := f.try(tables); assert.NoError(t, err) {
				assert.EqualValues(t, 2, rowsOf(object))
			}
		})
	}
	time.Sleep(20 * time.Millisecond) // so that some of them wait; the answers must be right either way
	close(resume)
	loads.Wait()
}

func TestMaxAgeSparesTheListing(t *testing.T) {
	f := newFixture(t)
	f.catalog.PlainTables.MaxAge = settings.Duration(time.Hour)
	tables := f.replica()
	f.putRows("events/a", 1)
	f.load(tables)
	f.putRows("events/b", 2)
	require.EqualValues(t, 1, rowsOf(f.load(tables)))
	require.EqualValues(t, 1, f.walks.Load())
}

func TestTheSweepKeepsWhatAQueryMayNeed(t *testing.T) {
	f := newFixture(t)
	tables, now := f.replica(), time.Now()
	sweepAfter := func(wait time.Duration) (files int) {
		now = now.Add(wait)
		require.NoError(t, tables.Sweep(t.Context(), now))
		require.NoError(t, f.Walk(t.Context(), f.catalog.PlainTables.MetadataLocation, func(storage.Entry) bool { files++; return true }))
		return files
	}
	const perSnapshot, day = 5, retention + time.Minute
	f.putRows("events/a", 1)
	first := f.load(tables)
	require.Equal(t, perSnapshot, sweepAfter(2*buildMargin))
	f.putRows("events/b", 2)
	older, _ := filepath.Glob(f.dir + "/derived/*/*")
	second := f.load(tables)
	all, _ := filepath.Glob(f.dir + "/derived/*/*")
	for _, path := range slices.DeleteFunc(all, func(path string) bool { return slices.Contains(older, path) }) {
		require.NoError(t, os.Chtimes(path, now, now))
	}
	require.Equal(t, 2*perSnapshot, sweepAfter(day), "the first was current less than a day ago")
	require.Equal(t, 2*perSnapshot, sweepAfter(time.Hour))
	_, files := f.read(first)
	require.Len(t, files, 1)
	require.Equal(t, perSnapshot, sweepAfter(day))
	require.Equal(t, second.ETag, f.load(f.replica()).ETag)
	_, files = f.read(second)
	require.Len(t, files, 2)

	f.entry = nil
	require.Equal(t, perSnapshot, sweepAfter(day))
	require.Zero(t, sweepAfter(day))
	records, err := f.store.List(t.Context(), store.Range{Scope: tables.scope()})
	require.NoError(t, err)
	require.Empty(t, records)
	require.FileExists(t, f.dir+"/events/a")
}
