package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"icebroker/internal/metadata"
)

// maxPartitions bounds those that a Health lists.
const maxPartitions = 100_000

// Health describes the files of a table's current snapshot.
type Health struct {
	SnapshotID *int64 `json:"snapshot-id,omitzero"`
	// SmallBelow is the size under which a data file is small.
	SmallBelow int64      `json:"small-below-bytes"`
	Total      FileCounts `json:"total"`
	// Partitions has those with the most small files and delete files first.
	Partitions []*PartitionHealth `json:"partitions"`
	// Truncated says that there are more partitions. Total counts them too.
	Truncated bool `json:"truncated,omitzero"`
}

// FileCounts describe a table or a partition. Records includes those that delete files remove.
type FileCounts struct {
	DataFiles   int64 `json:"data-files"`
	DataBytes   int64 `json:"data-bytes"`
	Records     int64 `json:"records"`
	SmallFiles  int64 `json:"small-files"`
	DeleteFiles int64 `json:"delete-files"`
	DeleteBytes int64 `json:"delete-bytes"`
	Manifests   int64 `json:"manifests"`
}

// PartitionHealth describes one partition of one spec.
type PartitionHealth struct {
	SpecID int32 `json:"spec-id"`
	// Partition is spelled as in day=2026-01-31/region=eu.
	Partition  string `json:"partition"`
	FileCounts `json:",embed"`

	lastManifest *metadata.ListedManifest
}

func (c *FileCounts) add(file *metadata.File, smallBelow int64) {
	if file.Content != metadata.Data {
		// Deletion vectors share a file.
		c.DeleteFiles, c.DeleteBytes = c.DeleteFiles+1, c.DeleteBytes+*cmp.Or(file.Rare.ContentSize, &file.Size)
		return
	}
	c.DataFiles, c.DataBytes, c.Records = c.DataFiles+1, c.DataBytes+file.Size, c.Records+max(file.Records, 0)
	if file.Size < smallBelow {
		c.SmallFiles++
	}
}

// Health counts the files of the current snapshot.
func (t *Table) Health(ctx context.Context, source Source, smallBelow int64) (*Health, error) {
	pinned, _ := t.Pin(Request{}) // a blank request is valid
	s, err := t.Scan(pinned, source)
	if err != nil {
		return nil, err
	}
	manifests, err := s.manifests(ctx)
	if err != nil {
		return nil, err
	}
	health := &Health{SnapshotID: pinned.Request.SnapshotID, SmallBelow: smallBelow, Total: FileCounts{Manifests: int64(len(manifests))}}
	partitions := map[partitionKey]*PartitionHealth{}
	all := append(s.choose(manifests, 0, false), s.choose(manifests, 0, true)...)
	err = s.eachManifest(ctx, manifests, all, func(position int, manifest *metadata.Manifest) error {
		listed := &manifests[position]
		return s.eachEntry(listed, manifest, 0, func(_ int, e entry) error {
			health.Total.add(e.File, smallBelow)
			partition := partitions[e.partitionKey()]
			if partition == nil {
				if health.Truncated = len(partitions) == maxPartitions; health.Truncated {
					return nil
				}
				partition = &PartitionHealth{SpecID: e.spec.id, Partition: t.partitionName(&e)}
				partitions[e.partitionKey()], health.Partitions = partition, append(health.Partitions, partition)
			}
			if partition.add(e.File, smallBelow); partition.lastManifest != listed {
				partition.Manifests, partition.lastManifest = partition.Manifests+1, listed
			}
			return nil
		})
	})
	slices.SortFunc(health.Partitions, func(a, b *PartitionHealth) int {
		return cmp.Or(cmp.Compare(b.SmallFiles+b.DeleteFiles, a.SmallFiles+a.DeleteFiles), cmp.Compare(a.SpecID, b.SpecID), strings.Compare(a.Partition, b.Partition))
	})
	return health, err
}

func (t *Table) partitionName(e *entry) string {
	var parts []string
	for position, field := range e.spec.fields {
		if !field.transform.isVoid() {
			parts = append(parts, field.name+"="+t.partitionText(field, e.Partition.Value(position)))
		}
	}
	return strings.Join(parts, "/")
}

func (t *Table) partitionText(field partitionField, stored metadata.Optional) string {
	result := field.transform.resultType(cmp.Or(t.columns[field.sourceID], new(column)).valueType)
	switch v, ok := result.decode(stored); {
	case !stored.Valid:
		return "null"
	case !ok:
		return upperHex(stored.Bytes)
	case field.transform.isOfTime():
		return field.transform.ToHumanStrType(iceberg.PrimitiveTypes.Int32, int32(v.number))
	default:
		return fmt.Sprint(result.jsonValue(v))
	}
}
