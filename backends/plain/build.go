package plain

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"icebroker/internal/fault"
	"icebroker/internal/storage"
)

// parallelGroups is how many manifests are under way at once, each with its own requests for footers.
const parallelGroups = 4

// backdating makes a snapshot older than the query whose load made it. DuckDB refuses one that is newer than its transaction.
const backdating = 5 * time.Minute

// build writes the files of one snapshot. Each has a name of its own, so one that has been replaced is never needed again.
type build struct {
	*Tables
	*layout
	files                storage.Datasets
	directory, tableUUID string
	snapshotID, sequence int64
	began                time.Time
	// previous is what can be reused. Its manifests stand only if sameDefinition; its footers always do.
	previous       index
	sameDefinition bool

	mu      sync.Mutex
	written []string
}

func (t *Tables) newBuild(d *definition, r *record, directory string) *build {
	return &build{
		Tables: t, files: t.files, layout: newLayout(d, r.FieldIDs, r.SchemaID), directory: directory, tableUUID: r.uuid,
		snapshotID: 1 + rand.Int64N(math.MaxInt64), sequence: r.Sequence, began: time.Now(),
	}
}

// recall reads the last snapshot's index. What is lost is made again.
func (b *build) recall(ctx context.Context, ref fileRef) error {
	if ref.Path == "" {
		return nil
	}
	var previous index
	var list []byte
	err := b.readPacked(ctx, ref, &previous)
	if err == nil {
		list, err = b.read(ctx, previous.ManifestList)
	}
	if err != nil {
		return unlessAbsent(err)
	}
	listed, err := iceberg.ReadManifestList(bytes.NewReader(list))
	byPath := map[string]iceberg.ManifestFile{}
	for _, file := range listed {
		byPath[file.FilePath()] = file
	}
	for i := range previous.Manifests {
		m := &previous.Manifests[i]
		m.listed = byPath[m.Path]
		for _, shape := range m.Shapes {
			m.shapes = append(m.shapes, previous.Shapes[shape])
		}
	}
	b.previous = previous
	return err
}

func unlessAbsent(err error) error {
	if fault.IsAbsent(err) {
		return nil
	}
	return err
}

func (b *build) newPath(suffix string) string { return b.directory + "/" + uuid.NewString() + suffix }

func (b *build) write(ctx context.Context, path string, content []byte) (fileRef, error) {
	b.mu.Lock()
	b.written = append(b.written, path)
	b.mu.Unlock()
	return fileRef{Path: path, Sum: digestOf(content)}, b.files.Create(ctx, path, content)
}

func (b *build) writePacked(ctx context.Context, suffix string, value any) (fileRef, error) {
	content, err := pack(value)
	if err != nil {
		return fileRef{}, err
	}
	return b.write(ctx, b.newPath(suffix), content)
}

// discard deletes the files of a snapshot that nobody has been given.
func (b *build) discard(ctx context.Context) {
	if err := b.files.Delete(context.WithoutCancel(ctx), b.written...); err != nil {
		slog.WarnContext(ctx, "unused metadata is left behind", "directory", b.directory, "error", err)
	}
}

// writeManifests returns one manifest for each group. To remember is to write the footers beside each new one.
func (b *build) writeManifests(ctx context.Context, groups []group, remember bool) ([]manifest, error) {
	manifests, unused := make([]manifest, len(groups)), map[string]manifest{}
	for _, m := range b.previous.Manifests {
		unused[m.Digest] = m
	}
	identical := make([]fileRef, len(groups))
	for i, g := range groups {
		if old, found := unused[g.digest]; found && b.sameDefinition {
			manifests[i] = old
		} else {
			identical[i] = old.Notes
		}
		delete(unused, g.digest)
	}
	// A file that is in no identical group was, if it is known at all, in one that has changed.
	known := map[dataFile]*footer{}
	for _, m := range unused {
		if err := b.recallFooters(ctx, m.Notes, known); err != nil {
			return nil, err
		}
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelGroups)
	for i, g := range groups {
		if manifests[i].Digest == "" {
			workers.Go(func() (err error) {
				manifests[i], err = b.writeManifest(ctx, g, known, identical[i], remember)
				return err
			})
		}
	}
	return manifests, workers.Wait()
}

func (b *build) recallFooters(ctx context.Context, ref fileRef, into map[dataFile]*footer) error {
	if ref.Path == "" {
		return nil
	}
	var entries []rememberedFooter
	err := b.readPacked(ctx, ref, &entries)
	for _, entry := range entries {
		into[entry.File] = entry.Footer
	}
	return unlessAbsent(err)
}

func (b *build) writeManifest(ctx context.Context, g group, known map[dataFile]*footer, identical fileRef, remember bool) (m manifest, err error) {
	footers := map[dataFile]*footer{}
	if err := b.recallFooters(ctx, identical, footers); err != nil {
		return m, err
	}
	var entries []rememberedFooter
	for _, dir := range g.directories {
		for _, file := range dir.files {
			entries = append(entries, rememberedFooter{file, cmp.Or(footers[file], known[file])})
		}
	}
	if err := b.readFooters(ctx, entries); err != nil {
		return m, err
	}
	for _, entry := range entries {
		if footers[entry.File] = entry.Footer; entry.Footer.Rows > 0 {
			m.Bytes += entry.File.Size
			indexOfShape(&m.shapes, entry.Footer.Columns)
		}
	}
	path := b.newPath("-m0.avro")
	content, listed, err := b.encodeManifest(g, footers, path, b.snapshotID)
	if m.Digest = g.digest; listed != nil && err == nil {
		m.Path, m.listed = path, listed
		_, err = b.write(ctx, path, content)
	}
	if remember && err == nil {
		m.Notes, err = b.writePacked(ctx, "-footers.json.gz", entries)
	}
	return m, err
}

// readFooters fills in the entries that have none.
func (b *build) readFooters(ctx context.Context, entries []rememberedFooter) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelRequests)
	for i := range entries {
		if entry := &entries[i]; entry.Footer == nil {
			readers.Go(func() (err error) {
				if err := ctx.Err(); err != nil {
					return err
				}
				entry.Footer, err = readFooter(ctx, b.files, entry.File)
				return err
			})
		}
	}
	return readers.Wait()
}

func indexOfShape(shapes *[][]field, columns []field) int {
	at := slices.IndexFunc(*shapes, func(shape []field) bool { return reflect.DeepEqual(shape, columns) })
	if at < 0 {
		at, *shapes = len(*shapes), append(*shapes, columns)
	}
	return at
}

// writeSnapshot writes the manifest list, and returns the table's metadata with the index of its files.
func (b *build) writeSnapshot(ctx context.Context, manifests []manifest, properties map[string]string) (document []byte, files index, err error) {
	var listed []iceberg.ManifestFile
	for _, m := range manifests {
		m.Shapes = nil
		for _, shape := range m.shapes {
			m.Shapes = append(m.Shapes, indexOfShape(&files.Shapes, shape))
		}
		if files.Manifests = append(files.Manifests, m); m.listed != nil {
			listed = append(listed, m.listed)
		}
	}
	mapping, err := b.nameMapping(files.Shapes)
	if err != nil {
		return nil, files, err
	}
	var list bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &list, b.snapshotID, nil, &b.sequence, 0, listed); err != nil {
		return nil, files, err
	}
	if files.ManifestList, err = b.write(ctx, b.newPath("-snap.avro"), list.Bytes()); err != nil {
		return nil, files, err
	}
	mappingJSON, err := jsonv1.Marshal(mapping)
	if err != nil {
		return nil, files, err
	}
	if properties["schema.name-mapping.default"] = string(mappingJSON); b.Comment != "" {
		properties["comment"] = b.Comment
	}
	count, rows, size := totalsOf(manifests)
	// A reader of appends must fail on an overwrite, rather than miss rows: a snapshot does not say what changed.
	summary := map[string]string{
		"operation": "overwrite", "total-records": strconv.FormatInt(rows, 10), "total-data-files": strconv.FormatInt(count, 10),
		"total-files-size": strconv.FormatInt(size, 10), "total-delete-files": "0", "total-position-deletes": "0", "total-equality-deletes": "0",
	}
	document, err = b.encodeMetadata(files.ManifestList.Path, summary, properties)
	return document, files, err
}

func (b *build) encodeMetadata(manifestList string, summary, properties map[string]string) ([]byte, error) {
	type object = map[string]any
	now := b.began.Add(-backdating).UnixMilli()
	return json.Marshal(object{
		"format-version": formatVersion, "table-uuid": b.tableUUID, "location": b.Location, "last-updated-ms": now, "properties": properties,
		"schemas": []any{b.schema}, "current-schema-id": b.schema.ID, "last-column-id": len(b.ids),
		"partition-specs": []any{b.spec}, "default-spec-id": 0, "last-partition-id": firstPartitionID + b.KeyCount - 1,
		"sort-orders": []any{object{"order-id": 0, "fields": []any{}}}, "default-sort-order-id": 0,
		"last-sequence-number": b.sequence, "current-snapshot-id": b.snapshotID,
		"snapshots": []any{object{
			"snapshot-id": b.snapshotID, "sequence-number": b.sequence, "timestamp-ms": now, "schema-id": b.schema.ID,
			"manifest-list": manifestList, "summary": summary,
		}},
		"refs":         object{"main": object{"snapshot-id": b.snapshotID, "type": "branch"}},
		"snapshot-log": []any{object{"snapshot-id": b.snapshotID, "timestamp-ms": now}}, "metadata-log": []any{},
	}, json.Deterministic(true))
}

func (b *build) writeMetadata(ctx context.Context, document []byte) (fileRef, error) {
	return b.write(ctx, fmt.Sprintf("%s/%05d-%s.metadata.json", b.directory, b.sequence, uuid.NewString()), document)
}
