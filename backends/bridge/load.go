package bridge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/memory"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// file is one metadata file, as the cache holds it.
type file struct {
	object *backends.Object
	// document is parsed by the first commit that needs it. Loads never do.
	document func() (*metadata.Document, error)
	// workingSize is the memory that a commit to it takes.
	workingSize int
}

// CacheBytes allows for the document's index, and for the summary's copy of the properties.
func (f *file) CacheBytes() int {
	const fixed, perElement = 2 << 10, 40
	size := cap(f.object.Metadata)
	index := perElement * bytes.Count(f.object.Metadata, []byte{'{'})
	summary, _ := f.object.Summary()
	for name, value := range summary.Properties {
		size += len(name) + len(value) + 64
	}
	return size + index + fixed
}

func newFile(location string, json []byte, summary metadata.Summary) *file {
	return &file{
		object:   &backends.Object{MetadataLocation: location, Metadata: json, ETag: etag(location, json), Summary: constant(summary)},
		document: sync.OnceValues(func() (*metadata.Document, error) { return metadata.Parse(json) }),
	}
}

func fileOf(location string, doc *metadata.Document) *file {
	f := newFile(location, doc.JSON(), doc.Summary())
	f.document, f.workingSize = constant(doc), doc.WorkingSize()
	return f
}

func constant[T any](value T) func() (T, error) { return func() (T, error) { return value, nil } }

// etag hashes the location, which is almost always unique, with a checksum of the file for a location that is used
// again. The checksum costs far less than hashing the whole file at each commit.
func etag(location string, json []byte) string {
	if location == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", len(json), crc32.ChecksumIEEE(json), location))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func (b *bridge) cacheKey(p Pointer) string {
	return b.keyPrefix + p.Stamp + "\x00" + p.MetadataLocation
}

func (b *bridge) Load(ctx context.Context, kind model.Kind, id model.Ident, options backends.LoadOptions) (*backends.Object, error) {
	_, current, err := b.readExisting(ctx, kind, id)
	if err != nil {
		return nil, err
	}
	if !options.RefsOnly || kind != model.KindTable {
		return current.object, nil
	}
	return cache.Local(b.cache, b.keyPrefix+"refs-only:"+current.object.ETag, func() (*backends.Object, int, error) {
		trimmed := *current.object
		json, err := metadata.InRoom(trimmed.Metadata, metadata.RefsOnly)
		if err != nil {
			return nil, 0, unreadable(trimmed.MetadataLocation, err)
		}
		trimmed.Metadata, trimmed.ETag = json, trimmed.ETag+"-refs"
		return &trimmed, len(json), nil
	})
}

// readExisting is readCurrent for a table or view that must exist.
func (b *bridge) readExisting(ctx context.Context, kind model.Kind, id model.Ident) (Pointer, *file, error) {
	pointer, current, err := b.readCurrent(ctx, kind, id)
	if err == nil && current == nil {
		err = model.Missing(kind, id)
	}
	return pointer, current, err
}

// readCurrent returns the pointer under a name and, if that is of the given kind, its file.
func (b *bridge) readCurrent(ctx context.Context, kind model.Kind, id model.Ident) (Pointer, *file, error) {
	var vanished Pointer
	for {
		pointer, err := b.driver.Read(ctx, id)
		if err != nil || pointer.Kind != kind {
			return pointer, nil, err
		}
		current, err := b.fetch(ctx, pointer)
		if !errors.Is(err, fault.NotFound) {
			return pointer, current, err
		}
		if pointer == vanished {
			return pointer, nil, missingFile(id, pointer.MetadataLocation)
		}
		vanished = pointer // later commits may have deleted it since we read the pointer
	}
}

func (b *bridge) fetch(ctx context.Context, pointer Pointer) (*file, error) {
	location := pointer.MetadataLocation
	if pointer.cacheKeyMayBeReused() {
		return b.fetchUncached(ctx, location)
	}
	return cache.Fetch(ctx, b.cache, b.cacheKey(pointer),
		func(ctx context.Context) ([]byte, error) { return b.readJSON(ctx, location) },
		func(json []byte) (*file, error) { return parseFile(location, json) })
}

func (b *bridge) fetchUncached(ctx context.Context, location string) (*file, error) {
	json, err := b.readJSON(ctx, location)
	if err != nil {
		return nil, err
	}
	return parseFile(location, json)
}

func (b *bridge) readJSON(ctx context.Context, location string) ([]byte, error) {
	stored, err := b.files.Read(ctx, location)
	if memory.IsShort(err) {
		return nil, unreadable(location, err)
	} else if err != nil {
		return nil, err
	}
	json, err := metadata.Decode(stored)
	return json, unreadable(location, err)
}

func parseFile(location string, json []byte) (*file, error) {
	workingSize := metadata.WorkingSize(json)
	if err := memory.Check(workingSize, "Decoding it"); err != nil {
		return nil, unreadable(location, err)
	}
	release, err := memory.Reserve(workingSize-len(json), "Decoding it") // a load does not copy the text
	if err != nil {
		return nil, unreadable(location, err)
	}
	defer release()
	summary, err := metadata.Summarize(json)
	if err != nil {
		return nil, unreadable(location, err)
	}
	f := newFile(location, json, summary)
	f.workingSize = workingSize
	return f, nil
}

// missingFile is not a 404, which would tell clients that the table does not exist.
func missingFile(id model.Ident, location string) error {
	return fault.Internal.New("The metadata file of %s is missing: %s", id, location)
}

// stampMargin allows for an upstream whose clock is a little behind ours.
const stampMargin = 3 * time.Second

// uniqueFileName matches the names that Iceberg's writers generate, which no rebuilt table has again.
var uniqueFileName = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*$`)

// cacheKeyMayBeReused reports whether a different file could still get the same location and stamp, because the second
// that the stamp counts is not over, or because it counts nothing. Such a file must not be cached.
func (p Pointer) cacheKeyMayBeReused() bool {
	if p.Unversioned {
		return p.Stamp == p.MetadataLocation || !uniqueFileName.MatchString(p.MetadataLocation)
	}
	return time.Since(time.Unix(p.StampSecond, 0)) < stampMargin && !uniqueFileName.MatchString(p.MetadataLocation)
}

// unreadable reports a damaged metadata file as the server's failure, so that it does not look like a bad request.
func unreadable(location string, err error) error {
	if err == nil {
		return nil
	}
	kind := fault.Internal
	if fault.OutcomeOf(err) == fault.Transient {
		kind = fault.Unavailable
	}
	return kind.New("Cannot read the metadata file %s: %s", location, fault.From(err).Message)
}
