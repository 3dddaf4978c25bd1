package locations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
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
	Unserved  Trouble = "unserved"
	Outdated  Trouble = "outdated"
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

// Report is one page of the outcome of a survey of a catalog.
type Report struct {
	// Tables counts those that the page covers.
	Tables   int       `json:"tables"`
	Findings []Finding `json:"findings"`
	// Surveyed counts the tables that running passes have met. It is set on the empty pages that come while they run.
	Surveyed int `json:"surveyed,omitzero"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

const (
	// pageTime is about how long a page waits for passes, and how long it then spends on tables.
	pageTime = 2 * time.Second
	// crowd is the number of other tables in a place from which a report only counts them.
	crowd = 10
)

// Report brings the inventory up to date and lists what stands in the way of vending. That can take longer than a request
// may, so it comes in pages. The token is empty at first, and then the last page's Next.
func (i *Inventory) Report(ctx context.Context, c *Catalog, caller *policy.Caller, token string) (report Report, _ error) {
	if !c.hasStorage() {
		return report, fault.BadRequest.New("Catalog %s has no storage settings, so its upstream alone decides who may use its files", c.Name)
	}
	began, after, _ := strings.Cut(cmp.Or(token, strconv.FormatInt(time.Now().UnixMilli(), 10)), "-")
	since, err := strconv.ParseInt(began, 10, 64)
	if err != nil || time.Until(time.UnixMilli(since)) > clockSlack || strings.Trim(after, "0123456789abcdef") != "" {
		return report, fault.BadRequest.New("The page token is not one that a report gave")
	}
	if after == "" {
		if surveyed, done, err := i.awaitPasses(ctx, c, time.UnixMilli(since)); !done {
			return Report{Surveyed: surveyed, Next: began}, err
		}
	}
	r := reporter{Inventory: i, catalog: c, caller: caller, crowds: map[location.Location]int{}}
	deadline := time.Now().Add(pageTime)
	for record, err := range store.Each(ctx, i.Store, store.Range{Scope: tablesScope(c.ID), After: after}) {
		if err == nil {
			err = r.add(ctx, record)
		}
		if err != nil {
			return report, err
		}
		if time.Now().After(deadline) {
			r.page.Next = began + "-" + record.Name
			break
		}
	}
	return r.page, nil
}

// awaitPasses waits a page's time for passes that began after a moment, in a catalog and in those that share its storage.
func (i *Inventory) awaitPasses(ctx context.Context, c *Catalog, since time.Time) (surveyed int, done bool, _ error) {
	waiting, cancel := context.WithTimeout(ctx, pageTime)
	defer cancel()
	err := i.refresh(waiting, c.allowed(), freshness{realm: c.Realm, since: since, strict: true})
	if err == nil || waiting.Err() == nil {
		return 0, err == nil, err
	}
	around, err := i.catalogsAround(ctx, c.allowed())
	for _, d := range around {
		progress, err := i.progress(ctx, d.ID)
		if err != nil {
			return 0, false, err
		}
		// Without this, a pass that failed between two pages would be started again without end.
		if progress.FailedMS > since.UnixMilli() {
			return 0, false, fault.Unavailable.New("The inventory of catalog %s, or of one that shares its storage, cannot be brought up to date", c.Name)
		}
		if d.Realm == c.Realm {
			surveyed += progress.Seen
		}
	}
	return surveyed, false, err
}

// reporter fills one page.
type reporter struct {
	*Inventory
	catalog *Catalog
	caller  *policy.Caller
	page    Report
	// crowds counts the other tables in places that many share, so that each of them does not read all their records again.
	crowds map[location.Location]int
}

const sharingRemedy = "Grant its users the same rights on those tables, or move one of them to a directory of its own and rewrite its files"

func (r *reporter) add(ctx context.Context, record store.Record) error {
	t, err := decode(record)
	if err != nil || !t.isLive() || t.isStaged() || !t.Listed || t.Kind == model.KindGenericTable && r.catalog.WhyNotServed == nil {
		return err
	}
	if r.page.Tables++; t.Kind == model.KindGenericTable {
		if served, err := r.addIfUnserved(ctx, t); !served {
			return err
		}
	}
	t.Places = slices.DeleteFunc(t.Places, func(p Place) bool { return p.UnusedMS != 0 })
	isCrowded := func(p Place) bool { return p.isProven() && r.crowds[p.at] > 0 }
	uncrowded := t.clone()
	uncrowded.Places = slices.DeleteFunc(uncrowded.Places, isCrowded)
	built, err := r.layoutOf(ctx, r.catalog, uncrowded)
	if err != nil {
		return err
	}
	found := func(trouble Trouble, place, detail, remedy string) {
		r.page.Findings = append(r.page.Findings, Finding{t.Ident, trouble, place, detail, remedy, t.Kind != model.KindView || trouble == Broken})
	}
	if finding, err := r.catalog.outdated(ctx, t); err != nil {
		return err
	} else if finding != nil {
		r.page.Findings = append(r.page.Findings, *finding)
	}
	// A table that could not be read because it lies outside needs only that remedy.
	if t.Problem != "" && (t.UUID != "" || len(usablePlaces(r.catalog.Definition, t)) == len(t.Places)) {
		found(Broken, "", t.Problem, "Allow or restore its files, register an older metadata file over it, or drop it")
	}
	for _, place := range t.Places {
		at := slices.IndexFunc(built.places, func(p sharedPlace) bool { return p.at == place.at })
		if at >= 0 && len(built.places[at].holders) >= crowd {
			r.crowds[place.at] = len(built.places[at].holders)
		}
		_, outside := CheckAllowed(r.catalog.Catalog, t.Ident.Namespace, place.Path)
		switch {
		case outside != nil:
			found(Outside, place.Path, "It has files outside the allowed locations", "Add the directory to storage.allowed-locations")
		case isCrowded(place):
			found(Shared, place.Path, fmt.Sprintf("It shares a directory with %d other tables", r.crowds[place.at]), sharingRemedy)
		case place.Unproven && t.Kind == model.KindGenericTable:
			found(Shared, place.Path, "Its directory is meant for many tables", "Move it to a directory of its own")
		case place.Unproven && (place.Named || at < 0):
			found(Unadopted, place.Path, "It names a directory that it is not known to own", "If that is right, run: "+adoptCommand(r.catalog.Name, t.Ident))
		case at >= 0 && len(built.places[at].holders) > 0:
			found(Shared, place.Path, "It shares a directory with "+describe(ctx, r.caller, built.places[at].holders), sharingRemedy)
		}
	}
	return nil
}

// addIfUnserved does not count such a table as refused: a metastore may hold any number, and vending is not the cause.
func (r *reporter) addIfUnserved(ctx context.Context, t *Table) (served bool, _ error) {
	reason, err := r.catalog.WhyNotServed(ctx, t.Ident)
	if err != nil && ctx.Err() == nil {
		reason, err = fault.From(err).Message, nil
	}
	if reason != "" {
		r.page.Findings = append(r.page.Findings, Finding{
			Table: t.Ident, Trouble: Unserved, Detail: "It is not served as an Iceberg table: " + reason,
			Remedy: "Correct that, or go on reading it through the metastore",
		})
	}
	return reason == "" && err == nil, err
}
