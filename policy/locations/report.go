package locations

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/policy"
)

// Trouble is a sort of Finding.
type Trouble string

// The sorts.
const (
	Broken    Trouble = "broken"
	Outside   Trouble = "outside"
	Shared    Trouble = "shared"
	Unadopted Trouble = "unadopted"
)

// Finding is something about one table that an administrator should know before its users do.
type Finding struct {
	Table   model.Ident `json:"table"`
	Trouble Trouble     `json:"trouble"`
	Place   string      `json:"place,omitempty"`
	Detail  string      `json:"detail"`
	Remedy  string      `json:"remedy"`
	// Refused says that a caller with rights on this table alone would get no storage access, or not to all its files.
	Refused bool `json:"refused"`
}

// Report is the outcome of a survey of one catalog.
type Report struct {
	Tables   int       `json:"tables"`
	Findings []Finding `json:"findings"`
}

// Report brings the inventory up to date, however long that takes, and lists what stands in the way of vending.
func (i *Inventory) Report(ctx context.Context, c *Catalog, caller *policy.Caller) (report Report, _ error) {
	if !c.hasStorage() {
		return report, fault.BadRequest.New("Catalog %s has no storage settings, so its upstream alone decides who may use its files", c.Name)
	}
	if err := i.refresh(ctx, c.allowed(), freshness{realm: c.Realm, since: time.Now(), strict: true}); err != nil {
		return report, err
	}
	for t, err := range i.each(ctx, c.ID, "") {
		if err != nil {
			return report, err
		}
		if !t.isLive() || t.isStaged() || !t.Listed || t.Kind == model.KindGenericTable {
			continue
		}
		t.Places = slices.DeleteFunc(t.Places, func(p Place) bool { return p.UnusedMS != 0 })
		built, err := i.layoutOf(ctx, c, t)
		if err != nil {
			return report, err
		}
		report.Tables++
		report.Findings = append(report.Findings, built.findings(ctx, c, caller)...)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return strings.Compare(a.Table.Key(), b.Table.Key()) })
	return report, nil
}

func (l *layout) findings(ctx context.Context, c *Catalog, caller *policy.Caller) (findings []Finding) {
	t := l.table
	add := func(trouble Trouble, place, detail, remedy string) {
		findings = append(findings, Finding{t.Ident, trouble, place, detail, remedy, t.Kind == model.KindTable || trouble == Broken})
	}
	if t.Problem != "" {
		add(Broken, "", t.Problem, "Allow or restore its files, register an older metadata file over it, or drop it")
	}
	for _, place := range t.Places {
		at := slices.IndexFunc(l.places, func(p sharedPlace) bool { return p.at == place.at })
		_, outside := CheckAllowed(c.Catalog, t.Ident.Namespace, place.Path)
		switch {
		case outside != nil:
			add(Outside, place.Path, "It has files outside the allowed locations", "Add the directory to storage.allowed-locations")
		case place.Unproven && (place.Named || at < 0):
			add(Unadopted, place.Path, "It names a directory that it is not known to own", "If that is right, run: icebroker adopt "+t.securable(c.Name).String())
		case at >= 0 && len(l.places[at].holders) > 0:
			add(Shared, place.Path, fmt.Sprintf("It shares a directory with %s", describe(ctx, caller, l.places[at].holders)),
				"Grant its users the same rights on those tables, or move one of them to a directory of its own and rewrite its files")
		}
	}
	return findings
}

// Adopt returns the places that a table names but does not own. It makes those of them that are also in accepted its own.
func (i *Inventory) Adopt(ctx context.Context, c *Catalog, state *State, accepted []string) (unproven []Place, _ error) {
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err == nil && state.hasFiles(t) {
		t, err = i.scan(ctx, c, t, state, false, nil)
	}
	if err != nil {
		return nil, err
	}
	unproven = slices.DeleteFunc(slices.Clone(t.Places), func(p Place) bool { return !p.Unproven || p.UnusedMS != 0 })
	for _, text := range accepted {
		if !slices.ContainsFunc(unproven, func(p Place) bool { return p.Path == text }) {
			return nil, fault.BadRequest.New("Table %s does not name %s, or owns it already", t.Ident, text)
		}
		if _, err := CheckAllowed(c.Catalog, t.Ident.Namespace, text); err != nil {
			return nil, err
		}
	}
	// The table may have records under other names, in catalogs that share its upstream.
	records, err := i.neighbors(ctx, t, t.placesWhere(anyPlace))
	for _, record := range append(records, t) {
		same := record == t
		if !same && err == nil {
			same, err = i.isSameTable(ctx, t, record)
		}
		if same && err == nil {
			_, err = i.amend(ctx, record, func(t *Table) {
				for index, place := range t.Places {
					t.Places[index].Unproven = place.Unproven && !slices.Contains(accepted, place.Path)
				}
			})
		}
	}
	return unproven, err
}

// Stranded returns the known tables of a catalog that have files where its present settings allow, and others would not.
func (i *Inventory) Stranded(ctx context.Context, catalog *model.Catalog, next *model.CatalogSettings) (stranded []model.Ident, _ error) {
	if len(next.Storages()) == 0 {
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
	return stranded, nil
}
