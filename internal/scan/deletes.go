package scan

import (
	"cmp"
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
)

// maxDeleteIndexSize bounds the memory of the delete files in the partitions that a scan reads.
const maxDeleteIndexSize = 256 << 20

// filePathID is the column of a position delete file that names data files.
const filePathID = math.MaxInt32 - 101

// DeleteIndex finds the delete files that apply to a data file. It never changes.
type DeleteIndex struct {
	// Each list is sorted by sequence number.
	global      []*entry
	byPartition map[partitionKey][]*entry
	byDataFile  map[string][]*entry
	bytes       int
}

type partitionKey struct {
	specID    int32
	partition metadata.Partition
}

func (e *entry) partitionKey() partitionKey { return partitionKey{e.spec.id, e.Partition} }

func (e *entry) isVector() bool { return e.Format.Value() == "puffin" }

// onlyDataFile returns the one file in which a position delete file deletes rows, or "".
func (e *entry) onlyDataFile() string {
	if e.Content != metadata.PositionDeletes {
		return ""
	}
	if named := e.Rare.ReferencedDataFile; named != nil {
		return *named
	}
	if paths := e.Stats.Of(filePathID); paths.Lower == paths.Upper {
		return paths.Lower.Bytes
	}
	return ""
}

// CacheBytes is the memory that the index holds.
func (d *DeleteIndex) CacheBytes() int { return d.bytes }

func (s *Scan) deleteIndex(ctx context.Context, manifests []metadata.ListedManifest) (*DeleteIndex, error) {
	chosen := s.choose(manifests, 0, true)
	if len(chosen) == 0 {
		return new(DeleteIndex), nil
	}
	key, err := json.Marshal([]any{s.snapshot.ManifestList, s.pinned})
	if err != nil {
		return nil, err
	}
	return s.source.Deletes(ctx, string(key), func(ctx context.Context) (*DeleteIndex, error) {
		index := &DeleteIndex{byPartition: map[partitionKey][]*entry{}, byDataFile: map[string][]*entry{}}
		err := s.eachManifest(ctx, manifests, chosen, func(position int, manifest *metadata.Manifest) error {
			return s.eachEntry(&manifests[position], manifest, 0, func(_ int, e entry) error {
				if e.Content == metadata.EqualityDeletes && !s.filter.onColumns(e.Rare.EqualityIDs).mayMatchFile(e.File) {
					return nil
				}
				return index.add(e)
			})
		})
		index.sort()
		return index, err
	})
}

// onColumns drops the tests of other columns. An equality delete removes rows whatever their other columns hold.
func (p *predicate) onColumns(ids []int32) *predicate {
	return p.mapTests(func(test *predicate) *predicate {
		if slices.Contains(ids, test.term.column.id) {
			return test
		}
		return everything
	})
}

func (d *DeleteIndex) add(e entry) error {
	const mapEntrySize = 80
	if d.bytes += e.Bytes() + int(unsafe.Sizeof(e)) + mapEntrySize; d.bytes > maxDeleteIndexSize {
		return fault.TooLarge.New("The list of the scan's delete files takes more than %d MiB: compact the table, or plan on the client", maxDeleteIndexSize>>20)
	}
	e.File = new(*e.File) // so that the index does not keep the whole manifest
	switch dataFile := e.onlyDataFile(); {
	case dataFile != "":
		d.byDataFile[dataFile] = append(d.byDataFile[dataFile], &e)
	case e.isVector():
		return damaged("the deletion vector in %s names no data file", e.Location)
	case e.Content == metadata.EqualityDeletes && e.spec.isUnpartitioned():
		d.global = append(d.global, &e)
	default:
		d.byPartition[e.partitionKey()] = append(d.byPartition[e.partitionKey()], &e)
	}
	return nil
}

func (d *DeleteIndex) sort() {
	bySequence := func(a, b *entry) int { return cmp.Compare(a.sequenceNumber, b.sequenceNumber) }
	slices.SortStableFunc(d.global, bySequence)
	for _, files := range d.byPartition {
		slices.SortStableFunc(files, bySequence)
	}
	for _, files := range d.byDataFile {
		slices.SortStableFunc(files, bySequence)
	}
}

// deletesOf returns the delete files that apply to a data file.
func (s *Scan) deletesOf(index *DeleteIndex, data *entry) (deletes []*entry, err error) {
	own := index.byDataFile[data.Location]
	for _, file := range own {
		if !file.isVector() {
			continue
		}
		if deletes != nil || file.sequenceNumber < data.sequenceNumber {
			return nil, damaged("%s has a second deletion vector, or one that is older than itself", data.Location)
		}
		deletes = append(deletes, file)
	}
	// A vector holds all that position delete files ever deleted in its data file.
	hasVector := deletes != nil
	for _, files := range [][]*entry{index.global, index.byPartition[data.partitionKey()], own} {
		first, _ := slices.BinarySearchFunc(files, data.sequenceNumber, func(file *entry, number int64) int { return cmp.Compare(file.sequenceNumber, number) })
		for _, file := range files[first:] {
			if file.Content == metadata.PositionDeletes && !hasVector ||
				file.Content == metadata.EqualityDeletes && file.sequenceNumber > data.sequenceNumber && s.mayShareKeys(data.File, file.File) {
				deletes = append(deletes, file)
			}
		}
	}
	return deletes, nil
}

// mayShareKeys is false if the statistics of a key column show that an equality delete file matches no row of a data file.
func (s *Scan) mayShareKeys(data, deletes *metadata.File) bool {
	for _, id := range deletes.Rare.EqualityIDs {
		c := s.table.columns[id]
		if c == nil || c.kind == kindOther {
			continue
		}
		a, b := columnExtent(c, data), columnExtent(c, deletes)
		apart := a.hasLower && b.hasUpper && a.lower.compare(b.upper) > 0 || b.hasLower && a.hasUpper && b.lower.compare(a.upper) > 0
		if shared := a.nulls && b.nulls || a.nans && b.nans || a.others && b.others && !apart; !shared {
			return false
		}
	}
	return true
}
