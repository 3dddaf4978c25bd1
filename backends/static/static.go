// Package static mirrors a catalog that is kept elsewhere and announces its tables by notifications.
//
// Mirror is the backend. Clients may only read it, and a notification is applied only if it is the latest for its
// table.
//
// It may import backends, backends/bridge, backends/native, cache and internal.
package static

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/native"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
	"icebroker/internal/store"
)

// Mirror keeps its pointers as a native catalog does. Callers get it behind a read-only guard.
type Mirror struct {
	backends.Backend
	catalog     *model.Catalog
	store       store.Store
	backendOver func(store.Store) backends.Backend
}

// New returns the backend of a static catalog.
func New(catalog *model.Catalog, s store.Store, files storage.Files, c *cache.Cache) *Mirror {
	backendOver := func(s store.Store) backends.Backend { return bridge.New(native.New(catalog, s), catalog, files, c) }
	return &Mirror{Backend: backendOver(s), catalog: catalog, store: s, backendOver: backendOver}
}

// Notified implements backends.Mirror.
func (m *Mirror) Notified(id model.Ident, timestamp int64) backends.Backend {
	digest := sha256.Sum256([]byte(id.Key()))
	key := store.Key{Scope: m.catalog.ID + "/notified", Name: hex.EncodeToString(digest[:])}
	return notifiedBackend{m.backendOver(orderedStore{m.store, key, id, timestamp}), m}
}

type notifiedBackend struct {
	backends.Backend
	mirror *Mirror
}

// CreateNamespace does not change the table, so it neither checks nor records the notification's timestamp.
func (n notifiedBackend) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	return n.mirror.CreateNamespace(ctx, namespace, properties)
}

// orderedStore checks and records a notification's timestamp in the same batch as its change, so that notifications
// apply in order on any replica. The timestamp outlives a drop, so that a late update does not bring the table back.
type orderedStore struct {
	store.Store
	key       store.Key
	id        model.Ident
	timestamp int64
}

func (s orderedStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	record, err := s.Get(ctx, s.key)
	if err != nil {
		return store.Absent, err
	}
	if latest, err := strconv.ParseInt(string(record.Value), 10, 64); err == nil && s.timestamp <= latest {
		return store.Absent, fault.AlreadyExists.New("A notification with a newer timestamp has been processed for table %s", s.id)
	}
	batch.Writes = append(slices.Clip(batch.Writes), store.Write{Key: s.key, Expect: record.Version, Value: strconv.AppendInt(nil, s.timestamp, 10)})
	return s.Store.Apply(ctx, batch)
}
