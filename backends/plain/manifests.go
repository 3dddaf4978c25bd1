package plain

import (
	"bytes"

	"github.com/apache/iceberg-go"
)

const formatVersion = 2

// manifest is one that has been written, with what is remembered of its files.
type manifest struct {
	// Digest is that of its group.
	Digest string  `json:"digest"`
	Path   string  `json:"path"`
	Bytes  int64   `json:"bytes"`
	Notes  fileRef `json:"footers"`
	// Shapes are the indexes, in the index's list, of the columns that its files have.
	Shapes []int `json:"shapes"`

	// listed is nil, and Path empty, if its files have no rows.
	listed iceberg.ManifestFile
	shapes [][]field
}

// encodeManifest lists the files of a group that have rows. It returns no content if there are none.
func (l *layout) encodeManifest(g group, footers map[dataFile]*footer, path string, snapshotID int64) ([]byte, iceberg.ManifestFile, error) {
	var entries []iceberg.ManifestEntry
	for _, dir := range g.directories {
		tuple, err := partitionTuple(l.keys(), dir.values)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range dir.files {
			if footers[file].Rows == 0 {
				continue
			}
			described, err := l.describe(file, footers[file], tuple)
			if err != nil {
				return nil, nil, err
			}
			entries = append(entries, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshotID, nil, nil, described))
		}
	}
	if entries == nil {
		return nil, nil, nil
	}
	var content bytes.Buffer
	listed, err := iceberg.WriteManifest(path, &content, formatVersion, l.spec, l.schema, snapshotID, entries)
	return content.Bytes(), listed, err
}

func (l *layout) describe(file dataFile, f *footer, tuple map[int]any) (iceberg.DataFile, error) {
	err := checkNames(f.Columns)
	if err == nil {
		err = checkReadable(field{Name: "the top level", Kind: kindStruct, Fields: l.dataColumns()}, field{Kind: kindStruct, Fields: f.Columns})
	}
	if err != nil {
		return nil, unservable("file %s does not fit it: %v", file.Path, err)
	}
	values, nulls, lower, upper := map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}
	for name, stats := range f.Statistics {
		column := find(l.dataColumns(), name)
		if column == nil {
			continue
		}
		if f.Julian && stats.hasShiftedValues(*column) {
			return nil, unservable("file %s has values of %s in the Julian calendar, which only Spark converts", file.Path, name)
		}
		id := l.columnID(*column)
		if values[id] = f.Rows; stats.Nulls != nil {
			nulls[id] = *stats.Nulls
		}
		if stats.Lower == nil || stats.Upper == nil {
			continue
		}
		if low, high := stats.Lower.encode(*column), stats.Upper.encode(*column); low != nil && high != nil {
			lower[id], upper[id] = low, high
		}
	}
	builder, err := iceberg.NewDataFileBuilder(l.spec, iceberg.EntryContentData, file.Path, iceberg.ParquetFile, tuple, nil, nil, f.Rows, file.Size)
	if err != nil {
		return nil, err
	}
	return builder.ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper).Build(), nil
}

func totalsOf(manifests []manifest) (files, rows, size int64) {
	for _, m := range manifests {
		if m.listed != nil {
			files, rows, size = files+int64(m.listed.AddedDataFiles()), rows+m.listed.AddedRows(), size+m.Bytes
		}
	}
	return files, rows, size
}
