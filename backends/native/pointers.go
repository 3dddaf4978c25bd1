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
	record, err := d.store.Get(ctx, d.key(pointers, id))
	if err != nil || record.Version == store.Absent {
		return bridge.Pointer{}, err
	}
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
	return d.list(ctx, index(kind), namespace, page)
}

// change collects the writes of one batch.
type change struct {
	*driver
	writes []store.Write
	// targets are the namespaces that gain a name.
	targets []model.Namespace
	// movesToNewFile is set if a pointer gets a location that it did not have.
	movesToNewFile bool
}

func (c *change) add(id model.Ident, kind model.Kind, metadataLocation string) {
	c.writes = append(c.writes,
		store.Write{Key: c.key(pointers, id), Expect: store.Absent, Value: encodePointer(kind, metadataLocation)},
		store.Write{Key: c.key(index(kind), id), Expect: store.Any})
	if !slices.ContainsFunc(c.targets, func(held model.Namespace) bool { return slices.Equal(held, id.Namespace) }) {
		c.targets = append(c.targets, id.Namespace)
		c.writes = append(c.writes, c.holdNamespace(id.Namespace))
	}
}

func (c *change) remove(id model.Ident, base bridge.Pointer) {
	c.writes = append(c.writes,
		store.Write{Action: store.Delete, Key: c.key(pointers, id), Expect: store.Version(base.Version)},
		store.Write{Action: store.Delete, Key: c.key(index(base.Kind), id), Expect: store.Any})
}

// commit needs no receipt for a lone update, whose new location shows whether it was applied.
func (c *change) commit(ctx context.Context) (store.Version, error) {
	batch, witness := store.Batch{Writes: c.writes}, c.writes[0]
	if len(c.writes) > 1 || !c.movesToNewFile {
		batch, witness = c.withReceipt(batch)
	}
	version, err := c.apply(ctx, batch, witness)
	if !errors.Is(err, store.ErrConflict) {
		return version, err
	}
	for _, namespace := range c.targets {
		if err := c.requireNamespace(ctx, namespace); err != nil {
			return store.Absent, err
		}
	}
	return store.Absent, bridge.ErrLostRace
}

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (string, error) {
	c := change{driver: d}
	for _, swap := range swaps {
		if swap.Base.Kind == "" {
			c.add(swap.Ident, swap.Kind, swap.MetadataLocation)
			continue
		}
		write := store.Write{Action: store.Check, Key: d.key(pointers, swap.Ident), Expect: store.Version(swap.Base.Version)}
		if !swap.AssertOnly {
			write.Action, write.Value = store.Put, encodePointer(swap.Base.Kind, swap.MetadataLocation)
		}
		c.writes = append(c.writes, write)
		c.movesToNewFile = c.movesToNewFile || swap.MetadataLocation != swap.Base.MetadataLocation
	}
	version, err := c.commit(ctx)
	return stampOf(version), err
}

func (d *driver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	if from.Key() == to.Key() {
		return bridge.ErrLostRace
	}
	c := change{driver: d}
	c.remove(from, base)
	c.add(to, base.Kind, base.MetadataLocation)
	_, err := c.commit(ctx)
	return err
}

func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	c := change{driver: d}
	c.remove(id, base)
	_, err := c.commit(ctx)
	return err
}
