// Package native keeps a catalog's namespaces and table pointers in the broker's own store.
//
// New returns a bridge.Driver that also holds generic tables. Each change is one conditional batch of the store, so a
// transaction over several tables is atomic.
//
// It may import backends, backends/attempts, backends/bridge, backends/polling and internal.
package native

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"icebroker/backends"
	"icebroker/backends/attempts"
	"icebroker/backends/bridge"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Each namespace has these scopes, in which a record's name is one level or the name of a table or view.
const (
	// childrenScope holds the properties of the namespaces beneath it.
	childrenScope = "/namespaces"
	// pointersScope holds its tables and views together, so that they share one set of names.
	pointersScope = "/pointers"
)

// indexScope lists the pointers of one kind. Its records have no value.
func indexScope(kind model.Kind) string { return "/" + string(kind) + "s" }

// maxPlainPath is the longest namespace that goes into a key unhashed.
const maxPlainPath = 256

type driver struct {
	catalog *model.Catalog
	store   store.Store
}

// New returns the driver of a native catalog, which is a bridge.Transactional.
func New(catalog *model.Catalog, s store.Store) bridge.Driver { return &driver{catalog, s} }

func (*driver) Capabilities(context.Context) (backends.Capabilities, error) {
	return backends.Capabilities{Endpoints: backends.AllEndpoints}, nil
}

func (*driver) SwapsAtomically() {}
func (*driver) Close() error     { return nil }

func (d *driver) scope(part string, namespace model.Namespace) string {
	path := namespace.Key()
	if len(path) <= maxPlainPath {
		return d.catalog.ID + part + "=" + path
	}
	digest := sha256.Sum256([]byte(path))
	return d.catalog.ID + part + "#" + hex.EncodeToString(digest[:])
}

func (d *driver) key(part string, id model.Ident) store.Key {
	return store.Key{Scope: d.scope(part, id.Namespace), Name: id.Name}
}

// list reads one page of a scope of a namespace.
func (d *driver) list(ctx context.Context, part string, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	selection := store.Range{Scope: d.scope(part, namespace), After: page.Token, NamesOnly: true}
	if page.Size > 0 {
		selection.Limit = page.Size + 1
	}
	records, err := d.store.List(ctx, selection)
	if err == nil && len(records) == 0 && len(namespace) > 0 {
		err = d.requireNamespace(ctx, namespace)
	}
	if err != nil {
		return backends.Listing{}, err
	}
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.Name
	}
	return page.Cut(names), nil
}

// withReceipt adds a write of a random value to a batch, as evidence that this very batch was applied. A drop needs
// one, because another request could have had the same effect. Receipts share 256 records; if one is overwritten too
// soon, the outcome just stays unknown.
func (d *driver) withReceipt(batch store.Batch) (store.Batch, store.Write) {
	nonce := make([]byte, 16)
	rand.Read(nonce)
	receipt := store.Write{Key: store.Key{Scope: d.catalog.ID + "/receipts", Name: hex.EncodeToString(nonce[:1])}, Expect: store.Any, Value: nonce}
	batch.Writes = append(batch.Writes, receipt)
	return batch, receipt
}

func (d *driver) applyWithReceipt(ctx context.Context, batch store.Batch) error {
	batch, receipt := d.withReceipt(batch)
	_, err := d.apply(ctx, batch, receipt)
	return err
}

// outcomeChecks is how often the driver looks for a batch that the store has not confirmed.
const outcomeChecks = 3

// apply never sends a batch twice. Evidence is a write of the batch whose value no other request could have stored. If
// the store does not confirm the batch, finding that value proves that it was applied.
func (d *driver) apply(ctx context.Context, batch store.Batch, evidence store.Write) (store.Version, error) {
	witnessed, err := backends.Alongside(ctx)
	if err != nil {
		return store.Absent, err
	}
	batch.Writes = slices.Concat(batch.Writes, witnessed, attempts.NewRecord(ctx).Applying())
	version, err := d.store.Apply(ctx, batch)
	if !fault.Is(err, fault.StateUnknown) {
		return version, err
	}
	applied := polling.ForOutcome(ctx, store.ReadTimeout, outcomeChecks, func(ctx context.Context) bool {
		record, err := d.store.Get(ctx, evidence.Key)
		version = record.Version
		return err == nil && bytes.Equal(record.Value, evidence.Value)
	})
	if !applied {
		return store.Absent, err
	}
	return version, nil
}
