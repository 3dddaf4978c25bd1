package locations

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// The index finds records by place, in every realm. Each place has a marker, named by its path and a slash, and after the
// marker comes an entry for each record that has the place. So one query finds the directories above a place that are in
// use, and another finds everything beneath it.
const (
	indexScope = "/places"
	// entrySeparator is a control character, which no location holds.
	entrySeparator = "\x1f"
)

// epochKey is rewritten when tables come to share a place, or a table's places change. That outdates cached layouts.
var epochKey = store.Key{Scope: "/inventory", Name: "epoch"}

func tablesScope(catalogID string) string { return catalogID + "/tables" }

func (t *Table) key() store.Key {
	return store.Key{Scope: tablesScope(t.CatalogID), Name: store.Digest(t.Ident.Key()) + store.Digest(t.UUID)}
}

func markerKey(place location.Location) store.Key {
	return store.Key{Scope: indexScope, Name: strings.TrimSuffix(place.String(), "/") + "/"}
}

func (t *Table) entryKey(place location.Location) store.Key {
	return store.Key{Scope: indexScope, Name: markerKey(place).Name + entrySeparator + t.CatalogID + entrySeparator + t.key().Name}
}

// recordKeyOf returns the key of the record that an index entry stands for, and false for a marker.
func recordKeyOf(entry string) (store.Key, bool) {
	_, reference, _ := strings.Cut(entry, entrySeparator)
	catalogID, name, found := strings.Cut(reference, entrySeparator)
	return store.Key{Scope: tablesScope(catalogID), Name: name}, found
}

// newTable returns a record that names a table, and is not stored.
func newTable(d Definition, kind model.Kind, id model.Ident, uuid string) *Table {
	return &Table{Realm: d.Realm, CatalogID: d.ID, Kind: kind, Ident: id, UUID: uuid}
}

func decode(record store.Record) (*Table, error) {
	table := &Table{version: record.Version}
	err := json.Unmarshal(record.Value, table)
	for index := 0; index < len(table.Places) && err == nil; index++ {
		table.Places[index].at, err = location.Parse(table.Places[index].Path)
	}
	return table, err
}

// get returns nil if there is no such record.
func (i *Inventory) get(ctx context.Context, key store.Key) (*Table, error) {
	record, err := i.Store.Get(ctx, key)
	if err != nil || record.Version == store.Absent {
		return nil, err
	}
	return decode(record)
}

// each yields a catalog's records whose keys have a prefix.
func (i *Inventory) each(ctx context.Context, catalogID, prefix string) iter.Seq2[*Table, error] {
	return func(yield func(*Table, error) bool) {
		for record, err := range store.Each(ctx, i.Store, store.Range{Scope: tablesScope(catalogID), Prefix: prefix}) {
			var table *Table
			if err == nil {
				table, err = decode(record)
			}
			if !yield(table, err) || err != nil {
				return
			}
		}
	}
}

// named returns the records under one name: of the present table, of earlier ones and of staged ones.
func (i *Inventory) named(ctx context.Context, catalogID string, id model.Ident) (tables []*Table, _ error) {
	for table, err := range i.each(ctx, catalogID, store.Digest(id.Key())) {
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

// above returns the records, live or not, with a place that contains one of the given ones.
func (i *Inventory) above(ctx context.Context, places ...location.Location) ([]*Table, error) {
	return i.search(ctx, places, false)
}

// around is above, and also returns the records with a place inside one of the given ones.
func (i *Inventory) around(ctx context.Context, places ...location.Location) ([]*Table, error) {
	return i.search(ctx, places, true)
}

func (i *Inventory) search(ctx context.Context, places location.Set, beneath bool) (tables []*Table, _ error) {
	var markers []store.Key
	var prefixes []string
	for _, place := range places {
		more := true
		if beneath {
			prefixes = append(prefixes, markerKey(place).Name)
			place, more = place.Parent()
		}
		for ; more; place, more = place.Parent() {
			markers = append(markers, markerKey(place))
		}
	}
	slices.SortFunc(markers, store.Key.Compare)
	markers = slices.Compact(markers)
	versions, err := i.Store.Versions(ctx, markers)
	if err != nil {
		return nil, err
	}
	for index, version := range versions {
		if version != store.Absent {
			prefixes = append(prefixes, markers[index].Name+entrySeparator)
		}
	}
	seen := map[store.Key]bool{}
	for _, prefix := range prefixes {
		for entry, err := range store.Each(ctx, i.Store, store.Range{Scope: indexScope, Prefix: prefix, NamesOnly: true}) {
			if err != nil {
				return nil, err
			}
			key, isEntry := recordKeyOf(entry.Name)
			if !isEntry || seen[key] {
				continue
			}
			seen[key] = true
			table, err := i.get(ctx, key)
			if err != nil {
				return nil, err
			}
			if table != nil {
				table.Places = slices.DeleteFunc(table.Places, Place.hasLapsed)
				tables = append(tables, table)
			}
		}
	}
	return tables, nil
}

// replacement returns the writes that put one record in place of another. Either may be nil, and their keys may differ.
func replacement(old, next *Table) (writes []store.Write, _ error) {
	sameKey := old != nil && next != nil && old.is(next)
	if old != nil {
		if !sameKey {
			writes = append(writes, store.Write{Action: store.Delete, Key: old.key(), Expect: old.version})
		}
		for _, place := range old.Places {
			if !sameKey || next.place(place.at) == nil {
				writes = append(writes, store.Write{Action: store.Delete, Key: old.entryKey(place.at), Expect: store.Any})
			}
		}
	}
	if next == nil {
		return writes, nil
	}
	value, err := json.Marshal(next)
	put := store.Write{Key: next.key(), Value: value}
	if sameKey {
		put.Expect = old.version
	} else if old != nil {
		put.Expect = store.Any
	}
	for _, place := range next.Places {
		if !sameKey || old.place(place.at) == nil {
			writes = append(writes, store.Write{Key: markerKey(place.at), Expect: store.Any}, store.Write{Key: next.entryKey(place.at), Expect: store.Any})
		}
	}
	return append(writes, put), err
}

// replace stores next in place of old, or returns store.ErrConflict if old has changed since it was read.
func (i *Inventory) replace(ctx context.Context, old, next *Table) error {
	writes, err := replacement(old, next)
	if err != nil {
		return err
	}
	if old != nil && next != nil && !slices.EqualFunc(old.Places, next.Places, opensAlike) {
		writes = append(writes, store.Write{Key: epochKey, Expect: store.Any})
	}
	version, err := i.Store.Apply(ctx, store.Batch{Writes: writes})
	if next != nil {
		next.version = version
	}
	return err
}

func opensAlike(a, b Place) bool {
	a.Cleared = b.Cleared
	return a == b
}

func (i *Inventory) outdateLayouts(ctx context.Context) error {
	_, err := i.Store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: epochKey, Expect: store.Any}}})
	return err
}

// errUnchanged, from the change that update is given, leaves the record as it is.
var errUnchanged = errors.New("the record needs no change")

// update changes a table's record, or makes it. The change may run more than once. The record before it is nil if there
// was none.
func (i *Inventory) update(ctx context.Context, table *Table, change func(*Table) error) (before, after *Table, err error) {
	for {
		if before, err = i.get(ctx, table.key()); err != nil {
			return nil, nil, err
		}
		after = &Table{Realm: table.Realm, CatalogID: table.CatalogID, Kind: table.Kind, Ident: table.Ident, UUID: table.UUID}
		if before != nil {
			after = before.clone()
			after.Places = slices.DeleteFunc(after.Places, Place.hasLapsed)
		}
		if err := change(after); errors.Is(err, errUnchanged) || err == nil && before != nil && encodesAlike(before, after) {
			return before, after, nil
		} else if err != nil {
			return nil, nil, err
		}
		if err := i.replace(ctx, before, after); !errors.Is(err, store.ErrConflict) {
			return before, after, err
		}
	}
}

// amend is update for a record that must not come back if it has been removed or renamed meanwhile.
func (i *Inventory) amend(ctx context.Context, table *Table, change func(*Table)) (*Table, error) {
	_, after, err := i.update(ctx, table, func(t *Table) error {
		if t.version == store.Absent {
			return errUnchanged
		}
		change(t)
		return nil
	})
	return after, err
}

func encodesAlike(a, b *Table) bool {
	first, err := json.Marshal(a)
	second, _ := json.Marshal(b)
	return err == nil && bytes.Equal(first, second)
}
