package metadata

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scannedTable is a table whose snapshots a test adds and removes at will.
type scannedTable struct {
	t         *testing.T
	version   int
	files     bucket
	snapshots map[int64]string
	// manifests holds, for each snapshot ever made, the ids of the snapshots that wrote its manifests.
	manifests map[int64][]int64
}

func newScannedTable(t *testing.T, version int) *scannedTable {
	return &scannedTable{t, version, bucket{}, map[int64]string{}, map[int64][]int64{}}
}

func listOf(id int64) string     { return fmt.Sprintf("%s/metadata/snap-%d.avro", home, id) }
func manifestOf(id int64) string { return fmt.Sprintf("%s/metadata/m%d.avro", home, id) }

// add makes a snapshot with a new manifest and those of its parent. A cherry-pick has those of picked too.
func (s *scannedTable) add(parent, picked, sequence, timestamp int64) int64 {
	id := int64(len(s.manifests) + 1)
	s.files.manifest(s.t, s.version, id)
	s.manifests[id] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.manifests[parent], s.manifests[picked], []int64{id}))))
	var listed []iceberg.ManifestFile
	for _, writer := range s.manifests[id] {
		listed = append(listed, iceberg.NewManifestFile(s.version, manifestOf(writer), 1, 0, writer).SequenceNum(writer, writer).Build())
	}
	var out bytes.Buffer
	require.NoError(s.t, iceberg.WriteManifestList(s.version, &out, id, nil, &id, 0, listed))
	s.files[listOf(id)] = out.Bytes()
	s.snapshots[id] = fmt.Sprintf(`{"snapshot-id":%d,"parent-snapshot-id":%d,"sequence-number":%d,"timestamp-ms":%d,"manifest-list":%q}`,
		id, parent, sequence*int64(s.version-1), timestamp, listOf(id))
	return id
}

// document lists the snapshots in no order, as some writers do.
func (s *scannedTable) document() *Document {
	document, err := indexDocument([]byte(`{"location":"` + home + `","snapshots":[` +
		strings.Join(slices.Collect(maps.Values(s.snapshots)), ",") + `]}`))
	require.NoError(s.t, err)
	return document
}

// scan passes the mark through JSON.
func (s *scannedTable) scan(mark *ScanMark) (visited, read []string) {
	next, err := ScanFiles(s.t.Context(), s.document(), *mark, func(ctx context.Context, location string) ([]byte, error) {
		read = append(read, location)
		return s.files.read(ctx, location)
	}, func(location string) { visited = append(visited, location) })
	require.NoError(s.t, err)
	stored, err := json.Marshal(next)
	require.NoError(s.t, err)
	require.Less(s.t, len(stored), 1024)
	*mark = ScanMark{}
	require.NoError(s.t, json.Unmarshal(stored, mark))
	return visited, read
}

func TestScanFilesVisitsAllButMetadataFiles(t *testing.T) {
	for version := 1; version <= 3; version++ {
		doc, files := tableWithFiles(t, version)
		var visited []string
		_, err := ScanFiles(t.Context(), doc, ScanMark{}, files.read, func(location string) { visited = append(visited, location) })
		require.NoError(t, err)
		delete(files, lastFile)
		delete(files, storedAt)
		assert.ElementsMatch(t, slices.Collect(maps.Keys(files)), visited)
	}
}

func TestScanFilesLeavesOutDeletedFiles(t *testing.T) {
	table := newScannedTable(t, 2)
	id := table.add(0, 0, 1, 1)
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, "s3://b/gone", iceberg.ParquetFile, nil, nil, nil, 1, 1)
	require.NoError(t, err)
	var out bytes.Buffer
	_, err = iceberg.WriteManifest(manifestOf(id), &out, 2, *iceberg.UnpartitionedSpec, iceberg.NewSchema(0), id,
		[]iceberg.ManifestEntry{iceberg.NewManifestEntry(iceberg.EntryStatusDELETED, &id, &id, &id, file.Build())})
	require.NoError(t, err)
	table.files[manifestOf(id)] = out.Bytes()
	visited, _ := table.scan(new(ScanMark))
	assert.Equal(t, []string{manifestOf(id), listOf(id)}, visited)
}

func TestScanFilesReadsOnlyNewManifests(t *testing.T) {
	for version := 1; version <= 2; version++ {
		table, mark := newScannedTable(t, version), ScanMark{}
		for id := range int64(40) {
			table.add(id, 0, id+1, id+1)
		}
		table.scan(&mark)
		_, read := table.scan(&mark)
		assert.Empty(t, read)

		table.add(40, 0, 41, 41)
		assert.False(t, mark.Expired(table.document()))
		_, read = table.scan(&mark)
		assert.Equal(t, []string{listOf(40), listOf(41), manifestOf(41)}, read)

		delete(table.snapshots, 1)
		assert.True(t, mark.Expired(table.document()))
		_, read = table.scan(&mark)
		assert.ElementsMatch(t, []string{listOf(2), listOf(3), listOf(4), listOf(5), listOf(6), listOf(7)}, read)
	}
}

func TestScanFilesReturnsToAManifestThatWasMissing(t *testing.T) {
	table, mark := newScannedTable(t, 2), ScanMark{}
	manifest := manifestOf(table.add(0, 0, 1, 1))
	content := table.files[manifest]
	delete(table.files, manifest)
	table.scan(&mark)
	table.files[manifest] = content
	visited, _ := table.scan(&mark)
	assert.Contains(t, visited, home+"/data/1-0.parquet")
}

// The history has branches, cherry-picks, expiry, clocks and sequence numbers that repeat or run backwards, and
// returns to earlier metadata, which bring expired snapshots back.
func TestScanFilesMissesNothingInAnyHistory(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 7))
		table, mark := newScannedTable(t, 1+int(seed%2)), ScanMark{}
		earlier := []map[int64]string{{}}
		var scanned map[int64]string
		known := map[string]bool{}
		for step := range int64(60) {
			anyID := func() int64 { return random.Int64N(int64(len(table.manifests) + 1)) }
			switch choice := random.IntN(10); {
			case choice < 6:
				table.add(anyID(), anyID()*random.Int64N(2), step+5-random.Int64N(5), step+5-random.Int64N(5))
			case choice < 9:
				delete(table.snapshots, anyID())
			default:
				table.snapshots = maps.Clone(earlier[random.IntN(len(earlier))])
			}
			if earlier = append(earlier, maps.Clone(table.snapshots)); random.IntN(2) == 0 {
				continue
			}
			for id := range scanned {
				require.True(t, table.snapshots[id] != "" || mark.Expired(table.document()), "seed %d, step %d", seed, step)
			}
			visited, _ := table.scan(&mark)
			// Only what the last scan's snapshots held may be left out, since a caller may have forgotten the rest.
			held := map[string]bool{}
			for id := range table.snapshots {
				held[listOf(id)] = true
				for _, writer := range table.manifests[id] {
					held[manifestOf(writer)], held[fmt.Sprintf("%s/data/%d-1.parquet", home, writer)] = true, true
				}
			}
			for file := range held {
				require.True(t, known[file] || slices.Contains(visited, file), "seed %d, step %d: %s", seed, step, file)
			}
			known, scanned = held, maps.Clone(table.snapshots)
		}
	}
}
