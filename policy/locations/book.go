// Package locations decides which storage locations a table may have. A Book records the locations of the tables
// that the broker knows, so that no two overlap and a credential for one opens no other.
package locations

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"icebroker/cache"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Holder is a table or view. One that is dropped and made again has another UUID.
type Holder struct {
	CatalogID string      `json:"catalog-id"`
	Kind      model.Kind  `json:"kind"`
	Ident     model.Ident `json:"ident"`
	UUID      string      `json:"uuid"`
}

// SameName reports whether two holders have one name in one catalog.
func (h Holder) SameName(other Holder) bool {
	return h.CatalogID == other.CatalogID && h.Ident.Name == other.Ident.Name &&
		len(h.Ident.Namespace) == len(other.Ident.Namespace) && h.Ident.Namespace.Contains(other.Ident.Namespace)
}

// Claim says that a location belongs to a holder. It counts while the holder exists, and before UntilMS whether or
// not it does. So a table that is dropped behind the broker's back frees its location by itself.
type Claim struct {
	Holder `json:"holder"`
	// Principal asked for the location, or is empty if an upstream reported it.
	Principal string `json:"principal,omitempty"`
	UntilMS   int64  `json:"until-ms,omitempty"`
	// Staged marks the reservation of a staged create.
	Staged bool `json:"staged,omitempty"`
}

// Reserved reports whether the claim counts even without its holder.
func (c Claim) Reserved() bool { return time.Now().UnixMilli() < c.UntilMS }

// Entry is a stored claim.
type Entry struct {
	Claim `json:"claim"`
	// Spelling is the location as the table's metadata has it.
	Spelling string            `json:"spelling"`
	Place    location.Location `json:"-"`
	version  store.Version
}

// Book holds one realm's claims. Each is stored under its location, and indexed under its holder's name.
type Book struct {
	Store store.Store
	// Cache keeps decoded entries for Holds.
	Cache *cache.Cache
	Realm string
	// Exists asks the holder's backend.
	Exists func(ctx context.Context, holder Holder) (bool, error)
}

// placeKey ends with a slash, so that the keys with that prefix are exactly the locations beneath.
func (b Book) placeKey(place location.Location) store.Key {
	return store.Key{Scope: b.Realm + "/locations", Name: strings.TrimSuffix(place.String(), "/") + "/"}
}

func indexScope(catalogID string, id model.Ident) string {
	sum := sha256.Sum256([]byte(id.Key()))
	return catalogID + "/locations/" + hex.EncodeToString(sum[:16])
}

func (b Book) indexKey(entry *Entry) store.Key {
	return store.Key{Scope: indexScope(entry.CatalogID, entry.Ident), Name: b.placeKey(entry.Place).Name}
}

func decode(record store.Record) (*Entry, error) {
	if record.Version == store.Absent {
		return nil, nil
	}
	entry := &Entry{version: record.Version}
	err := json.Unmarshal(record.Value, entry)
	if err == nil {
		entry.Place, err = location.Parse(entry.Spelling)
	}
	return entry, err
}

func (b Book) get(ctx context.Context, key store.Key) (*Entry, error) {
	record, err := b.Store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decode(record)
}

// replace swaps the entry of one place. Either side may be nil.
func (b Book) replace(ctx context.Context, old, next *Entry) error {
	var writes []store.Write
	expect := store.Absent
	if old != nil {
		expect = old.version
		if next == nil || !next.SameName(old.Holder) {
			writes = append(writes, store.Write{Action: store.Delete, Key: b.indexKey(old), Expect: store.Any})
		}
	}
	if next == nil {
		writes = append(writes, store.Write{Action: store.Delete, Key: b.placeKey(old.Place), Expect: expect})
	} else {
		value, err := json.Marshal(next)
		if err != nil {
			return err
		}
		writes = append(writes,
			store.Write{Key: b.placeKey(next.Place), Expect: expect, Value: value},
			store.Write{Key: b.indexKey(next), Expect: store.Any, Value: []byte("{}")})
	}
	version, err := b.Store.Apply(ctx, store.Batch{Writes: writes})
	if next != nil {
		next.version = version
	}
	return err
}

// Named returns the claims made under a name, by the present table, earlier ones and staged ones.
func (b Book) Named(ctx context.Context, catalogID string, id model.Ident) ([]*Entry, error) {
	index, err := b.Store.List(ctx, store.Range{Scope: indexScope(catalogID, id), NamesOnly: true})
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	for _, record := range index {
		entry, err := b.get(ctx, store.Key{Scope: b.placeKey(location.Location{}).Scope, Name: record.Name})
		if err != nil {
			return nil, err
		}
		if entry != nil && entry.SameName(Holder{CatalogID: catalogID, Ident: id}) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Rename files claims under a new name.
func (b Book) Rename(ctx context.Context, entries []*Entry, to model.Ident) error {
	for _, entry := range entries {
		moved := *entry
		moved.Ident = to
		if err := b.replace(ctx, entry, &moved); err != nil {
			return err
		}
	}
	return nil
}

// Release removes claims, unless they have changed since they were read.
func (b Book) Release(ctx context.Context, entries []*Entry) error {
	for _, entry := range entries {
		if err := b.replace(ctx, entry, nil); err != nil {
			return err
		}
	}
	return nil
}

// Above returns the claims on a place and on the directories that contain it, innermost first.
func (b Book) Above(ctx context.Context, place location.Location) ([]*Entry, error) {
	var keys []store.Key
	for more := true; more; place, more = place.Parent() {
		keys = append(keys, b.placeKey(place))
	}
	versions, err := b.Store.Versions(ctx, keys)
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	for i, version := range versions {
		if version == store.Absent {
			continue
		}
		entry, err := b.get(ctx, keys[i])
		if err != nil {
			return nil, err
		}
		if entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Sweep removes the claims of staged creates that were abandoned, and those of catalogs that have been deleted.
func (b Book) Sweep(ctx context.Context, now time.Time, isDeleted func(catalogID string) (bool, error)) error {
	deleted := map[string]bool{}
	for record, err := range store.Each(ctx, b.Store, store.Range{Scope: b.placeKey(location.Location{}).Scope}) {
		if err != nil {
			return err
		}
		entry, err := decode(record)
		if err != nil {
			return err
		}
		if _, known := deleted[entry.CatalogID]; !known {
			if deleted[entry.CatalogID], err = isDeleted(entry.CatalogID); err != nil {
				return err
			}
		}
		if deleted[entry.CatalogID] || entry.Staged && now.UnixMilli() > entry.UntilMS {
			if err := b.replace(ctx, entry, nil); err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	return nil
}
