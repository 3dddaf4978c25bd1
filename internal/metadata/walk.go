package metadata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"icebroker/internal/fault"
)

// visitBatch is the most locations in one visit: what S3 deletes in one request.
const visitBatch = 1000

// WalkFiles visits every file that a table or view refers to, ending with its metadata file, whose JSON is doc.
//
// A file is visited only after all that it refers to, and one for which read returns fault.NotFound has no children.
// So a visitor that deletes can be interrupted, and a new walk finds what is left. A data file that several manifests
// name is visited once for each. Metadata can name any location: read and visit must keep to the table's own, and
// read can skip a file by reporting it as not found.
//
// The walk holds one manifest list and one manifest at a time, a block of each decompressed, and a digest of each one's
// location. It ends with a refusal at a file that is damaged or past the limits in avro.go.
func WalkFiles(ctx context.Context, doc []byte, metadataLocation string,
	read func(ctx context.Context, location string) ([]byte, error), visit func(locations []string) error,
) error {
	d, err := InRoom(doc, indexDocument)
	if err != nil {
		return err
	}
	w := walker{read: read, visit: visit, seen: map[[sha256.Size]byte]bool{}}
	for _, snapshot := range d.list("snapshots").entries {
		if err := w.walkSnapshot(ctx, objectOf(snapshot.raw)); err != nil {
			return err
		}
	}
	others := append(d.statisticsFiles(), d.MetadataLog()...)
	if err := w.visitAll(slices.DeleteFunc(others, func(file string) bool { return file == metadataLocation })...); err != nil {
		return err
	}
	return w.visitAll(metadataLocation)
}

// WalkCurrent is WalkFiles for the files that a read of the current snapshot needs.
func WalkCurrent(ctx context.Context, d *Document,
	read func(ctx context.Context, location string) ([]byte, error), visit func(locations []string) error,
) error {
	current, exists := d.CurrentSnapshot()
	if !exists {
		return nil
	}
	w := walker{read: read, visit: visit, seen: map[[sha256.Size]byte]bool{}, liveOnly: true}
	return w.walkSnapshot(ctx, objectOf(d.list("snapshots").get(current.ID)))
}

func (d *Document) statisticsFiles() []string {
	return append(d.textOfEach("statistics", "statistics-path"), d.textOfEach("partition-statistics", "statistics-path")...)
}

type walker struct {
	read  func(ctx context.Context, location string) ([]byte, error)
	visit func(locations []string) error
	// seen holds manifests and their lists, which snapshots share. Data files would take too much memory.
	seen map[[sha256.Size]byte]bool
	// liveOnly leaves out the files that a manifest records as deleted.
	liveOnly bool
	// missed is set once a manifest or a manifest list was not found.
	missed bool
}

// isNew reports whether the walk meets a manifest or a manifest list for the first time.
func (w *walker) isNew(location string) bool {
	digest := sha256.Sum256([]byte(location))
	if location == "" || w.seen[digest] {
		return false
	}
	w.seen[digest] = true
	return true
}

func (w *walker) walkSnapshot(ctx context.Context, snapshot *rawObject) error {
	list := snapshot.text("manifest-list")
	if !w.isNew(list) {
		list = ""
	}
	err := w.eachManifest(ctx, snapshot, list, func(manifests []manifestRef) error { return w.walkManifests(ctx, manifests) })
	if err != nil {
		return err
	}
	return w.visitAll(list)
}

// eachManifest calls use with the manifests that a v1 snapshot names itself, and with those of list unless it is "".
func (w *walker) eachManifest(ctx context.Context, snapshot *rawObject, list string, use func([]manifestRef) error) error {
	var inline []manifestRef
	for _, location := range textsOf(snapshot.get("manifests")) {
		inline = append(inline, manifestRef{location: location})
	}
	if err := use(inline); err != nil || list == "" {
		return err
	}
	return w.withContent(ctx, list, func(content []byte) error { return readManifestList(list, content, use) })
}

func (w *walker) walkManifests(ctx context.Context, manifests []manifestRef) error {
	var walked []string
	for _, manifest := range manifests {
		if !w.isNew(manifest.location) {
			continue
		}
		err := w.withContent(ctx, manifest.location, func(content []byte) error {
			return readManifest(manifest, content, w.liveOnly, func(files []string) error { return w.visitAll(files...) })
		})
		if err != nil {
			return err
		}
		walked = append(walked, manifest.location)
	}
	return cmp.Or(w.visitAll(walked...), ctx.Err())
}

// withContent calls use, unless the file is gone.
func (w *walker) withContent(ctx context.Context, location string, use func(content []byte) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	content, err := w.read(ctx, location)
	if errors.Is(err, fault.NotFound) {
		w.missed = true
		return nil
	}
	if err != nil {
		return err
	}
	return use(content)
}

func (w *walker) visitAll(locations ...string) error {
	for batch := range slices.Chunk(slices.DeleteFunc(locations, func(l string) bool { return l == "" }), visitBatch) {
		if err := w.visit(batch); err != nil {
			return err
		}
	}
	return nil
}
