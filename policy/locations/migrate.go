package locations

import (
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

// claimsPerBatch keeps a large store from delaying the server's start by one sync for each claim.
const claimsPerBatch = 250

func (i *Inventory) migrateRealm(ctx context.Context, realm string, all []Definition) error {
	for {
		claims, err := i.Store.List(ctx, store.Range{Scope: realm + "/locations", Limit: claimsPerBatch})
		if err != nil || len(claims) == 0 {
			return err
		}
		writes, err := i.convert(ctx, claims, all)
		if err == nil {
			_, err = i.Store.Apply(ctx, store.Batch{Writes: writes})
		}
		// A conflict means that another replica is doing the same.
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// convert returns the writes that replace claims with records.
func (i *Inventory) convert(ctx context.Context, claims []store.Record, all []Definition) ([]store.Write, error) {
	writes := []store.Write{{Key: epochKey, Expect: store.Any}}
	before, after := map[store.Key]*Table{}, map[store.Key]*Table{}
	for _, record := range claims {
		var old claim
		err := json.Unmarshal(record.Value, &old)
		if err != nil {
			return nil, err
		}
		holder := old.Claim.Holder
		index := store.Key{Scope: holder.CatalogID + "/locations/" + store.Digest(holder.Ident.Key()), Name: record.Name}
		writes = append(writes, store.Write{Action: store.Delete, Key: record.Key, Expect: record.Version}, store.Write{Action: store.Delete, Key: index, Expect: store.Any})
		at := slices.IndexFunc(all, func(d Definition) bool { return d.ID == holder.CatalogID })
		if at < 0 {
			continue
		}
		t := newTable(all[at], holder.Kind, holder.Ident, holder.UUID)
		key := t.key()
		if after[key] == nil {
			if before[key], err = i.get(ctx, key); err != nil {
				return nil, err
			} else if before[key] != nil {
				t = before[key].clone()
			} else if old.Claim.Staged {
				t.Reservation = &old.Claim.Reservation
			}
			after[key] = t
		}
		old.addTo(after[key], all)
	}
	for key, t := range after {
		more, err := replacement(before[key], t)
		if err != nil {
			return nil, err
		}
		writes = append(writes, more...)
	}
	return writes, nil
}

// addTo takes a table to have had credentials if any catalog gives them out for its place, because a claim does not say. A
// table that two catalogs show had a claim in only one.
func (c claim) addTo(t *Table, all []Definition) {
	if t.isStaged() && !c.Claim.Staged {
		t.Reservation = nil
	}
	t.NeedsScan, t.Listed = true, true
	for _, place := range namedPlaces(c.Spelling, nil) {
		vended := slices.ContainsFunc(all, func(d Definition) bool {
			return Mints(d.Catalog) && (d.ID == t.CatalogID || d.Realm == t.Realm && d.allowed().Contains(place.at))
		})
		t.Exposed = t.Exposed || vended
		if place.Cleared, place.Named = vended, c.Claim.Staged; t.place(place.at) == nil {
			t.Places = append(t.Places, place)
		}
	}
}

// safeBeforeFirstPass leaves out the places that only a table's manifests name, if they alone would make it wait for its
// catalog's first pass. So a migrated table with added files keeps the credential that it had.
func (i *Inventory) safeBeforeFirstPass(ctx context.Context, t *Table) (*Table, error) {
	isDoubtful := func(p Place) bool { return p.Unproven && !p.Cleared }
	if !slices.ContainsFunc(t.Places, isDoubtful) || slices.ContainsFunc(t.Places, func(p Place) bool { return p.isProven() && !p.Cleared }) {
		return t, nil
	}
	progress, err := i.progress(ctx, t.CatalogID)
	if err == nil && progress.StartedMS == 0 {
		t = t.clone()
		t.Places = slices.DeleteFunc(t.Places, isDoubtful)
	}
	return t, err
}
