package locations

import (
	"context"
	"slices"
	"strings"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// mayStrand reports whether other settings could forbid a location that a catalog allows now.
func mayStrand(catalog *model.Catalog, next *model.CatalogSettings) bool {
	before, after := Definition{Catalog: catalog}.allowed(), Definition{Catalog: &model.Catalog{CatalogSettings: *next}}.allowed()
	isNarrower := len(before) == 0 || slices.ContainsFunc(before, func(at location.Location) bool { return !after.Contains(at) })
	return len(after) > 0 && (isNarrower || !settings.Equal(&catalog.Namespaces, &next.Namespaces))
}

// RefreshBeforeChange waits briefly for a pass, if other settings could strand tables. A catalog that gives out no
// credentials may never have had one.
func (i *Inventory) RefreshBeforeChange(ctx context.Context, d Definition, next *model.CatalogSettings) error {
	if d.isNative() || !mayStrand(d.Catalog, next) {
		return nil
	}
	return i.refresh(ctx, d.allowed(), freshness{realm: d.Realm, since: time.Now()})
}

// Stranded returns the known tables of a catalog that have files where its present settings allow, and others would not.
func (i *Inventory) Stranded(ctx context.Context, catalog *model.Catalog, next *model.CatalogSettings) (stranded []model.Ident, _ error) {
	if !mayStrand(catalog, next) {
		return nil, nil
	}
	for t, err := range i.each(ctx, catalog.ID, "") {
		if err != nil {
			return nil, err
		}
		before, _ := location.ParseSet(catalog.AllowedLocations(t.Ident.Namespace)...)
		after, _ := location.ParseSet(next.AllowedLocations(t.Ident.Namespace)...)
		isLost := func(at location.Location) bool {
			return (len(before) == 0 || before.Contains(at)) && !after.Contains(at)
		}
		if t.isLive() && !t.isStaged() && t.Kind != model.KindGenericTable && slices.ContainsFunc(t.placesWhere(Place.holdsFiles), isLost) {
			stranded = append(stranded, t.Ident)
		}
	}
	slices.SortFunc(stranded, func(a, b model.Ident) int { return strings.Compare(a.Key(), b.Key()) })
	return slices.CompactFunc(stranded, func(a, b model.Ident) bool { return a.Key() == b.Key() }), nil
}
