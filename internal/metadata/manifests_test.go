package metadata

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
)

const (
	listSchema = `{"type":"record","name":"manifest_file","fields":[{"name":"manifest_path","type":"string"},
		{"name":"manifest_length","type":"long"},{"name":"partition_spec_id","type":"int"}]}`
	someList, someManifest = home + "/metadata/snap-1.avro", home + "/metadata/m1.avro"
)

// manifestSchema has only the fields that a walk needs.
func manifestSchema(partitionFields string) string {
	return `{"type":"record","name":"manifest_entry","fields":[{"name":"status","type":"int"},{"name":"data_file","type":{"type":"record",
		"name":"r2","fields":[{"name":"file_path","type":"string"},{"name":"partition","type":{"type":"record","name":"r102",
		"fields":[` + partitionFields + `]}}]}}]}`
}

func avroString(text string) []byte {
	return append(binary.AppendVarint(nil, int64(len(text))), text...)
}
func listRecord(path string) []byte { return append(avroString(path), 0, 0) }
func entryRecord(path string) []byte {
	return append(binary.AppendVarint(nil, int64(iceberg.EntryStatusADDED)), avroString(path)...)
}

func headerBytes(tb testing.TB, schema, codec string) []byte {
	header, err := avroHeaderSchema.Encode(&avroHeader{Magic: avroMagic, Metadata: map[string][]byte{"avro.schema": []byte(schema), "avro.codec": []byte(codec)}})
	require.NoError(tb, err)
	return header
}

func blockOf(tb testing.TB, codecName string, count int, records []byte) []byte {
	codec, err := avroCodec(codecName)
	require.NoError(tb, err)
	if codec != nil {
		defer codec.Close()
		records, err = codec.Compress(records)
		require.NoError(tb, err)
	}
	block, err := avroBlockSchema.Encode(&avroBlock{Count: int64(count), Records: records})
	require.NoError(tb, err)
	return block
}

// repeatedRecord is a container file with blocks times perBlock copies of a record.
func repeatedRecord(tb testing.TB, schema, codec string, record []byte, perBlock, blocks int) []byte {
	return append(headerBytes(tb, schema, codec), bytes.Repeat(blockOf(tb, codec, perBlock, bytes.Repeat(record, perBlock)), blocks)...)
}

func walkList(tb testing.TB, files bucket, visit func([]string) error) error {
	return WalkFiles(context.Background(), newTable(tb, 2, 1).JSON(), lastFile, files.read, visit)
}

func withManifest(tb testing.TB, manifest []byte) bucket {
	return bucket{someList: repeatedRecord(tb, listSchema, "null", listRecord(someManifest), 1, 1), someManifest: manifest}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// peakHeap samples the live heap while work runs.
func peakHeap(work func()) (peak int) {
	before, done := liveHeap(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return peak
		case <-time.After(10 * time.Millisecond):
			peak = max(peak, liveHeap()-before)
		}
	}
}

func TestASmallListThatInflatesToGigabytesIsRefused(t *testing.T) {
	record := listRecord(strings.Repeat("a", 1<<20))
	for _, codec := range []string{"deflate", "zstandard"} {
		list := repeatedRecord(t, listSchema, codec, record, 4, 400) // 1.6 GiB, in blocks that are within their limit
		require.Less(t, len(list), 2<<20, codec)
		var err error
		assert.Less(t, peakHeap(func() {
			err = walkList(t, bucket{someList: list}, func([]string) error { return assert.AnError })
		}), 128<<20, codec)
		requireFault(t, err, fault.TooLarge, someList+" as a manifest or a manifest list: it decompresses to more than 512 MiB")
	}
}

func TestAFilePastALimitOrOfAnotherKindIsRefused(t *testing.T) {
	var doubling []string
	for level := range 40 {
		inner := fmt.Sprintf(`"d%d"`, level-1)
		if level == 0 {
			inner = `"null"`
		}
		doubling = append(doubling, fmt.Sprintf(
			`{"name":"f%[1]d","type":{"type":"record","name":"d%[1]d","fields":[{"name":"a","type":%[2]s},{"name":"b","type":%[2]s}]}}`, level, inner))
	}
	withPartition := func(field string) []byte {
		return repeatedRecord(t, manifestSchema(field), "null", append(entryRecord("f"), 0), 1, 1)
	}
	plain := manifestSchema("")
	whole := repeatedRecord(t, plain, "deflate", entryRecord("f"), 2, 1)
	tests := map[string]struct {
		manifest []byte
		kind     fault.Kind
		message  string
	}{
		"a large record":                      {repeatedRecord(t, plain, "snappy", entryRecord(strings.Repeat("a", maxAvroRecordSize)), 1, 1), fault.TooLarge, "a record is larger than 4 MiB"},
		"a large schema":                      {headerBytes(t, plain+strings.Repeat(" ", maxAvroSchemaSize), "null"), fault.TooLarge, "larger than 256 KiB"},
		"a large header":                      {headerBytes(t, strings.Repeat(" ", maxAvroHeaderSize), "null"), fault.IllegalArgument, "header of at most 16 MiB"},
		"a schema that doubles at each level": {withPartition(strings.Join(doubling, ",")), fault.TooLarge, "more than 2000 types"},
		"a recursive schema":                  {withPartition(`{"name":"p","type":["null","r2"]}`), fault.TooLarge, "recursive"},
		"a list as a partition value":         {withPartition(`{"name":"p","type":["null",{"type":"array","items":"int"}]}`), fault.IllegalArgument, "not of a primitive type"},
		"a list of empty values":              {withPartition(`{"name":"p","type":{"type":"array","items":"null"}}`), fault.TooLarge, "take no bytes"},
		"a list in place of a manifest":       {repeatedRecord(t, listSchema, "null", listRecord("f"), 1, 1), fault.IllegalArgument, "no data_file"},
		"a file cut short":                    {whole[:len(whole)-1], fault.IllegalArgument, "cut short"},
		"too high a count":                    {append(headerBytes(t, plain, "null"), blockOf(t, "null", 1<<30, entryRecord("f"))...), fault.IllegalArgument, someManifest},
		"too low a count":                     {append(headerBytes(t, plain, "null"), blockOf(t, "null", 1, bytes.Repeat(entryRecord("f"), 2))...), fault.IllegalArgument, "count of records"},
		"an unknown codec":                    {headerBytes(t, plain, "bzip2"), fault.IllegalArgument, `"bzip2" is not supported`},
	}
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		test := tests["a file cut short"]
		test.manifest, test.message = append(headerBytes(t, plain, codec), blockOf(t, codec, 1, make([]byte, maxAvroBlockSize+1))...), "more than 64 MiB"
		tests["a large block of "+codec] = test
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			err := walkList(t, withManifest(t, test.manifest), func([]string) error { return assert.AnError })
			requireFault(t, err, test.kind, test.message)
		})
	}
}

func TestAWalkHoldsOneBlockAndOneBatch(t *testing.T) {
	const perBlock, blocks = 700, 100 // 70 MB of locations
	path := home + "/" + strings.Repeat("a", 1000)
	for name, files := range map[string]bucket{
		"of a manifest": withManifest(t, repeatedRecord(t, manifestSchema(""), "zstandard", entryRecord(path), perBlock, blocks)),
		"of a list":     {someList: repeatedRecord(t, listSchema, "zstandard", listRecord(path), perBlock, blocks)},
	} {
		t.Run(name, func(t *testing.T) {
			before, peak, visits := liveHeap(), 0, 0
			require.NoError(t, walkList(t, files, func(locations []string) error {
				if visits += len(locations); locations[0] == path && visits%(10*visitBatch) <= 1 {
					peak = max(peak, liveHeap()-before)
				}
				return nil
			}))
			assert.Positive(t, peak)
			assert.Less(t, peak, 16<<20)
			if files[someManifest] != nil {
				assert.Greater(t, visits, perBlock*blocks)
			}
		})
	}
}

func TestEveryEntryIsReadWithEveryCodec(t *testing.T) {
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		var want, got []string
		manifest := headerBytes(t, manifestSchema(""), codec)
		for _, count := range []int{1, 0, 2*recordsPerBatch - 1, 7} {
			var records []byte
			for range count {
				want = append(want, fmt.Sprint(home, "/data/", len(want)))
				records = append(records, entryRecord(want[len(want)-1])...)
			}
			manifest = append(manifest, blockOf(t, codec, count, records)...)
		}
		require.NoError(t, readManifest(manifestRef{location: someManifest}, manifest, false, func(batch []string) error {
			got = append(got, batch...)
			return nil
		}), codec)
		assert.True(t, slices.Equal(want, got), codec)
	}
}

func TestDeleteFilesAndDeletedEntriesAreWalked(t *testing.T) {
	const deletes, removed = home + "/data/deletes.parquet", home + "/data/removed.parquet"
	id, spec := int64(1), *iceberg.UnpartitionedSpec
	entry := func(path string) iceberg.ManifestEntry {
		file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentPosDeletes, path, iceberg.ParquetFile, nil, nil, nil, 1, 1)
		require.NoError(t, err)
		return iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &id, &id, &id, file.Build())
	}
	var manifest, list bytes.Buffer
	writer, err := iceberg.NewManifestWriter(2, &manifest, spec, iceberg.NewSchema(0), id, iceberg.WithManifestWriterContent(iceberg.ManifestContentDeletes))
	require.NoError(t, err)
	require.NoError(t, writer.Add(entry(deletes)))
	require.NoError(t, writer.Delete(entry(removed)))
	require.NoError(t, writer.Close())
	listed := iceberg.NewManifestFile(2, someManifest, 1, 0, id).Content(iceberg.ManifestContentDeletes).SequenceNum(id, id).Build()
	require.NoError(t, iceberg.WriteManifestList(2, &list, id, nil, &id, 0, []iceberg.ManifestFile{listed}))

	mislabelled := bytes.Replace(manifest.Bytes(), slices.Concat(avroString("content"), avroString("deletes")), slices.Concat(avroString("content"), avroString("data")), 1)
	require.NotEqual(t, manifest.Bytes(), mislabelled)
	for _, content := range [][]byte{manifest.Bytes(), mislabelled} {
		var visited []string
		require.NoError(t, walkList(t, bucket{someList: list.Bytes(), someManifest: content}, func(locations []string) error {
			visited = append(visited, locations...)
			return nil
		}))
		assert.Equal(t, []string{deletes, removed, someManifest, someList}, visited[:4])
	}
}

func TestAPanicOfTheLibraryIsARefusal(t *testing.T) {
	manifest := repeatedRecord(t, manifestSchema(`{"name":"p","field-id":1000,"type":["null","int"]}`), "null", append(entryRecord("f"), 0), 1, 1)
	file, err := openAvro(manifest)
	require.NoError(t, err)
	err = decodeBatches(someManifest, file, nil, func([]string) error { return nil }, func(io.Reader) ([]string, error) { panic("index out of range") })
	requireFault(t, err, fault.IllegalArgument, "index out of range")
}

func FuzzManifests(f *testing.F) {
	f.Add(repeatedRecord(f, listSchema, "null", listRecord(someManifest), 2, 2))
	f.Add(repeatedRecord(f, manifestSchema(`{"name":"p","field-id":1000,"type":["null","int"]}`), "null", append(entryRecord("f"), 0), 2, 2))
	f.Add(repeatedRecord(f, manifestSchema(""), "deflate", entryRecord("f"), 2, 2))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, err := range []error{
			readManifestList(someList, content, func([]manifestRef) error { return nil }),
			readManifest(manifestRef{location: someManifest}, content, false, func([]string) error { return nil }),
		} {
			require.True(t, err == nil || fault.IsRefusal(err), "%v", err)
		}
	})
}
