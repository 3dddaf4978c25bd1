package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// A pointer's value is its kind, a space and its metadata location.
func encodePointer(kind model.Kind, metadataLocation string) []byte {
	return []byte(string(kind) + " " + metadataLocation)
}

func (d *driver) Read(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	record, err := d.store.Get(ctx, d.key(pointersScope, id))
	if err != nil || record.Version == store.Absent {
		return bridge.Pointer{}, err
	}
	return decodePointer(id, record)
}

func decodePointer(id model.Ident, record store.Record) (bridge.Pointer, error) {
	space := bytes.IndexByte(record.Value, ' ')
	if space < 0 {
		return bridge.Pointer{}, fmt.Errorf("the stored pointer of %s is damaged", id)
	}
	text := string(record.Value)
	return bridge.Pointer{Kind: model.Kind(text[:space]), MetadataLocation: text[space+1:], Stamp: stampOf(record.Version), Version: int64(record.Version)}, nil
}

func stampOf(version store.Version) string { return strconv.FormatInt(int64(version), 36) }

func (d *driver) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	if len(namespace) == 0 {
		return backends.Listing{}, model.MissingNamespace(namespace)
	}
	return d.list(ctx, indexScope(kind), namespace, page)
}

// pointerBatch collects the writes of one atomic change to pointers.
type pointerBatch struct {
	*driver
	writes []store.Write
	// targets are the namespaces that gain a name.
	targets []model.Namespace
	// movesToNewFile is set if a pointer gets a location that it did not have.
	movesToNewFile bool
}

func (b *pointerBatch) add(id model.Ident, kind model.Kind, metadataLocation string) {
	b.writes = append(b.writes,
		store.Write{Key: b.key(pointersScope, id), Expect: store.Absent, Value: encodePointer(kind, metadataLocation)},
		store.Write{Key: b.key(indexScope(kind), id), Expect: store.Any})
	if !slices.ContainsFunc(b.targets, func(held model.Namespace) bool { return slices.Equal(held, id.Namespace) }) {
		b.targets = append(b.targets, id.Namespace)
		b.writes = append(b.writes, b.checkNamespace(id.Namespace))
	}
}

func (b *pointerBatch) remove(id model.Ident, base bridge.Pointer) {
	b.writes = append(b.writes,
		store.Write{Action: store.Delete, Key: b.key(pointersScope, id), Expect: store.Version(base.Version)},
		store.Write{Action: store.Delete, Key: b.key(indexScope(base.Kind), id), Expect: store.Any})
}

// commit applies the batch. An update of a single pointer needs no receipt, because its new location is evidence
// enough.
func (b *pointerBatch) commit(ctx context.Context) (store.Version, error) {
	batch, evidence := store.Batch{Writes: b.writes}, b.writes[0]
	if len(b.writes) > 1 || !b.movesToNewFile {
		batch, evidence = b.withReceipt(batch)
	}
	version, err := b.apply(ctx, batch, evidence)
	if !errors.Is(err, store.ErrConflict) {
		return version, err
	}
	for _, namespace := range b.targets {
		if err := b.requireNamespace(ctx, namespace); err != nil {
			return store.Absent, err
		}
	}
	return store.Absent, bridge.ErrLostRace
}

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (string, error) {
	b := pointerBatch{driver: d}
	for _, swap := range swaps {
		if swap.Base.Kind == "" {
			b.add(swap.Ident, swap.Kind, swap.MetadataLocation)
			continue
		}
		write := store.Write{Action: store.Check, Key: d.key(pointersScope, swap.Ident), Expect: store.Version(swap.Base.Version)}
		if !swap.AssertOnly {
			write.Action, write.Value = store.Put, encodePointer(swap.Base.Kind, swap.MetadataLocation)
		}
		b.writes = append(b.writes, write)
		b.movesToNewFile = b.movesToNewFile || swap.MetadataLocation != swap.Base.MetadataLocation
	}
	version, err := b.commit(ctx)
	return stampOf(version), err
}

func (d *driver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	if from.Key() == to.Key() {
		return bridge.ErrLostRace
	}
	b := pointerBatch{driver: d}
	b.remove(from, base)
	b.add(to, base.Kind, base.MetadataLocation)
	_, err := b.commit(ctx)
	return err
}

func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	b := pointerBatch{driver: d}
	b.remove(id, base)
	_, err := b.commit(ctx)
	return err
}
