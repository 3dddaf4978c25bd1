package locations

import (
	"cmp"
	"context"
	"slices"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/store"
)

// clockSlack is how far the storage's clock may be behind the broker's.
const clockSlack = time.Minute

// source says how a State came to the broker, and so how far its places can be believed.
type source int

const (
	// loaded is the state of a table as its upstream reports it.
	loaded source = iota
	// committed is the result of a commit through the broker. The upstream's record of it proves nothing, because the commit
	// copies whatever the last metadata file said into that record.
	committed
	// created is the upstream's answer to a create, which comes from no file.
	created
	// registered is a file that the caller named, and may have overwritten since it was vetted.
	registered
)

// observe brings a table's record into line with its metadata. The caller's own change, if any, is stored with it.
func (i *Inventory) observe(ctx context.Context, c *Catalog, state *State, from source, also func(*Table)) (*Table, error) {
	record := newTable(c.Definition, state.Kind, state.Ident, state.UUID)
	before, after, err := i.update(ctx, record, func(t *Table) error {
		if t.GoneMS, t.Dropped = 0, false; t.isStaged() {
			t.Reservation = nil
		}
		if err := i.admit(ctx, c, t, state, from); err != nil {
			return err
		}
		if also != nil {
			also(t)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return after, i.announce(ctx, before, after)
}

// announce outdates the cached layouts of the tables that a record has just joined in a place.
func (i *Inventory) announce(ctx context.Context, before, after *Table) error {
	if before != nil && before.isLive() {
		return nil // replace has done so, if its places changed
	}
	others, err := i.around(ctx, after.placesWhere(anyPlace)...)
	if slices.ContainsFunc(others, func(other *Table) bool { return other.isLive() && !other.is(after) }) {
		return i.outdateLayouts(ctx)
	}
	return err
}

// admit gives a record the places that its metadata names, each either proven or not.
func (i *Inventory) admit(ctx context.Context, c *Catalog, t *Table, state *State, from source) error {
	claimed := namedPlaces(state.Location, state.Locations()[1:])
	var past *provenance
	if t.version == store.Absent || slices.ContainsFunc(claimed, func(p Place) bool { return t.place(p.at) == nil }) {
		var err error
		if claimed, err = c.narrow(ctx, state.Ident.Namespace, claimed, t); err == nil && from != created {
			past, err = i.provenanceOf(ctx, t, state)
		}
		if err == nil && past != nil && t.version == store.Absent {
			t.NeedsScan = true
			err = i.inherit(ctx, t, state, past, from)
		}
		if err != nil {
			return err
		}
	}
	for _, place := range claimed {
		if known := t.place(place.at); known != nil {
			known.Role = place.Role
			continue
		}
		if past != nil && past.isForgeable && !t.placesWhere(Place.isOwn).Contains(place.at) && !place.Unproven {
			proven, err := i.corroborated(ctx, c, state, place, from)
			if place.Unproven = !proven; err != nil {
				return err
			}
		}
		t.Places, t.NeedsScan = append(t.Places, place), t.NeedsScan || from != created
	}
	for index := range t.Places {
		place := &t.Places[index]
		wasNamed := place.Named
		if place.Named = slices.ContainsFunc(claimed, func(p Place) bool { return p.at == place.at }); place.Named {
			place.UnusedMS = 0
		}
		t.NeedsScan = t.NeedsScan || wasNamed && !place.Named
	}
	// A writer who forges one file after another must not grow the record.
	t.Places = slices.DeleteFunc(t.Places, func(p Place) bool { return len(t.Places) > maxPlaces && p.Unproven && !p.Named })
	return nil
}

// namedPlaces parses a table's location, which may be empty, and its data paths. It leaves out any that no storage has.
func namedPlaces(directory string, dataPaths []string) (places []Place) {
	for index, text := range append([]string{directory}, dataPaths...) {
		at, err := location.Parse(text)
		if err != nil || slices.ContainsFunc(places, func(p Place) bool { return p.at == at }) {
			continue
		}
		place := Place{Path: text, Role: DataPath, Named: true, at: at}
		if index == 0 {
			place.Role = Directory
		}
		places = append(places, place)
	}
	return places
}

// provenance is what the inventory knows of those who could have written a table's metadata file.
type provenance struct {
	isForgeable bool
	// hosts have a place that holds the file.
	hosts []*Table
	// hadExposedName says that the name has held a table with another UUID, which had writers. The UUID too may be forged.
	hadExposedName bool
}

func (i *Inventory) provenanceOf(ctx context.Context, t *Table, state *State) (*provenance, error) {
	namesakes, err := i.named(ctx, t.CatalogID, t.Ident)
	if err != nil {
		return nil, err
	}
	past := &provenance{hadExposedName: slices.ContainsFunc(namesakes, func(other *Table) bool { return other.Exposed && !other.is(t) })}
	past.isForgeable = t.Exposed || past.hadExposedName
	// Writers of any table that shares a place with this one, its twin in another catalog included, had the same reach.
	places := t.placesWhere(Place.isProven)
	file, invalid := location.Parse(state.MetadataLocation)
	if invalid == nil {
		places = append(places, file)
	}
	others, err := i.around(ctx, places...)
	for _, other := range others {
		past.isForgeable = past.isForgeable || other.Exposed && overlap(other.placesWhere(Place.isOwn), places) || other.Exposed && other.UUID == t.UUID
		if !other.is(t) && other.placesWhere(anyPlace).Contains(file) {
			past.hosts = append(past.hosts, other)
		}
	}
	return past, err
}

// inherit gives a new record the places, and the doubts, of the same table under another name. An equal UUID alone does not
// show that, because a writer can put any UUID into a file.
func (i *Inventory) inherit(ctx context.Context, t *Table, state *State, past *provenance, from source) error {
	var certain, likely []*Table
	for _, host := range past.hosts {
		if host.UUID != t.UUID || host.Dropped || host.isStaged() {
			continue
		}
		// Another table's writer may have put this table's file in the place of its own. Its doubts must not shut this one.
		if len(host.placesWhere(Place.isProven)) == 0 && !isSpellingOf(host.Ident, t.Ident) {
			past.isForgeable = true
			continue
		}
		now, err := i.current(ctx, host)
		switch {
		case isPassing(ctx, err):
			return err
		case err == nil && (now == nil && (from == loaded || !past.hadExposedName) || now != nil && now.MetadataLocation == state.MetadataLocation):
			certain = append(certain, host)
		case !past.hadExposedName:
			likely = append(likely, host)
		}
	}
	if certain == nil {
		certain = likely
	}
	for _, kin := range certain {
		t.takePlacesOf(kin)
	}
	return nil
}

// takePlacesOf adds another record's places. One that either record doubts stays unproven.
func (t *Table) takePlacesOf(other *Table) {
	t.Exposed = t.Exposed || other.Exposed
	for _, place := range other.Places {
		if known := t.place(place.at); known != nil {
			known.Unproven = known.Unproven || place.Unproven
		} else {
			t.Places = append(t.Places, place)
		}
	}
}

// corroborated reports whether something that no credential can write confirms a place that a forgeable file names.
func (i *Inventory) corroborated(ctx context.Context, c *Catalog, state *State, place Place, from source) (proven bool, err error) {
	others, err := i.above(ctx, place.at)
	if err != nil {
		return false, err
	}
	isKnown := false
	for _, other := range others {
		isKnown = isKnown || other.placesWhere(Place.isProven).Contains(place.at)
		// The place was set, or found in doubt, through another catalog that shows the same table.
		if entry := other.place(place.at); entry != nil && other.UUID == state.UUID && other.isLive() && !other.hasName(c.ID, state.Ident) {
			if now, err := i.current(ctx, other); isPassing(ctx, err) || now != nil && now.MetadataLocation == state.MetadataLocation {
				return err == nil && entry.isOwn(), err
			}
		}
	}
	if c.isNative() || from == registered || from == committed && !state.wasIn(place.at) {
		return false, nil
	}
	// In the table's turn, any commit through the broker has ended, and has marked what it copied as unproven.
	err = c.InTurn(ctx, state.Ident, func(ctx context.Context) error {
		sighting, err := c.Sight(ctx, state.Ident)
		if err != nil {
			return err
		}
		file, _ := location.Parse(state.MetadataLocation)
		proven = place.at.Contains(file) || slices.ContainsFunc(namedPlaces("", sighting.Directories), func(p Place) bool { return p.at.Contains(place.at) })
		if !proven && cmp.Or(sighting.MetadataLocation, state.MetadataLocation) != state.MetadataLocation {
			return fault.Unavailable.New("Table %s changed while its locations were checked; try again", state.Ident)
		}
		return nil
	})
	if err != nil || !proven || isKnown {
		return proven, err
	}
	// A direct writer's commit also copies a forged location into the upstream's record. A table that has really moved
	// since the last pass has no older files there. Those of known tables are safe anyway, under the rule for sharing.
	progress, err := i.progress(ctx, c.ID)
	if err != nil || progress.StartedMS == 0 || !c.allowed().Contains(place.at) {
		return err == nil, err
	}
	hasOlder, err := c.Files.HasFileOlderThan(ctx, place.Path, time.UnixMilli(progress.StartedMS).Add(-clockSlack))
	return !hasOlder, err
}

// wasIn reports whether the metadata file before a commit lay in a place, so that it was not the commit that led there.
func (s *State) wasIn(place location.Location) bool {
	document, err := metadata.Parse(s.Metadata)
	if err != nil || len(document.MetadataLog()) == 0 {
		return false
	}
	previous, err := location.Parse(document.MetadataLog()[len(document.MetadataLog())-1])
	return err == nil && place.Contains(previous)
}
