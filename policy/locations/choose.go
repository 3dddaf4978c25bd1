package locations

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
)

const (
	// maxChosen bounds the work that one request can cause.
	maxChosen = 16
	// stagingLifetime is how long a staged create keeps its places after it last used its storage access.
	stagingLifetime = 24 * time.Hour
)

// Choice is the places that one request gives a table or view.
type Choice struct {
	Kind  model.Kind
	Ident model.Ident
	UUID  string
	// Location is empty if the request sets none. Proposed says that the backend chose it, not the caller, and Fresh that it
	// was just made up, so that nothing can be in it.
	Location        string
	Proposed, Fresh bool
	DataPaths       []string
	Staged          bool
	// Exposed says that the new table comes with a credential to write.
	Exposed bool
	// Existing is the table that has the name now, if the request changes or replaces one.
	Existing *State
	// File is the metadata file that the request registers, if it does.
	File string
}

// Reserved is a Choice that has been recorded ahead of its change.
type Reserved struct {
	*Table
	inventory *Inventory
	before    *Table
	source    source
	// superseded are the caller's staged creates whose places the table takes over.
	superseded []*Table
}

// chooser applies the rule for choosing to one request.
type chooser struct {
	*Inventory
	Choice
	catalog *Catalog
	caller  *policy.Caller
	record  *Table
	// own are the records whose places the table may use freely: its present one, and the caller's earlier attempts.
	own []*Table
	// earlier are the other records under the name.
	earlier []*Table
}

// Reserve refuses places that the caller may not choose, and records the others. It writes first and looks second, so of two
// rivals for nested places at least one sees the other.
func (i *Inventory) Reserve(ctx context.Context, c *Catalog, caller *policy.Caller, choice Choice) (*Reserved, error) {
	if len(choice.DataPaths) >= maxChosen {
		return nil, fault.BadRequest.New("A request may name at most %d locations", maxChosen)
	}
	for _, text := range append([]string{choice.Location}, choice.DataPaths...) {
		if _, err := CheckAllowed(c.Catalog, choice.Ident.Namespace, text); err != nil && (text != "" || slices.Contains(choice.DataPaths, "")) {
			return nil, err
		}
		if _, err := location.ParseExact(text); err != nil && text != "" && choice.File == "" { // an old table may be registered
			return nil, err
		}
	}
	ch := &chooser{Inventory: i, Choice: choice, catalog: c, caller: caller, record: newTable(c.Definition, choice.Kind, choice.Ident, choice.UUID)}
	if err := ch.findOwn(ctx); err != nil {
		return nil, err
	}
	places, exclusive, err := ch.vet(ctx)
	if err != nil {
		return nil, err
	}
	before, after, err := i.update(ctx, ch.record, func(t *Table) error { return ch.fill(t, places) })
	if err != nil && !fault.IsRefusal(err) {
		return nil, fault.Unavailable.Wrap(err, "Could not record the location; nothing was changed")
	} else if err != nil {
		return nil, err
	}
	reserved := &Reserved{Table: after, inventory: i, before: before, source: created}
	if choice.File != "" {
		reserved.source = registered
	}
	for _, t := range ch.own {
		if t.isStaged() && !t.is(after) && overlap(t.placesWhere(anyPlace), after.placesWhere(anyPlace)) {
			reserved.superseded = append(reserved.superseded, t)
		}
	}
	if err = ch.checkRivals(ctx, places, exclusive); err == nil && choice.File != "" {
		err = ch.lookForLive(ctx) // a rival may be registering the same table under another name
	}
	if err != nil {
		reserved.Undo(ctx)
		return nil, err
	}
	return reserved, nil
}

// Undo takes back a reservation whose change was certainly not applied. It does nothing on nil.
func (r *Reserved) Undo(ctx context.Context) {
	if r == nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	now, err := r.inventory.get(ctx, r.key())
	// The record may have been used since, by a second attempt that succeeds.
	if now != nil && now.Reservation.equals(r.Reservation) && slices.EqualFunc(now.Places, r.Places, opensAlike) {
		if r.before != nil {
			r.before.Exposed, r.before.Kept = r.before.Exposed || now.Exposed, now.Kept
		}
		err = r.inventory.replace(ctx, now, r.before)
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		slog.WarnContext(ctx, "a location stays reserved until the next pass of the inventory", "table", r.Ident.String(), "error", err)
	}
}

func (r *Reservation) equals(other *Reservation) bool {
	return r == other || r != nil && other != nil && *r == *other
}

func (ch *chooser) findOwn(ctx context.Context) error {
	if ch.Fresh && len(ch.DataPaths) == 0 {
		return nil
	}
	if ch.Existing != nil && ch.Existing.Location != "" {
		if _, err := ch.observe(ctx, ch.catalog, ch.Existing, loaded, nil); err != nil {
			return err
		}
	}
	records, err := ch.named(ctx, ch.catalog.ID, ch.Ident)
	for _, t := range records {
		isAttempt := t.isAttemptOf(ch.caller.Name()) && (t.isStaged() || t.UUID == ch.UUID)
		if isAttempt || ch.Existing != nil && t.UUID == ch.Existing.UUID && t.isLive() && !t.isStaged() {
			ch.own = append(ch.own, t)
		} else {
			ch.earlier = append(ch.earlier, t)
		}
	}
	if err != nil || ch.File == "" {
		return err
	}
	return ch.checkNotLive(ctx)
}

// checkNotLive refuses to register a table that is live under another name: the two would fork, and each could delete the
// other's files. The places of one that is no longer live come with it.
func (ch *chooser) checkNotLive(ctx context.Context) error {
	if ch.Existing != nil && ch.Existing.UUID == ch.UUID {
		return nil
	}
	file, err := location.Parse(ch.File)
	if err != nil {
		return err
	}
	if err := ch.refresh(ctx, location.Set{file}, freshness{realm: ch.catalog.Realm, since: time.Now()}); err != nil {
		return err
	}
	return ch.lookForLive(ctx)
}

func (ch *chooser) lookForLive(ctx context.Context) error {
	file, err := location.Parse(ch.File)
	if err != nil || ch.Existing != nil && ch.Existing.UUID == ch.UUID {
		return err
	}
	records, err := ch.above(ctx, file)
	if err != nil {
		return err
	}
	for _, t := range records {
		// Without storage settings the file cannot be read, and any table that it lies in may be the one.
		isUnread := ch.Location == "" && t.UUID != "" && t.placesWhere(Place.isDirectory).Contains(file)
		if t.UUID != ch.UUID && !isUnread || !t.placesWhere(Place.isProven).Contains(file) || t.hasName(ch.catalog.ID, ch.Ident) && t.isLive() {
			continue
		}
		var now *State
		if err = nil; t.isLive() {
			now, err = ch.current(ctx, t)
		}
		if isPassing(ctx, err) {
			return err
		}
		if now != nil || err != nil || t.isLive() && t.isReserved() {
			return fault.Forbidden.New("File %s belongs to %s, which is live. Two names for one table would fork it, and let each delete the other's files. "+
				"To put it into another catalog, use icebroker move", ch.File, describe(ctx, ch.caller, []holder{{t}}))
		}
		if !isUnread && !slices.ContainsFunc(ch.own, t.is) {
			ch.own = append(ch.own, t)
		}
	}
	return nil
}

func (ch *chooser) isOwn(t *Table) bool { return t.is(ch.record) || slices.ContainsFunc(ch.own, t.is) }

// vet returns the places that are new to the table, and those of them that must overlap nothing at all.
func (ch *chooser) vet(ctx context.Context) (places []Place, exclusive location.Set, _ error) {
	var owned location.Set
	for _, t := range ch.own {
		owned = append(owned, t.placesWhere(Place.isOwn)...)
	}
	for _, place := range namedPlaces(ch.Location, ch.DataPaths) {
		switch {
		case owned.Contains(place.at):
		case place.Role == Directory && ch.Proposed:
			place.Cleared, exclusive = ch.Fresh, append(exclusive, place.at)
		default:
			isDefault, err := ch.vetChosen(ctx, &place)
			if err != nil {
				return nil, nil, err
			}
			if isDefault {
				exclusive = append(exclusive, place.at)
			}
		}
		places, owned = append(places, place), append(owned, place.at)
	}
	return places, exclusive, nil
}

// vetChosen checks a place that the caller named. It reports whether it was accepted as the table's default directory, which
// needs no rights beyond the table.
func (ch *chooser) vetChosen(ctx context.Context, place *Place) (isDefault bool, _ error) {
	base, err := ch.catalog.NamespaceLocation(ctx, ch.Ident.Namespace)
	if err != nil {
		return false, err
	}
	if err := ch.checkNotDerived(ctx, place.at); err != nil {
		return false, err
	}
	if shared := ch.catalog.sharedDirectoryIn(place.at, ch.Ident.Namespace, base); shared != "" {
		return false, fault.Forbidden.New("Location %s contains %s, where other tables are kept; a table needs a directory of its own", place.at, shared)
	}
	catalogWide, err := ch.caller.Allows(ctx, policy.ChooseLocation, model.CatalogNamed(ch.catalog.Name))
	if err != nil {
		return false, err
	}
	objection, err := ch.objectionToDefault(ctx, place, base)
	if err == nil && objection != "" && !catalogWide {
		if reuses, err := ch.reusesDirectory(ctx, place.at); reuses || err != nil {
			return true, err
		}
	}
	switch {
	case err != nil || objection == "" && (!catalogWide || place.Role == Directory):
		return true, err
	case !catalogWide:
		return false, fault.Forbidden.New("Choosing location %s needs catalog-wide TABLE_CREATE and TABLE_WRITE_DATA, because %s", place.at, objection)
	case !ch.catalog.hasStorage():
		return false, nil
	}
	// Files in the place may be those of a table that is newer than the inventory.
	need := freshness{realm: ch.catalog.Realm}
	if empty, err := ch.catalog.Files.Empty(ctx, place.Path); err != nil {
		return false, err
	} else if !empty && ch.File == "" {
		need.since = time.Now()
	}
	return false, ch.refresh(ctx, location.Set{place.at}, need)
}

// reusesDirectory reports whether a place is in the directory of an earlier table of the name. One that others would get by
// default counts only while that table is kept.
func (ch *chooser) reusesDirectory(ctx context.Context, place location.Location) (bool, error) {
	earlier := slices.DeleteFunc(slices.Clone(ch.earlier), func(t *Table) bool {
		return t.isStaged() || t.UUID == "" || t.Kind != ch.Kind || !t.placesWhere(Place.isDirectory).Contains(place)
	})
	if len(earlier) == 0 || !ch.catalog.hasStorage() {
		return false, nil
	}
	if !slices.ContainsFunc(earlier, (*Table).isRecoverable) {
		if isContested, err := ch.catalog.isContested(ctx, ch.Ident, place); isContested || err != nil {
			return false, err
		}
	}
	// That table may have been renamed rather than dropped, and checkRivals must then find it.
	return true, ch.refresh(ctx, location.Set{place}, freshness{realm: ch.catalog.Realm, since: time.Now()})
}

// objectionToDefault says why a place is not in a directory that only this table could get by default, or returns "".
func (ch *chooser) objectionToDefault(ctx context.Context, place *Place, namespaceLocation string) (string, error) {
	base, err := location.Parse(namespaceLocation)
	if err != nil || !base.Contains(place.at) {
		return "it is not under the namespace's location", nil
	}
	if !ch.catalog.hasStorage() {
		return "the catalog has no storage settings with which to see that it is empty", nil
	}
	name := childToward(base, place.at)
	suffix, isNamed := ch.catalog.suffixAfterName(name, ch.Ident.Name)
	if !isNamed {
		return "its directory does not have the table's name, so another table or a namespace could get it", nil
	}
	if suffix == "" {
		if _, err := ch.catalog.NamespaceLocation(ctx, ch.Ident.Namespace.Child(ch.Ident.Name)); !fault.IsRefusal(err) {
			return "a namespace has that name", err
		}
	}
	empty, err := ch.catalog.Files.Empty(ctx, strings.TrimRight(namespaceLocation, "/")+"/"+name)
	if place.Cleared = empty && suffix != ""; empty || err != nil {
		return "", err
	}
	if slices.ContainsFunc(ch.earlier, func(t *Table) bool { return t.placesWhere(Place.isOwn).Contains(place.at) }) {
		// That table may have been renamed rather than dropped, and checkRivals must then find it.
		return "", ch.refresh(ctx, location.Set{place.at}, freshness{realm: ch.catalog.Realm, since: time.Now()})
	}
	return "its directory already holds files", nil
}

// fill puts the choice into the table's record.
func (ch *chooser) fill(t *Table, places []Place) error {
	isNew := ch.Existing == nil || ch.Existing.UUID != ch.UUID
	if isNew && t.version != store.Absent && t.holdsPlaces() && !slices.ContainsFunc(ch.own, t.is) && (t.isStaged() || ch.File == "") {
		return fault.Forbidden.New("Another table of this name has the UUID %s", ch.UUID)
	}
	if isNew {
		if !t.holdsPlaces() && !slices.ContainsFunc(ch.own, t.is) {
			t.Places = nil
		}
		for _, earlier := range ch.own {
			if !earlier.is(t) && (earlier.UUID == ch.UUID || overlap(earlier.placesWhere(Place.isOwn), (&Table{Places: places}).placesWhere(anyPlace))) {
				t.takePlacesOf(earlier)
			}
		}
		lifetime := model.ChangeDeadline
		if ch.Staged {
			lifetime = stagingLifetime
		}
		t.Reservation = &Reservation{Principal: ch.caller.Name(), UntilMS: time.Now().Add(lifetime).UnixMilli(), Staged: ch.Staged}
		t.GoneMS, t.Dropped, t.Listed, t.Exposed = 0, false, true, t.Exposed || ch.Exposed
	}
	for _, place := range places {
		if known := t.place(place.at); known != nil {
			known.Role, known.Unproven, known.UnusedMS, known.Named = place.Role, false, 0, known.Named || isNew
			continue
		}
		// The table names a place only once the change has landed.
		place.Named = isNew
		t.Places = append(t.Places, place)
	}
	if t.NeedsScan = t.NeedsScan || ch.File != ""; len(t.Places) > maxPlaces {
		return fault.BadRequest.New("Table %s would have files in more than %d directories; expire its old snapshots first", ch.Ident, maxPlaces)
	}
	return nil
}

// checkRivals refuses a new place that is in or around another table's own directory, and an exclusive one that overlaps
// anything.
func (ch *chooser) checkRivals(ctx context.Context, places []Place, exclusive location.Set) error {
	var added location.Set
	for _, place := range places {
		if !slices.ContainsFunc(ch.own, func(t *Table) bool { return t.placesWhere(Place.isOwn).Contains(place.at) }) {
			added = append(added, place.at)
		}
	}
	if len(added) == 0 {
		return nil
	}
	for tries := 1; ; tries++ {
		records, err := ch.neighbors(ctx, ch.record, added)
		if records = slices.DeleteFunc(records, ch.yields); err != nil || len(records) == 0 {
			return err
		}
		holders, err := ch.holdersAmong(ctx, ch.record, records)
		if err != nil {
			return err
		}
		holders = slices.DeleteFunc(holders, func(h holder) bool {
			return !slices.ContainsFunc(h, func(t *Table) bool {
				return overlap(t.placesWhere(Place.isDirectory), added) || overlap(t.placesWhere(Place.isProven), exclusive)
			})
		})
		if len(holders) == 0 {
			return ch.outdateLayouts(ctx)
		}
		holders = holders[:min(len(holders), maxChosen)]
		if again, err := ch.dismissStale(ctx, ch.catalog.Realm, slices.Concat(holders...)); err != nil {
			return err
		} else if !again || tries == 3 {
			return fault.Forbidden.New("Location %s overlaps the location of %s", added[0], describe(ctx, ch.caller, holders))
		}
	}
}

// yields reports whether a record is no obstacle.
func (ch *chooser) yields(t *Table) bool {
	// A record without a UUID stands in for the broken table that the request repairs.
	if ch.isOwn(t) || ch.Existing != nil && t.UUID == "" && t.Kind == ch.Kind && t.Ident.Key() == ch.Ident.Key() {
		return true
	}
	// A table may be made again where it was, also if it was renamed before its drop. Whoever uses the new one then needs
	// rights on the dropped one's name.
	isNamedAfterIt := func(p Place) bool { return p.isDirectory() && path.Base(p.at.Path) == ch.Ident.Name }
	if !t.isLive() && t.Realm == ch.catalog.Realm && t.Ident.Namespace.Key() == ch.Ident.Namespace.Key() {
		return t.Ident.Name == ch.Ident.Name || slices.ContainsFunc(t.Places, isNamedAfterIt)
	}
	if !t.hasName(ch.catalog.ID, ch.Ident) || !t.isReserved() {
		return false
	}
	// Where the name decides the location, a staged create would hold the name. It yields unless it came with a credential.
	// So does the caller's own attempt whose outcome was lost: if it landed, the name is taken.
	return t.isStaged() && ch.Proposed && !t.Exposed || !t.isStaged() && t.Reservation.Principal == ch.caller.Name()
}

// CheckNamespace refuses a namespace's location that lies in a table's own directory.
func (i *Inventory) CheckNamespace(ctx context.Context, c *Catalog, caller *policy.Caller, namespace model.Namespace, text string) error {
	if _, err := location.ParseExact(text); err != nil {
		return err
	}
	place, err := CheckAllowed(c.Catalog, namespace, text)
	if err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		records, err := i.above(ctx, place)
		records = slices.DeleteFunc(records, func(t *Table) bool { return !t.holdsPlaces() || !t.placesWhere(Place.isDirectory).Contains(place) })
		if len(records) == 0 {
			return err
		}
		if again, err := i.dismissStale(ctx, c.Realm, records); err != nil {
			return err
		} else if !again || tries == 3 {
			return fault.Forbidden.New("Location %s overlaps the location of %s", place, describe(ctx, caller, []holder{records}))
		}
	}
}
