package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// loadCacheBytes is shared by all REST catalogs.
const loadCacheBytes = 48 << 20

type loadKey struct {
	instance, name string
	kind           model.Kind
	refsOnly       bool
}

// cachedLoad is used only when the upstream has just confirmed it: by a 304, or by sending the same bytes.
type cachedLoad struct {
	etag   string
	body   []byte
	object *backends.Object
}

var loads = sync.OnceValue(func() *otter.Cache[loadKey, *cachedLoad] {
	return otter.Must(&otter.Options[loadKey, *cachedLoad]{
		MaximumWeight: loadCacheBytes,
		Weigher:       func(_ loadKey, load *cachedLoad) uint32 { return uint32(cap(load.body)) + 1024 },
	})
})

func loadOperation(kind model.Kind, id model.Ident, options backends.LoadOptions) *operation {
	op := &operation{endpoint: backends.EndpointsOf(kind).Load, id: id, missingKind: kind, returnsMetadata: true}
	if kind == model.KindTable {
		op.relay, op.mechanism, op.query = options.Relay, options.Mechanism, "snapshots=all"
		if options.RefsOnly {
			op.query = "snapshots=refs"
		}
	}
	return op
}

func (b *backend) Load(ctx context.Context, kind model.Kind, id model.Ident, options backends.LoadOptions) (*backends.Object, error) {
	op := loadOperation(kind, id, options)
	if op.relay != backends.NoAccess {
		return b.loadRelayed(ctx, op, options)
	}
	key := loadKey{b.instance, id.Key(), kind, options.RefsOnly}
	op.cached, _ = loads().GetIfPresent(key)
	reply, config, err := b.sendRead(ctx, op)
	if err != nil {
		return nil, err
	}
	if op.cached != nil && (reply.status == http.StatusNotModified || reply.etag == op.cached.etag && bytes.Equal(reply.body, op.cached.body)) {
		return op.cached.object, nil
	}
	object, err := b.parseObject(op, reply, config)
	if err == nil {
		loads().Set(key, &cachedLoad{reply.etag, reply.body, object})
	}
	return object, err
}

// Exists believes HEAD only when it says yes about a name in a top-level namespace, and otherwise loads the object. A
// 404 has no body, so it may be about the route. For a nested name, Iceberg Java says yes to metadata tables that it
// would not load.
func (b *backend) Exists(ctx context.Context, kind model.Kind, id model.Ident) error {
	if len(id.Namespace) == 1 {
		if _, _, err := b.send(ctx, &operation{endpoint: backends.EndpointsOf(kind).Exists, id: id, missingKind: kind}); err == nil {
			return nil
		}
	}
	_, err := b.Load(ctx, kind, id, backends.LoadOptions{RefsOnly: true})
	return err
}

func (b *backend) Occupied(ctx context.Context, id model.Ident) (bool, error) {
	kind, err := b.kindAt(ctx, id)
	return kind != "", err
}

// kindAt returns the kind of the table or view that has a name, or "" if there is none.
func (b *backend) kindAt(ctx context.Context, id model.Ident) (model.Kind, error) {
	for _, kind := range []model.Kind{model.KindTable, model.KindView} {
		if _, err := b.Load(ctx, kind, id, backends.LoadOptions{RefsOnly: true}); err == nil {
			return kind, nil
		} else if !fault.IsAbsent(err) {
			return "", err
		}
	}
	return "", nil
}

// span is the position of a JSON object in the text that is being decoded, which saves copying it.
type span struct{ start, end int64 }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if value.Kind() == '{' {
		s.end = decoder.InputOffset()
		s.start = s.end - int64(len(value))
	}
	return err
}

// envelope is a reply that holds a table or a view, or its credentials.
type envelope struct {
	MetadataLocation string     `json:"metadata-location"`
	Metadata         span       `json:"metadata"`
	Config           properties `json:"config"`
	Credentials      []struct {
		Prefix string     `json:"prefix"`
		Config properties `json:"config"`
	} `json:"storage-credentials"`
	ReadRestrictions jsontext.Value `json:"read-restrictions"`
	Labels           jsontext.Value `json:"labels"`
}

// parseObject scans the reply once.
func (b *backend) parseObject(op *operation, r *reply, config *config) (*backends.Object, error) {
	var e envelope
	if err := decode(r.body, &e); err != nil {
		return nil, b.malformed(err, op.mutates())
	}
	document := r.body[e.Metadata.start:e.Metadata.end:e.Metadata.end]
	object := &backends.Object{
		MetadataLocation: e.MetadataLocation,
		Restrictions:     merged(config.restrictions, only(e.Config, restrictionKeys)),
		ReadRestrictions: unlessNull(e.ReadRestrictions),
		Labels:           unlessNull(e.Labels),
		Summary:          sync.OnceValues(func() (metadata.Summary, error) { return b.summarize(document) }),
	}
	if err := b.addAccess(object, &e, op, config); err != nil {
		return nil, err
	}
	if op.endpoint == backends.EndpointCredentials {
		if err := decodeAnswer(op.endpoint, r.body, nil); err != nil {
			return nil, b.malformed(err, false)
		}
		return object, nil
	}
	if len(document) == 0 {
		return nil, b.malformed(errors.New("the reply has no metadata"), op.mutates())
	}
	object.Metadata = document
	object.ETag = tagOf(object)
	return object, nil
}

func unlessNull(value jsontext.Value) []byte {
	if value.Kind() == 'n' {
		return nil
	}
	return value
}

// tagOf covers the restrictions too, so that a 304 never keeps a client under old ones.
func tagOf(object *backends.Object) string {
	around := fmt.Appendf(nil, "%q%q%q%q%q", object.MetadataLocation, only(object.Config, settingKeys), object.Restrictions, object.ReadRestrictions, object.Labels)
	return fmt.Sprintf("%016x%016x", xxhash.Sum64(around), xxhash.Sum64(object.Metadata))
}

func (b *backend) summarize(document []byte) (metadata.Summary, error) {
	summary, err := metadata.Summarize(document)
	if err != nil {
		// Not a 4xx or a 503, because the metadata may be the result of a commit.
		return summary, fault.Internal.Wrap(err, "The upstream of catalog %q sent invalid metadata", b.catalog.Name)
	}
	return summary, nil
}
