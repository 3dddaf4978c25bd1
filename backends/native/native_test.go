package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

// watched counts the records read, and lets a test replace the next Apply.
type watched struct {
	store.Store
	records int
	next    func(apply func() error) error
}

func (w *watched) Get(ctx context.Context, key store.Key) (store.Record, error) {
	w.records++
	return w.Store.Get(ctx, key)
}

func (w *watched) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	records, err := w.Store.List(ctx, selection)
	w.records += len(records)
	return records, err
}

func (w *watched) Apply(ctx context.Context, batch store.Batch) (version store.Version, err error) {
	next := w.next
	if w.next = nil; next == nil {
		return w.Store.Apply(ctx, batch)
	}
	return version, next(func() error { version, err = w.Store.Apply(ctx, batch); return err })
}

type fixture struct {
	*testing.T
	bridge.Driver
	ctx     context.Context
	store   *watched
	catalog *model.Catalog
}

func newFixture(t *testing.T, namespaces ...model.Namespace) fixture {
	f := fixture{T: t, ctx: t.Context(), store: &watched{Store: storetest.New(t)}, catalog: &model.Catalog{}}
	f.catalog.ID, f.catalog.Storage = "id", &settings.Storage{Warehouse: "s3://lake"}
	f.Driver = New(f.catalog, f.store).(bridge.Transactional)
	for _, namespace := range namespaces {
		require.NoError(t, f.CreateNamespace(f.ctx, namespace, nil))
	}
	return f
}

var a, b = model.Namespace{"a"}, model.Namespace{"b"}

func in(namespace model.Namespace, name string) model.Ident {
	return model.Ident{Namespace: namespace, Name: name}
}

func create(kind model.Kind, id model.Ident) bridge.Swap {
	return bridge.Swap{Ident: id, Kind: kind, MetadataLocation: "s3://lake/first one.json"}
}

func (f fixture) swap(swaps ...bridge.Swap) error {
	_, err := f.Swap(f.ctx, swaps...)
	return err
}

func (f fixture) read(id model.Ident) bridge.Pointer {
	pointer, err := f.Read(f.ctx, id)
	require.NoError(f, err)
	return pointer
}

func (f fixture) update(id model.Ident, location string) bridge.Swap {
	return bridge.Swap{Ident: id, Kind: model.KindTable, Base: f.read(id), MetadataLocation: location}
}

func (f fixture) names(kind model.Kind, namespace model.Namespace) []string {
	listing, err := f.List(f.ctx, kind, namespace, backends.Page{})
	require.NoError(f, err)
	return listing.Names
}

func TestTablesAndViewsShareNamesAndMoveWithTheirListing(t *testing.T) {
	f := newFixture(t, a, b)
	require.NoError(t, f.swap(create(model.KindTable, in(a, "t")), create(model.KindView, in(a, "v"))))
	assert.ErrorIs(t, f.swap(create(model.KindView, in(a, "t"))), bridge.ErrLostRace)
	view := f.read(in(a, "v"))
	assert.Equal(t, bridge.Pointer{Kind: model.KindView, MetadataLocation: "s3://lake/first one.json", Stamp: view.Stamp, Version: view.Version}, view)
	assert.ErrorIs(t, f.Rename(f.ctx, in(a, "v"), in(a, "t"), view), bridge.ErrLostRace)
	assert.ErrorIs(t, f.Rename(f.ctx, in(a, "v"), in(a, "v"), view), bridge.ErrLostRace)
	assert.ErrorIs(t, f.Rename(f.ctx, in(a, "v"), in(a.Child("none"), "v"), view), fault.NoSuchNamespace)
	assert.ErrorIs(t, f.swap(create(model.KindTable, in(nil, "t"))), fault.NoSuchNamespace)

	require.NoError(t, f.Rename(f.ctx, in(a, "v"), in(b, "w"), view))
	assert.ErrorIs(t, f.Drop(f.ctx, in(b, "w"), view), bridge.ErrLostRace)
	assert.Equal(t, []string{"t"}, f.names(model.KindTable, a))
	assert.Empty(t, f.names(model.KindView, a))
	assert.Equal(t, []string{"w"}, f.names(model.KindView, b))
	require.NoError(t, f.Drop(f.ctx, in(b, "w"), f.read(in(b, "w"))))
	assert.Empty(t, f.names(model.KindView, b))

	pointer, err := New(&model.Catalog{Entity: model.Entity{ID: "other"}}, f.store).Read(f.ctx, in(a, "t"))
	require.NoError(t, err)
	assert.Zero(t, pointer)
}

func TestATransactionNeedsItsAssertionsToHold(t *testing.T) {
	f, x, y := newFixture(t, a), in(a, "x"), in(a, "y")
	require.NoError(t, f.swap(create(model.KindTable, x), create(model.KindTable, y)))
	asserted := f.update(y, f.read(y).MetadataLocation)
	asserted.AssertOnly = true
	require.NoError(t, f.swap(f.update(x, "2"), asserted))
	require.NoError(t, f.swap(f.update(y, "2")))
	assert.ErrorIs(t, f.swap(f.update(x, "3"), asserted), bridge.ErrLostRace)
	assert.Equal(t, "2", f.read(x).MetadataLocation)
}

func TestDroppingANamespaceRacesSafely(t *testing.T) {
	for name, fill := range map[string]func(fixture) error{
		"table":  func(f fixture) error { return f.swap(create(model.KindTable, in(a, "t"))) },
		"child":  func(f fixture) error { return f.CreateNamespace(f.ctx, a.Child("c"), nil) },
		"rename": func(f fixture) error { return f.Rename(f.ctx, in(b, "t"), in(a, "t"), f.read(in(b, "t"))) },
	} {
		f := newFixture(t, a, b)
		require.NoError(t, f.swap(create(model.KindTable, in(b, "t"))))
		f.store.next = func(apply func() error) error { return errors.Join(f.DropNamespace(f.ctx, a), apply()) }
		assert.ErrorIs(t, fill(f), fault.NoSuchNamespace, name)

		require.NoError(t, f.CreateNamespace(f.ctx, a, nil))
		f.store.next = func(apply func() error) error { return errors.Join(fill(f), apply()) }
		assert.ErrorIs(t, f.DropNamespace(f.ctx, a), fault.NamespaceNotEmpty, name)
	}
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	f := newFixture(t, a)
	setting := func(key string) error {
		return f.EditNamespace(f.ctx, a, func(properties map[string]string) { properties[key] = "set" })
	}
	f.store.next = func(apply func() error) error { return errors.Join(setting("first"), apply()) }
	require.NoError(t, setting("second"))
	assert.ErrorIs(t, setting(strings.Repeat("x", maxPropertyBytes)), fault.BadRequest)
	assert.ErrorIs(t, f.CreateNamespace(f.ctx, a, nil), fault.AlreadyExists)
	properties, err := f.LoadNamespace(f.ctx, a)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"first": "set", "second": "set", "location": "s3://lake/a"}, properties)
}

func TestDefaultLocations(t *testing.T) {
	f := newFixture(t, a, a.Child("x"))
	f.catalog.Namespaces = []model.NamespaceStorage{{Namespace: b.Child("confined"), Locations: []string{"s3://lake/vault"}}}
	require.NoError(t, f.CreateNamespace(f.ctx, b, map[string]string{"location": "s3://lake/own"}))
	for _, c := range [][2]string{{"a.x.y", "a/x/y"}, {"b.x", "own/x"}, {"b.x.y", "own/x/y"}, {"b.confined", "vault"}, {"b.confined.z", "vault/z"}} {
		namespace := strings.Split(c[0], ".")
		require.NoError(t, f.CreateNamespace(f.ctx, namespace, nil))
		properties, err := f.LoadNamespace(f.ctx, namespace)
		require.NoError(t, err)
		assert.Equal(t, "s3://lake/"+c[1], properties["location"])
	}
}

func TestTheLongestNamesFit(t *testing.T) {
	f, long := newFixture(t), strings.Repeat("語", model.MaxNameLength/3)
	var namespace model.Namespace
	for range model.MaxNamespaceDepth {
		namespace = namespace.Child(long)
		require.NoError(t, f.CreateNamespace(f.ctx, namespace, nil))
		require.NoError(t, f.swap(create(model.KindTable, in(namespace, long))))
		require.Equal(t, []string{long}, f.names(model.KindTable, namespace))
	}
}

func TestACallReadsOnlyWhatItReturns(t *testing.T) {
	f := newFixture(t, a)
	swaps := []bridge.Swap{create(model.KindView, in(a, "view"))}
	for i := range 100 {
		swaps = append(swaps, create(model.KindTable, in(a, fmt.Sprintf("t%02d", i))))
	}
	require.NoError(t, f.swap(swaps...))
	f.store.records = 0
	f.read(in(a, "t50"))
	f.names(model.KindView, a)
	assert.Equal(t, 2, f.store.records)

	var names []string
	for page := (backends.Page{Size: 25}); len(names) == 0 || page.Token != ""; {
		f.store.records = 0
		listing, err := f.List(f.ctx, model.KindTable, a, page)
		require.NoError(t, err)
		require.Len(t, listing.Names, 25)
		assert.LessOrEqual(t, f.store.records, 26)
		names, page.Token = append(names, listing.Names...), listing.Next
	}
	assert.Equal(t, f.names(model.KindTable, a), names)

	_, err := f.ListNamespaces(f.ctx, b, backends.Page{})
	assert.ErrorIs(t, err, fault.NoSuchNamespace)
}

func TestAnUnconfirmedChangeSucceedsOnlyIfItWasOurs(t *testing.T) {
	id := in(a, "t")
	for name, change := range map[string]func(f fixture, who string) error{
		"commit":         func(f fixture, who string) error { return f.swap(f.update(id, who)) },
		"register again": func(f fixture, _ string) error { return f.swap(f.update(id, f.read(id).MetadataLocation)) },
		"create":         func(f fixture, _ string) error { return f.swap(create(model.KindTable, in(a, "new"))) },
		"rename":         func(f fixture, _ string) error { return f.Rename(f.ctx, id, in(b, "t"), f.read(id)) },
		"drop":           func(f fixture, _ string) error { return f.Drop(f.ctx, id, f.read(id)) },
		"drop namespace": func(f fixture, _ string) error { return f.DropNamespace(f.ctx, b) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ours, theirs := newFixture(t, a, b), newFixture(t, a, b)
			require.NoError(t, errors.Join(ours.swap(create(model.KindTable, id)), theirs.swap(create(model.KindTable, id))))
			ours.store.next = func(apply func() error) error { require.NoError(t, apply()); return store.Unknown(io.EOF) }
			assert.NoError(t, change(ours, "ours"))
			theirs.store.next = func(func() error) error { require.NoError(t, change(theirs, "theirs")); return store.Unknown(io.EOF) }
			assert.ErrorIs(t, change(theirs, "ours"), fault.StateUnknown)
		})
	}
}
