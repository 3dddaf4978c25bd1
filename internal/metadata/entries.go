package metadata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"
	"unsafe"

	"icebroker/internal/fault"
	"icebroker/internal/memory"
)

// maxDecodedSize bounds the memory of one decoded manifest or manifest list.
const maxDecodedSize = 256 << 20

// Unset stands for a count, an id or a sequence number that a manifest leaves out.
const Unset = -1

// Content is what a file holds.
type Content uint8

// The contents, by their numbers in a manifest.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// ManifestList is a decoded manifest list.
type ManifestList struct {
	Manifests []ListedManifest
	bytes     int
}

// CacheBytes is the memory that the list holds.
func (l *ManifestList) CacheBytes() int { return l.bytes }

// ListedManifest is a manifest list's record of a manifest.
type ListedManifest struct {
	Location       string             `avro:"manifest_path"`
	Length         int64              `avro:"manifest_length"`
	SpecID         int32              `avro:"partition_spec_id"`
	Content        int32              `avro:"content"`
	SequenceNumber int64              `avro:"sequence_number"`
	SnapshotID     *int64             `avro:"added_snapshot_id"`
	Partitions     []PartitionSummary `avro:"partitions"`
	FirstRowID     *int64             `avro:"first_row_id"`
}

// HoldsDeletes reports whether the manifest's files are delete files.
func (m *ListedManifest) HoldsDeletes() bool { return m.Content != 0 }

// PartitionSummary describes the values that one partition field has in a manifest.
type PartitionSummary struct {
	ContainsNull bool    `avro:"contains_null"`
	ContainsNaN  *bool   `avro:"contains_nan"`
	Lower        *string `avro:"lower_bound"`
	Upper        *string `avro:"upper_bound"`
}

// Manifest is a decoded manifest, without the files that it records as deleted. It depends on the file's bytes alone, so
// what its files inherit from a manifest list is still to be added.
type Manifest struct {
	// SpecID is the one in the header, or 0.
	SpecID int32
	// PartitionFieldIDs holds the id of each field of a file's Partition, or Unset.
	PartitionFieldIDs []int32
	Files             []File
	bytes             int
}

// CacheBytes is the memory that the manifest holds.
func (m *Manifest) CacheBytes() int { return m.bytes }

// File is a data file or a delete file.
type File struct {
	Location  string
	Format    unique.Handle[string]
	Partition Partition
	Stats     Stats

	Records, Size int64
	// SnapshotID, SequenceNumber and FirstRowID are Unset if they are inherited.
	SnapshotID, SequenceNumber, FirstRowID int64
	SplitOffsets                           []int64
	// Rare is nil for most data files.
	Rare        *RareFields
	SortOrderID int32
	Content     Content
	// Added is false for a file that an earlier manifest had.
	Added bool
}

// RareFields are those of delete files and of encrypted files.
type RareFields struct {
	KeyMetadata                *string
	EqualityIDs                []int32
	ReferencedDataFile         *string
	ContentOffset, ContentSize *int64
}

// storedEntry is a manifest's record.
type storedEntry struct {
	Status         int32      `avro:"status"`
	SnapshotID     *int64     `avro:"snapshot_id"`
	SequenceNumber *int64     `avro:"sequence_number"`
	File           storedFile `avro:"data_file"`
}

type storedFile struct {
	Content            int32                  `avro:"content"`
	Location           string                 `avro:"file_path"`
	Format             string                 `avro:"file_format"`
	Partition          map[string]any         `avro:"partition"`
	Records            int64                  `avro:"record_count"`
	Size               int64                  `avro:"file_size_in_bytes"`
	ColumnSizes        []storedMetric[int64]  `avro:"column_sizes"`
	ValueCounts        []storedMetric[int64]  `avro:"value_counts"`
	NullCounts         []storedMetric[int64]  `avro:"null_value_counts"`
	NaNCounts          []storedMetric[int64]  `avro:"nan_value_counts"`
	LowerBounds        []storedMetric[string] `avro:"lower_bounds"`
	UpperBounds        []storedMetric[string] `avro:"upper_bounds"`
	KeyMetadata        *string                `avro:"key_metadata"`
	SplitOffsets       []int64                `avro:"split_offsets"`
	EqualityIDs        []int32                `avro:"equality_ids"`
	SortOrderID        *int32                 `avro:"sort_order_id"`
	FirstRowID         *int64                 `avro:"first_row_id"`
	ReferencedDataFile *string                `avro:"referenced_data_file"`
	ContentOffset      *int64                 `avro:"content_offset"`
	ContentSize        *int64                 `avro:"content_size_in_bytes"`
}

type storedMetric[V any] struct {
	ID    int32 `avro:"key"`
	Value V     `avro:"value"`
}

// The statuses of a manifest's entry.
const (
	statusExisting = iota
	statusAdded
	statusDeleted
)

// DecodeManifestList decodes a whole manifest list. location is for messages.
func DecodeManifestList(location string, content []byte) (*ManifestList, error) {
	const summarySize = int(unsafe.Sizeof(PartitionSummary{})) + 48
	list := new(ManifestList)
	var growth memory.Growth
	file, err := openAvro(content)
	if err == nil {
		err = decodeRecords(file, file.schema.listReader, func(manifest *ListedManifest, stored int) error {
			list.Manifests = append(list.Manifests, *manifest)
			list.bytes += int(unsafe.Sizeof(*manifest)) + stored + len(manifest.Partitions)*summarySize
			return checkDecodedSize(&growth, list.bytes)
		})
	}
	if err != nil {
		return nil, unreadable(location, err)
	}
	return list, nil
}

// DecodeManifest decodes a whole manifest. location is for messages.
func DecodeManifest(location string, content []byte) (*Manifest, error) {
	manifest, err := decodeManifest(content)
	if err != nil {
		return nil, unreadable(location, err)
	}
	return manifest, nil
}

func decodeManifest(content []byte) (*Manifest, error) {
	file, err := openAvro(content)
	if err == nil {
		err = file.schema.checkPartitionType()
	}
	if err != nil {
		return nil, err
	}
	specID, _ := strconv.ParseInt(string(file.header.Metadata["partition-spec-id"]), 10, 32)
	manifest, fields := &Manifest{SpecID: int32(specID)}, file.schema.partitionFields()
	for _, field := range fields {
		manifest.PartitionFieldIDs = append(manifest.PartitionFieldIDs, field.id)
	}
	var packer packer
	var growth memory.Growth
	err = decodeRecords(file, file.schema.manifestReader, func(entry *storedEntry, _ int) error {
		switch {
		case entry.Status == statusDeleted:
			return nil
		case entry.Status != statusExisting && entry.Status != statusAdded:
			return fmt.Errorf("an entry has the unknown status %d", entry.Status)
		case entry.File.Content < 0 || entry.File.Content > int32(EqualityDeletes):
			return fmt.Errorf("a file has the unknown content %d", entry.File.Content)
		case entry.File.Location == "":
			return errors.New("a file has no path")
		}
		decoded := entry.file()
		decoded.Partition, decoded.Stats = packer.partition(fields, entry.File.Partition), packer.stats(&entry.File)
		manifest.Files = append(manifest.Files, decoded)
		manifest.bytes += decoded.Bytes()
		return checkDecodedSize(&growth, manifest.bytes)
	})
	if err != nil {
		return nil, err
	}
	manifest.Files = slices.Clone(manifest.Files) // without the room to grow
	return manifest, nil
}

func (e *storedEntry) file() File {
	stored := &e.File
	file := File{
		// The decoder cuts many strings from one allocation, which the location would keep.
		Location: strings.Clone(stored.Location), Format: unique.Make(strings.ToLower(stored.Format)), Content: Content(stored.Content),
		Records: stored.Records, Size: stored.Size, SplitOffsets: stored.SplitOffsets, Added: e.Status == statusAdded,
		SnapshotID: orUnset(e.SnapshotID), SequenceNumber: orUnset(e.SequenceNumber),
		FirstRowID: orUnset(stored.FirstRowID), SortOrderID: orUnset(stored.SortOrderID),
	}
	if file.Content != Data || stored.KeyMetadata != nil {
		file.Rare = &RareFields{stored.KeyMetadata, stored.EqualityIDs, stored.ReferencedDataFile, stored.ContentOffset, stored.ContentSize}
	}
	return file
}

func orUnset[T int32 | int64](number *T) T {
	if number == nil {
		return Unset
	}
	return *number
}

// Bytes is the memory that the file holds.
func (f *File) Bytes() int {
	const rounding = 40 // of four allocations
	size := int(unsafe.Sizeof(*f)) + len(f.Location) + len(f.Partition) + len(f.Stats) + 8*cap(f.SplitOffsets) + rounding
	if rare, none := f.Rare, ""; rare != nil {
		size += int(unsafe.Sizeof(*rare)) + len(*cmp.Or(rare.KeyMetadata, &none)) + len(*cmp.Or(rare.ReferencedDataFile, &none)) + 4*cap(rare.EqualityIDs) + rounding
	}
	return size
}

func checkDecodedSize(growth *memory.Growth, bytes int) error {
	if bytes > maxDecodedSize {
		return fault.TooLarge.New("it takes more than %d MiB once decoded", maxDecodedSize>>20)
	}
	return growth.To(bytes, "Decoding it")
}
