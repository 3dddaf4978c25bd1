package locations

import (
	"context"
	"slices"
	"strings"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/policy"
)

// neighbors returns the live and recoverable records, other than t's own, that have a place in or around one of the given
// ones. It leaves out the places that their catalogs do not allow.
func (i *Inventory) neighbors(ctx context.Context, t *Table, places location.Set) ([]*Table, error) {
	others, err := i.around(ctx, places...)
	if others = slices.DeleteFunc(others, func(other *Table) bool { return !other.holdsPlaces() || other.is(t) }); len(others) == 0 {
		return nil, err
	}
	all, err := i.Host.Definitions(ctx)
	allowed := map[string]location.Set{}
	for _, d := range all {
		allowed[d.ID] = d.allowed()
	}
	return slices.DeleteFunc(others, func(other *Table) bool {
		// Nothing bounds the places of a catalog without storage, so they count only within it.
		if bounds := allowed[other.CatalogID]; len(bounds) > 0 || other.CatalogID != t.CatalogID {
			other.Places = slices.DeleteFunc(other.Places, func(p Place) bool { return !bounds.Contains(p.at) })
		}
		return !overlap(other.placesWhere(anyPlace), places)
	}), err
}

// isSameTable reports whether two records stand for one table of one upstream. A copy that was registered is the same table
// only until either of them takes a commit.
func (i *Inventory) isSameTable(ctx context.Context, a, b *Table) (bool, error) {
	switch {
	case a.UUID != b.UUID || a.Kind != b.Kind:
		return false, nil
	case a.UUID == "":
		return a.Ident.Key() == b.Ident.Key() && slices.Equal(a.placesWhere(anyPlace), b.placesWhere(anyPlace)), nil
	case a.isStaged() || b.isStaged():
		return false, nil
	case (!a.Listed || !b.Listed) && isSpellingOf(a.Ident, b.Ident):
		return true, nil
	}
	// Of three looks in turn, two that follow each other agree unless commits come between both pairs.
	var previous string
	for _, t := range []*Table{a, b, a, b} {
		now, err := i.current(ctx, t)
		if isPassing(ctx, err) {
			return false, err
		}
		if now == nil || now.MetadataLocation == previous {
			return now != nil, nil
		}
		previous = now.MetadataLocation
	}
	return false, nil
}

// isSpellingOf reports whether an upstream could take one name for the other: in another case, or with a branch after it.
func isSpellingOf(spelling, name model.Ident) bool {
	stem := func(id model.Ident) string {
		before, _, _ := strings.Cut(strings.Trim(id.Name, "`"), "@")
		return id.Namespace.Key() + "/" + before
	}
	return strings.EqualFold(stem(spelling), stem(name))
}

// holder is one table, under every name by which it is known.
type holder []*Table

// holdersAmong groups records by the table that they stand for, and leaves out those that stand for t.
func (i *Inventory) holdersAmong(ctx context.Context, t *Table, records []*Table) ([]holder, error) {
	holders, byUUID := []holder{{t}}, map[string][]int{t.UUID: {0}}
	// A table is named to the caller by its first record, which should be in the catalog that was asked.
	elsewhere := slices.DeleteFunc(slices.Clone(records), func(r *Table) bool { return r.CatalogID == t.CatalogID })
	here := slices.DeleteFunc(slices.Clone(records), func(r *Table) bool { return r.CatalogID != t.CatalogID })
next:
	for _, record := range append(here, elsewhere...) {
		for _, index := range byUUID[record.UUID] {
			if same, err := i.isSameTable(ctx, holders[index][0], record); err != nil {
				return nil, err
			} else if same {
				holders[index] = append(holders[index], record)
				continue next
			}
		}
		holders, byUUID[record.UUID] = append(holders, holder{record}), append(byUUID[record.UUID], len(holders))
	}
	return holders[1:], nil
}

// dismissStale asks the upstreams whether records that stand in the way of a request are still true. If one is not, its
// table may have been renamed, so it has the inventory brought up to date, and reports that the request should start again.
func (i *Inventory) dismissStale(ctx context.Context, realm string, records []*Table) (found bool, _ error) {
	asked := time.Now()
	var stale []*Table
	var places location.Set
	for _, record := range records {
		if record.isReserved() || record.GoneMS != 0 {
			continue
		}
		now, err := i.current(ctx, record)
		if isPassing(ctx, err) {
			return false, err
		}
		if now == nil && err == nil {
			stale, places = append(stale, record), append(places, record.placesWhere(anyPlace)...)
		}
	}
	if stale == nil {
		return false, nil
	}
	need := freshness{realm: realm}
	for _, record := range stale {
		if surveyed, err := i.surveyNear(ctx, record); err != nil {
			return false, err
		} else if !surveyed {
			need.since, need.afterRename = asked, true
		}
	}
	if err := i.refresh(ctx, places, need); err != nil {
		return false, err
	}
	// A pass has done this already, unless the catalog has no storage.
	return true, i.forgetNow(ctx, stale)
}

// nameFor names a table to a caller, or returns "" if the caller may not know of it.
func nameFor(ctx context.Context, caller *policy.Caller, t *Table) string {
	on, found := securableFor(caller, t)
	exists := policy.TableExists
	if t.Kind == model.KindView {
		exists = policy.ViewExists
	}
	if found {
		if sees, _ := caller.Allows(ctx, exists, on); sees && !t.isLive() {
			return on.String() + " (dropped, and kept until icebroker purge or keep-dropped ends that)"
		} else if sees {
			return on.String()
		}
	}
	return ""
}

// securableFor returns false for a table outside the caller's realm.
func securableFor(caller *policy.Caller, t *Table) (model.Securable, bool) {
	if catalog := caller.Directory().CatalogByID(t.CatalogID); catalog != nil {
		return t.securable(catalog.Name), true
	}
	return model.Securable{}, false
}

// describe names those of some tables that a caller may see, and owns up to the rest.
func describe(ctx context.Context, caller *policy.Caller, holders []holder) string {
	const most = 5
	var names []string
	for _, h := range holders {
		for _, t := range h {
			if name := nameFor(ctx, caller, t); name != "" && len(names) < most {
				names = append(names, name)
				break
			}
		}
	}
	switch {
	case len(names) == 0:
		return "another table"
	case len(names) < len(holders):
		return strings.Join(names, ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
