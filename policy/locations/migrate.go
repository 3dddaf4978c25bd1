package locations

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"icebroker/internal/model"
	"icebroker/internal/store"
)

// claim is how format 1 of the store recorded one place of one table.
type claim struct {
	Claim struct {
		Holder struct {
			CatalogID string      `json:"catalog-id"`
			Kind      model.Kind  `json:"kind"`
			Ident     model.Ident `json:"ident"`
			UUID      string      `json:"uuid"`
		} `json:"holder"`
		Reservation `json:",embed"`
	} `json:"claim"`
	Spelling string `json:"spelling"`
}

// Migrate turns claims into records. Their tables go on getting credentials while the first pass runs.
func (i *Inventory) Migrate(ctx context.Context) error {
	all, err := i.Host.Definitions(ctx)
	done := map[string]bool{}
	for _, d := range all {
		if err == nil && !done[d.Realm] {
			done[d.Realm], err = true, i.migrateRealm(ctx, d.Realm, all)
		}
	}
	return err
}

func (i *Inventory) migrateRealm(ctx context.Context, realm string, all []Definition) error {
	for record, err := range store.Each(ctx, i.Store, store.Range{Scope: realm + "/locations"}) {
		var old claim
		if err = cmp.Or(err, json.Unmarshal(record.Value, &old)); err != nil {
			return err
		}
		holder := old.Claim.Holder
		if at := slices.IndexFunc(all, func(d Definition) bool { return d.ID == holder.CatalogID }); at >= 0 {
			_, _, err = i.update(ctx, newTable(all[at], holder.Kind, holder.Ident, holder.UUID), func(t *Table) error {
				old.addTo(t, Mints(all[at].Catalog))
				return nil
			})
		}
		index := store.Key{Scope: holder.CatalogID + "/locations/" + digest(holder.Ident.Key()), Name: record.Name}
		if err == nil {
			_, err = i.Store.Apply(ctx, store.Batch{Writes: []store.Write{
				{Action: store.Delete, Key: record.Key, Expect: record.Version}, {Action: store.Delete, Key: index, Expect: store.Any},
			}})
		}
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// addTo takes a table in a catalog that gives out credentials to have had some, because a claim does not say.
func (c claim) addTo(t *Table, mints bool) {
	if t.version == store.Absent && c.Claim.Staged {
		t.Reservation = &c.Claim.Reservation
	}
	t.Exposed, t.NeedsScan, t.Listed = t.Exposed || mints, true, true
	for _, place := range namedPlaces(c.Spelling, nil) {
		if place.Cleared, place.Named = mints, c.Claim.Staged; t.place(place.at) == nil {
			t.Places = append(t.Places, place)
		}
	}
}
