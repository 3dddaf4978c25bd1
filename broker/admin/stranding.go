package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"icebroker/broker"
	"icebroker/broker/admin/reconcile"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// ErrStrands refuses settings under which existing tables would lie outside the allowed locations.
var ErrStrands = fault.Kind{Status: http.StatusBadRequest, Type: "StrandedTablesException"}

// A plan names at most maxPlanned of a catalog's stranded tables, and a message at most maxMentioned.
const maxPlanned, maxMentioned = 1000, 10

// refreshInventories gives the inventory a moment to meet the tables that new settings could strand. It runs before the
// edit, which holds up every other. An upstream that is down must not prevent a change, so it returns only warnings.
func (s Session) refreshInventories(ctx context.Context, before, after map[string]*model.Catalog) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == nil {
			continue
		}
		err := s.Broker().Inventory().RefreshBeforeChange(ctx, locations.Definition{Realm: s.Realm(), Catalog: before[name]}, &after[name].CatalogSettings)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("catalog %s may have tables outside its new locations that are not known: %s", name, fault.From(err).Message))
		}
	}
	return warnings
}

// strandedBy lists the known tables that a change of catalogs would leave outside the allowed locations, apart from
// those in the catalogs, namespaces and tables that are given up.
func strandedBy(ctx context.Context, b *broker.Broker, before, after map[string]*model.Catalog, givenUp ...string) (all []reconcile.Stranding, _ error) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == nil {
			continue
		}
		tables, err := b.Inventory().Stranded(ctx, before[name], &after[name].CatalogSettings)
		if err != nil {
			return nil, err
		}
		tables = slices.DeleteFunc(tables, func(id model.Ident) bool {
			return slices.ContainsFunc(givenUp, func(path string) bool { return strings.HasPrefix(name+"."+id.String()+".", path+".") })
		})
		if len(tables) > 0 {
			all = append(all, reconcile.Stranding{Catalog: name, Count: len(tables), Tables: tables[:min(len(tables), maxPlanned)]})
		}
	}
	return all, nil
}

func describeStranded(all []reconcile.Stranding) string {
	var names []string
	total := 0
	for _, stranding := range all {
		total += stranding.Count
		for _, id := range stranding.Tables[:min(len(stranding.Tables), maxMentioned-len(names))] {
			names = append(names, stranding.Catalog+"."+id.String())
		}
	}
	if total > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

// refuseStranding returns nil if nothing is stranded. goAhead says how to insist.
func refuseStranding(all []reconcile.Stranding, goAhead string) error {
	if len(all) == 0 {
		return nil
	}
	return ErrStrands.New("These tables would have files outside the allowed locations, and stop working: %s. Nothing was changed. "+
		"Keep their directories in storage.allowed-locations, or go ahead with %s", describeStranded(all), goAhead)
}
