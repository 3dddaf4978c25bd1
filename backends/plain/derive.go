package plain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	// deriveTimeout bounds one look at a table, which goes on when its caller has left, so that the next finds the work done.
	deriveTimeout = 30 * time.Minute
	attempts      = 5
	recentAge     = time.Minute
	// parallelBuilds bounds the memory that a catalog's changed tables take.
	parallelBuilds = 4
)

// unservableError says why a table cannot be served truly.
type unservableError struct{ reason string }

func (e unservableError) Error() string { return e.reason }

func unservable(format string, args ...any) error {
	return unservableError{fmt.Sprintf(format, args...)}
}

func explain(kind fault.Kind, id model.Ident, reason error) error {
	return kind.New("Table %s is not an Iceberg table, and cannot be served as one: %v", id, reason)
}

// look is one reading of a table.
type look struct {
	began  time.Time
	done   chan struct{}
	object *backends.Object
	err    error
}

// looks lets the loads of one table share a look, one at a time.
type looks struct {
	mu   sync.Mutex
	last *look
}

// derive answers from a look that began after the caller arrived, or no more than max-age before.
func (t *Tables) derive(ctx context.Context, id model.Ident) (*backends.Object, error) {
	const size = 4 << 10
	arrived, maxAge := time.Now(), time.Duration(t.catalog.PlainTables.MaxAge)
	if backends.MayUseRecent(ctx) {
		maxAge = max(maxAge, recentAge)
	}
	shared, _ := cache.Local(t.cache, "plain-looks\x00"+t.catalog.Revision+"\x00"+id.Key(), func() (*looks, int, error) { return &looks{}, size, nil })
	for {
		current := shared.join(arrived, maxAge, func() (*backends.Object, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deriveTimeout)
			defer cancel()
			defer context.AfterFunc(t.open, cancel)()
			return t.lookUntilSettled(ctx, id)
		})
		select {
		case <-ctx.Done():
			return nil, fault.Unavailable.Wrap(ctx.Err(), "The files of table %s are still being read; try again shortly", id)
		case <-current.done:
		}
		if current.answers(arrived, maxAge) {
			return current.object, current.err
		}
	}
}

func (l *look) answers(arrived time.Time, maxAge time.Duration) bool {
	return !l.began.Before(arrived) || l.err == nil && arrived.Sub(l.began) < maxAge
}

// join returns the look that is under way, or the last if it will do, or else a new one.
func (s *looks) join(arrived time.Time, maxAge time.Duration, run func() (*backends.Object, error)) *look {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil {
		select {
		case <-s.last.done:
			if s.last.answers(arrived, maxAge) {
				return s.last
			}
		default:
			return s.last
		}
	}
	next := &look{began: time.Now(), done: make(chan struct{})}
	s.last = next
	go func() {
		defer close(next.done)
		next.object, next.err = run()
	}()
	return next
}

// lookUntilSettled starts again when a writer has removed a listed file, or another replica has recorded the table first.
func (t *Tables) lookUntilSettled(ctx context.Context, id model.Ident) (*backends.Object, error) {
	for range attempts {
		object, err := t.lookOnce(ctx, id)
		if reason, refused := errors.AsType[unservableError](err); refused {
			return nil, explain(fault.Unprocessable, id, reason)
		}
		if !errors.Is(err, store.ErrConflict) && !fault.Is(err, fault.NotFound) {
			return object, err
		}
	}
	return nil, fault.Unavailable.New("The files of table %s keep changing while they are read; try again", id)
}

// lookOnce reads the record before it lists, so that an older listing never replaces a newer one.
func (t *Tables) lookOnce(ctx context.Context, id model.Ident) (*backends.Object, error) {
	entry, d, err := t.definitionOf(ctx, id)
	if err != nil {
		return nil, err
	}
	r, err := t.getRecord(ctx, id, t.uuidOf(id, entry))
	if err != nil {
		return nil, err
	}
	found, err := t.list(ctx, id, d)
	if err != nil {
		return nil, err
	}
	definitionDigest, digest := digestsOf(d, found, t.directoryOf(r.uuid))
	if r.Digest == digest && r.Reason != "" {
		return nil, unservableError{r.Reason}
	}
	if r.Digest == digest {
		if object, err := t.objectOf(ctx, r, found); !fault.IsAbsent(err) {
			return object, err
		}
		r.Definition = "" // whatever took this file may have taken manifests too
	}
	if err := t.rebuild(ctx, r, d, found, definitionDigest, digest); err != nil {
		return nil, err
	}
	return t.objectOf(ctx, r, found)
}

func digestsOf(d *definition, found *listing, directory string) (ofDefinition, ofAll string) {
	encoded, _ := json.Marshal([]any{d, directory}, jsontext.AllowInvalidUTF8(true))
	ofDefinition = digestOf(encoded)
	for _, g := range found.groups {
		encoded = append(encoded, g.digest...)
	}
	return ofDefinition, digestOf(encoded)
}

func (t *Tables) directoryOf(tableUUID string) string {
	return location.Join(t.catalog.PlainTables.MetadataLocation, tableUUID)
}

// rebuild gives the record a new snapshot, or the reason why there can be none.
func (t *Tables) rebuild(ctx context.Context, r *record, d *definition, found *listing, definitionDigest, digest string) error {
	select {
	case t.builds <- struct{}{}:
		defer func() { <-t.builds }()
	case <-ctx.Done():
		return fault.Unavailable.Wrap(ctx.Err(), "Table %s waited too long for other tables' files to be read", r.Ident)
	}
	if r.version == store.Absent { // the sweep finds a directory by its record
		if err := t.putRecord(ctx, r); err != nil {
			return err
		}
	}
	next := *r
	next.FieldIDs = maps.Clone(r.FieldIDs)
	if next.Sequence++; r.Definition != definitionDigest {
		next.Definition, next.SchemaID = definitionDigest, int(r.Sequence%math.MaxInt32)
	}
	b := t.newBuild(d, &next, t.directoryOf(r.uuid))
	b.sameDefinition = r.Definition == definitionDigest
	err := b.run(ctx, &next, found)
	if err != nil {
		b.discard(ctx)
	}
	if reason, refused := errors.AsType[unservableError](err); refused {
		r.Digest, r.Reason = digest, strings.ToValidUTF8(reason.reason, "?")
		return cmp.Or(t.putRecord(ctx, r), err)
	} else if err != nil {
		return err
	}
	next.Digest, next.Reason = digest, ""
	if err = t.putRecord(ctx, &next); errors.Is(err, store.ErrConflict) {
		b.discard(ctx)
	}
	*r = next
	return err
}

// readOnlyProperties keep an engine that has storage keys of its own out of the table's directory. It writes its files before
// it learns that its commit is refused, and its maintenance deletes those that it takes for unused.
func (b *build) readOnlyProperties() map[string]string {
	refused := b.directory + "/plain-table-is-read-only" // an engine shows this path when storage refuses its write
	return map[string]string{"icebroker.plain-table": "true", "gc.enabled": "false", "write.data.path": refused, "write.metadata.path": refused}
}

func (b *build) run(ctx context.Context, r *record, found *listing) error {
	if err := b.recall(ctx, r.Index); err != nil {
		return err
	}
	manifests, err := b.writeManifests(ctx, found.groups, true)
	if err != nil {
		return err
	}
	document, files, err := b.writeSnapshot(ctx, manifests, b.readOnlyProperties())
	if err != nil {
		return err
	}
	if r.Metadata, err = b.writeMetadata(ctx, document); err != nil {
		return err
	}
	r.Index, err = b.writePacked(ctx, "-index.json.gz", files)
	return err
}

func (t *Tables) objectOf(ctx context.Context, r *record, found *listing) (*backends.Object, error) {
	document, err := cache.Fetch(ctx, t.cache, "plain\x00"+r.Metadata.Sum,
		func(ctx context.Context) ([]byte, error) { return t.read(ctx, r.Metadata) },
		func(content []byte) ([]byte, error) { return content, nil })
	if err != nil {
		return nil, err
	}
	const tagLength = 24
	return &backends.Object{
		MetadataLocation: r.Metadata.Path, Metadata: document, ETag: r.Metadata.Sum[:tagLength],
		Summary: sync.OnceValues(func() (metadata.Summary, error) { return metadata.Summarize(document) }),
		Derived: &backends.Derivation{Places: found.places, Directory: t.directoryOf(r.uuid)},
	}, nil
}
