package scan

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"icebroker/internal/metadata"
)

// Source gives a scan its table's manifests, which it does not change. It is safe for concurrent use.
type Source interface {
	ManifestList(ctx context.Context, location string) (*metadata.ManifestList, error)
	// Manifest is given the length that the manifest list records, or 0.
	Manifest(ctx context.Context, location string, length int64) (*metadata.Manifest, error)
	// CachedManifest returns a manifest that Manifest would return at once, or nil.
	CachedManifest(location string, length int64) *metadata.Manifest
	// Deletes returns what build does, and may keep it under key for the later pages of a scan.
	Deletes(ctx context.Context, key string, build func(context.Context) (*DeleteIndex, error)) (*DeleteIndex, error)
	// Compute runs work that keeps a core busy and waits for nothing, once a core can be spared.
	Compute(ctx context.Context, work func() error) error
}

// Manifests that are not cached are read in batches of at most this many, and of about this many stored bytes.
const (
	batchManifests = 16
	batchBytes     = 8 << 20
)

// Scan is a request that is bound to its table. It is not safe for concurrent use.
type Scan struct {
	table  *Table
	source Source
	pinned Pinned
	// snapshot is nil in a table without data.
	snapshot         *snapshot
	columns          *binder
	filter, negation *predicate
	statsIDs         []int32
	// projections holds the filter on the partitions of each spec.
	projections map[int32]*predicate
	// appended holds the snapshots of an incremental scan, and is nil in any other.
	appended map[int64]bool
}

// Cursor is a position among the files of a scan, whether they match or not. The zero Cursor is the start.
type Cursor struct {
	Manifest int `json:"manifest"`
	File     int `json:"file"`
}

// entry is a file, with what it inherits from its manifest.
type entry struct {
	*metadata.File
	spec                       *spec
	sequenceNumber, firstRowID int64
}

// unlistedSpec marks a manifest that a snapshot of format version 1 names without a list. Its header has its spec.
const unlistedSpec = metadata.Unset

func (s *Scan) manifestsOf(ctx context.Context, of *snapshot) ([]metadata.ListedManifest, error) {
	if of.ManifestList != "" {
		list, err := s.source.ManifestList(ctx, of.ManifestList)
		if err != nil {
			return nil, err
		}
		return list.Manifests, nil
	}
	if of.Manifests == nil {
		return nil, damaged("its snapshot %d names no manifests", of.ID)
	}
	manifests := make([]metadata.ListedManifest, len(of.Manifests))
	for i, location := range of.Manifests {
		manifests[i] = metadata.ListedManifest{Location: location, SpecID: unlistedSpec}
	}
	return manifests, nil
}

// manifests returns those of the scan, always in the same order.
func (s *Scan) manifests(ctx context.Context) ([]metadata.ListedManifest, error) {
	switch start := s.pinned.Request.StartSnapshotID; {
	case s.snapshot == nil:
		return nil, nil
	case start != nil:
		return s.appendedManifests(ctx, *start)
	}
	return s.manifestsOf(ctx, s.snapshot)
}

func (s *Scan) appendedManifests(ctx context.Context, start int64) ([]metadata.ListedManifest, error) {
	appends, err := s.table.appendsSince(start, s.snapshot)
	if err != nil {
		return nil, err
	}
	s.appended = map[int64]bool{}
	for _, each := range appends {
		s.appended[each.ID] = true
	}
	var appended []metadata.ListedManifest
	seen := map[string]bool{}
	for batch := range slices.Chunk(appends, batchManifests) {
		lists := make([][]metadata.ListedManifest, len(batch))
		reads, ctx := errgroup.WithContext(ctx)
		for i, each := range batch {
			reads.Go(func() (err error) { lists[i], err = s.manifestsOf(ctx, each); return err })
		}
		if err := reads.Wait(); err != nil {
			return nil, err
		}
		for _, list := range lists {
			for _, listed := range list {
				if !listed.HoldsDeletes() && (listed.SnapshotID == nil || s.appended[*listed.SnapshotID]) && !seen[listed.Location] {
					appended, seen[listed.Location] = append(appended, listed), true
				}
			}
		}
	}
	return appended, nil
}

func (s *Scan) projection(spec *spec) *predicate {
	if s.projections[spec.id] == nil {
		s.projections[spec.id] = s.filter.project(spec)
	}
	return s.projections[spec.id]
}

// choose returns the positions, from first on, of the data or delete manifests that may hold a match.
func (s *Scan) choose(manifests []metadata.ListedManifest, first int, deletes bool) (chosen []int) {
	for i := first; i < len(manifests); i++ {
		listed := &manifests[i]
		spec := s.table.specs[listed.SpecID]
		if listed.HoldsDeletes() == deletes && (spec == nil || len(listed.Partitions) != len(spec.fields) ||
			s.projection(spec).mayMatch(func(t *term) extent { return t.extentInManifest(&listed.Partitions[t.position]) })) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// errEnough ends a walk early.
var errEnough = errors.New("the page is full")

// eachManifest visits the manifests at the chosen positions, in order.
func (s *Scan) eachManifest(ctx context.Context, manifests []metadata.ListedManifest, chosen []int, visit func(position int, manifest *metadata.Manifest) error) error {
	for len(chosen) > 0 {
		batch, err := s.readBatch(ctx, manifests, chosen)
		if err != nil {
			return err
		}
		err = s.source.Compute(ctx, func() (err error) {
			for i := 0; err == nil && i < len(batch); i++ {
				err = visit(chosen[i], batch[i])
			}
			return err
		})
		if err != nil {
			return err
		}
		chosen = chosen[len(batch):]
	}
	return nil
}

// readBatch returns the first few of the chosen manifests.
func (s *Scan) readBatch(ctx context.Context, manifests []metadata.ListedManifest, chosen []int) ([]*metadata.Manifest, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	batch := make([]*metadata.Manifest, min(len(chosen), batchManifests))
	reads, ctx := errgroup.WithContext(ctx)
	count := 0
	for bytes := int64(0); count < len(batch) && bytes < batchBytes; count++ {
		listed, into := &manifests[chosen[count]], &batch[count]
		if *into = s.source.CachedManifest(listed.Location, listed.Length); *into == nil {
			reads.Go(func() (err error) { *into, err = s.source.Manifest(ctx, listed.Location, listed.Length); return err })
		}
		bytes += min(max(listed.Length, 0), batchBytes)
	}
	return batch[:count], reads.Wait()
}

// eachEntry visits a manifest's files, from first on, that lie in a partition that may match.
func (s *Scan) eachEntry(listed *metadata.ListedManifest, manifest *metadata.Manifest, first int, visit func(position int, e entry) error) error {
	spec, err := s.specOf(listed, manifest)
	if err != nil {
		return err
	}
	projection := s.projection(spec)
	var rowsBefore int64
	for i := range manifest.Files {
		file := &manifest.Files[i]
		e := entry{File: file, spec: spec, sequenceNumber: file.SequenceNumber, firstRowID: file.FirstRowID}
		if listed.FirstRowID == nil {
			e.firstRowID = metadata.Unset
		} else if file.FirstRowID == metadata.Unset {
			e.firstRowID, rowsBefore = *listed.FirstRowID+rowsBefore, rowsBefore+file.Records
		}
		if i < first || !projection.mayMatch(func(t *term) extent { return t.extentInPartition(file.Partition) }) {
			continue
		}
		if e.sequenceNumber == metadata.Unset && (file.Added || listed.SequenceNumber == 0) {
			e.sequenceNumber = listed.SequenceNumber
		}
		if (file.Content != metadata.Data) != listed.HoldsDeletes() || e.sequenceNumber == metadata.Unset {
			return damaged("manifest %s has the wrong content or no sequence number for %s", listed.Location, file.Location)
		}
		if err := visit(i, e); err != nil {
			return err
		}
	}
	return nil
}

// specOf returns the spec of a manifest whose partition values are in the spec's order.
func (s *Scan) specOf(listed *metadata.ListedManifest, manifest *metadata.Manifest) (*spec, error) {
	id := listed.SpecID
	if id == unlistedSpec {
		id = manifest.SpecID
	}
	spec := s.table.specs[id]
	fits := spec != nil && len(spec.fields) == len(manifest.PartitionFieldIDs)
	for i := 0; fits && i < len(spec.fields); i++ {
		at := slices.Index(manifest.PartitionFieldIDs, spec.fields[i].id)
		fits = at == i || at < 0 // old writers numbered the fields anew
	}
	if !fits {
		return nil, damaged("the partitions in manifest %s are not those of its spec %d", listed.Location, id)
	}
	return spec, nil
}

// wants reports whether a data file in a partition that may match belongs to the scan.
func (s *Scan) wants(listed *metadata.ListedManifest, file *metadata.File) bool {
	if s.appended != nil {
		addedBy := file.SnapshotID
		if addedBy == metadata.Unset && listed.SnapshotID != nil {
			addedBy = *listed.SnapshotID
		}
		if !file.Added || !s.appended[addedBy] {
			return false
		}
	}
	return s.filter.mayMatchFile(file)
}

// mayMatchFile goes by a file's statistics. Imported Avro files count -1 records.
func (p *predicate) mayMatchFile(file *metadata.File) bool {
	return p.op == always || file.Records < 0 || file.Records > 0 && p.mayMatch(func(t *term) extent { return t.extentInFile(file) })
}
