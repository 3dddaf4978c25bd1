package scan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/metadata"
)

// PageOptions say where a page ends: after the first file that reaches a limit.
type PageOptions struct {
	MaxFiles, MaxBytes int
	// Until ends the page after the first manifest that is done later.
	Until time.Time
	// ForPyIceberg writes tasks in the form that this client reads rightly and fastest.
	ForPyIceberg bool
}

// Page is part of a plan.
type Page struct {
	// FileScanTasks and DeleteFiles are the JSON arrays of those names in the protocol.
	FileScanTasks, DeleteFiles []byte
	// Next is nil on the last page.
	Next *Cursor
}

// Page plans from a cursor on.
func (s *Scan) Page(ctx context.Context, from Cursor, options PageOptions) (*Page, error) {
	manifests, err := s.manifests(ctx)
	if err != nil {
		return nil, err
	}
	index, err := s.deleteIndex(ctx, manifests)
	if err != nil {
		return nil, err
	}
	w := s.newPageWriter(options)
	chosen := s.choose(manifests, from.Manifest, false)
	err = s.eachManifest(ctx, manifests, chosen, func(position int, manifest *metadata.Manifest) error {
		listed, first := &manifests[position], 0
		if position == from.Manifest {
			first = from.File
		}
		if position != chosen[0] && time.Now().After(options.Until) {
			w.Next = &Cursor{Manifest: position}
			return errEnough
		}
		return s.eachEntry(listed, manifest, first, func(file int, data entry) error {
			if !s.wants(listed, data.File) {
				return ctx.Err()
			}
			if w.tasks >= options.MaxFiles || len(w.FileScanTasks)+len(w.DeleteFiles) >= options.MaxBytes {
				w.Next = &Cursor{position, file}
				return errEnough
			}
			return w.add(index, data)
		})
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	w.FileScanTasks, w.DeleteFiles = append(w.FileScanTasks, ']'), append(w.DeleteFiles, ']')
	return &w.Page, nil
}

type pageWriter struct {
	Page
	scan    *Scan
	options PageOptions
	tasks   int
	// references holds the position of each delete file on the page.
	references map[*entry]int
	partitions map[partitionKey]*pagePartition
	// negations holds the filter's negation on the partitions of each spec.
	negations map[int32]*predicate
}

func (s *Scan) newPageWriter(options PageOptions) *pageWriter {
	return &pageWriter{
		Page: Page{FileScanTasks: []byte("["), DeleteFiles: []byte("[")}, scan: s, options: options,
		references: map[*entry]int{}, partitions: map[partitionKey]*pagePartition{}, negations: map[int32]*predicate{},
	}
}

type fileScanTask struct {
	DataFile   contentFile    `json:"data-file"`
	References []int          `json:"delete-file-references,omitempty"`
	Residual   jsontext.Value `json:"residual-filter,omitzero"`
}

type contentFile struct {
	Content      string         `json:"content"`
	Path         string         `json:"file-path"`
	Format       string         `json:"file-format"`
	SpecID       int32          `json:"spec-id"`
	Partition    jsontext.Value `json:"partition"`
	Size         int64          `json:"file-size-in-bytes"`
	Records      int64          `json:"record-count"`
	KeyMetadata  *string        `json:"key-metadata,omitzero"`
	SplitOffsets []int64        `json:"split-offsets,omitempty"`
	SortOrderID  *int32         `json:"sort-order-id,omitzero"`
	FirstRowID   *int64         `json:"first-row-id,omitzero"`

	EqualityIDs        []int32 `json:"equality-ids,omitempty"`
	ReferencedDataFile string  `json:"referenced-data-file,omitzero"`
	ContentOffset      *int64  `json:"content-offset,omitzero"`
	ContentSize        *int64  `json:"content-size-in-bytes,omitzero"`

	ColumnSizes byColumn[int64] `json:"column-sizes,omitzero"`
	ValueCounts byColumn[int64] `json:"value-counts,omitzero"`
	NullCounts  byColumn[int64] `json:"null-value-counts,omitzero"`
	NaNCounts   byColumn[int64] `json:"nan-value-counts,omitzero"`
	// Bounds are their binary form in hexadecimal, which is all that Java reads.
	LowerBounds byColumn[string] `json:"lower-bounds,omitzero"`
	UpperBounds byColumn[string] `json:"upper-bounds,omitzero"`
}

type byColumn[V any] struct {
	Keys   []int32 `json:"keys"`
	Values []V     `json:"values"`
}

func (m *byColumn[V]) addIf(known bool, id int32, value V) {
	if known {
		m.Keys, m.Values = append(m.Keys, id), append(m.Values, value)
	}
}

var contentNames = [...]string{metadata.Data: "data", metadata.PositionDeletes: "position-deletes", metadata.EqualityDeletes: "equality-deletes"}

func (w *pageWriter) add(index *DeleteIndex, data entry) error {
	deletes, err := w.scan.deletesOf(index, &data)
	if err != nil {
		return err
	}
	partition, err := w.partition(&data)
	if err == nil && partition.withheld {
		err = w.scan.checkHoldsPartitionColumns(&data)
	}
	if err != nil {
		return err
	}
	task := fileScanTask{DataFile: w.describe(&data, partition), Residual: partition.residual}
	for _, file := range deletes {
		reference, err := w.reference(file)
		if err != nil {
			return err
		}
		task.References = append(task.References, reference)
	}
	for _, id := range w.scan.statsIDs {
		task.DataFile.addStats(id, data.Stats.Of(id))
	}
	w.tasks++
	w.FileScanTasks, err = appendElement(w.FileScanTasks, &task)
	return err
}

// reference returns the position of a delete file on the page, and adds the file if it is not there yet.
func (w *pageWriter) reference(file *entry) (int, error) {
	if position, listed := w.references[file]; listed {
		return position, nil
	}
	partition, err := w.partition(file)
	if err == nil {
		w.DeleteFiles, err = appendElement(w.DeleteFiles, new(w.describe(file, partition)))
	}
	position := len(w.references)
	w.references[file] = position
	return position, err
}

func appendElement(array []byte, element any) ([]byte, error) {
	encoded, err := json.Marshal(element)
	if err != nil {
		return nil, damaged("a file's record cannot be written as JSON: %v", err)
	}
	if len(array) > len("[") {
		array = append(array, ',')
	}
	return append(array, encoded...), nil
}

func (w *pageWriter) describe(e *entry, partition *pagePartition) contentFile {
	file := contentFile{
		Content: contentNames[e.Content], Path: e.Location, Format: e.Format.Value(), SpecID: e.spec.id, Partition: partition.values,
		Size: e.Size, Records: e.Records, SplitOffsets: e.SplitOffsets,
	}
	// PyIceberg takes as long to look up a format in lower case as to parse the rest of a task.
	if w.options.ForPyIceberg {
		file.Format = strings.ToUpper(file.Format)
	}
	// As in Java, offsets that lie beyond the file are not to be trusted.
	if len(e.SplitOffsets) > 0 && slices.Max(e.SplitOffsets) >= e.Size {
		file.SplitOffsets = nil
	}
	if e.SortOrderID != metadata.Unset {
		file.SortOrderID = &e.SortOrderID
	}
	if e.firstRowID != metadata.Unset {
		file.FirstRowID = new(e.firstRowID)
	}
	if rare := e.Rare; rare != nil {
		file.EqualityIDs, file.ReferencedDataFile, file.ContentOffset, file.ContentSize = rare.EqualityIDs, e.onlyDataFile(), rare.ContentOffset, rare.ContentSize
		if rare.KeyMetadata != nil {
			file.KeyMetadata = new(upperHex(*rare.KeyMetadata))
		}
	}
	return file
}

func (f *contentFile) addStats(id int32, stats metadata.ColumnStats) {
	f.ColumnSizes.addIf(stats.Size != metadata.Unset, id, stats.Size)
	f.ValueCounts.addIf(stats.Values != metadata.Unset, id, stats.Values)
	f.NullCounts.addIf(stats.Nulls != metadata.Unset, id, stats.Nulls)
	f.NaNCounts.addIf(stats.NaNs != metadata.Unset, id, stats.NaNs)
	f.LowerBounds.addIf(stats.Lower.Valid, id, upperHex(stats.Lower.Bytes))
	f.UpperBounds.addIf(stats.Upper.Valid, id, upperHex(stats.Upper.Bytes))
}
