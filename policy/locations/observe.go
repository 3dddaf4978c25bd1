package locations

import (
	"context"
	"slices"

	"icebroker/internal/location"
	"icebroker/internal/store"
)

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
		if err := i.admit(ctx, c, t, state, from); err != nil {
			return err
		}
		if t.GoneMS, t.Dropped = 0, false; t.isStaged() {
			t.Reservation = nil
		}
		if !c.isNative() {
			t.vet(state.MetadataLocation, from)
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
	// A table that comes back to a name brings what it has gained under another. A forgery that had the name leaves nothing.
	arrives := t.version == store.Absent || t.GoneMS != 0
	if arrives && len(t.placesWhere(Place.isProven)) == 0 {
		t.Places = nil
	}
	var past *provenance
	if arrives || slices.ContainsFunc(claimed, func(p Place) bool { return t.place(p.at) == nil }) {
		var err error
		if claimed, err = c.narrow(ctx, state.Ident.Namespace, claimed, t); err == nil && from != created {
			past, err = i.provenanceOf(ctx, t, state)
		}
		if err == nil && past != nil && arrives {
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
			proven, err := i.corroborated(ctx, c, state, place, past, from)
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

// directoriesOf parses locations, and leaves out any that no storage has.
func directoriesOf(texts []string) (directories location.Set) {
	for _, place := range namedPlaces("", texts) {
		directories = append(directories, place.at)
	}
	return directories
}

// provenance is what the inventory knows of those who could have written a table's metadata file.
type provenance struct {
	isForgeable bool
	// hosts have a place that holds the file.
	hosts []*Table
	// hadExposedName says that the name has held a table with another UUID, which had writers. The UUID too may be forged.
	hadExposedName bool
	// namesakePlaces are the own places of earlier tables of the name, where an upstream puts the next one too.
	namesakePlaces location.Set
	// related are the records that may stand for the table, under any of its names.
	related []*Table
}

func (i *Inventory) provenanceOf(ctx context.Context, t *Table, state *State) (*provenance, error) {
	namesakes, err := i.named(ctx, t.CatalogID, t.Ident)
	if err != nil {
		return nil, err
	}
	past := &provenance{hadExposedName: slices.ContainsFunc(namesakes, func(other *Table) bool { return other.Exposed && !other.is(t) })}
	past.isForgeable = t.Exposed || past.hadExposedName
	for _, other := range namesakes {
		if t.version == store.Absent {
			past.namesakePlaces = append(past.namesakePlaces, other.placesWhere(Place.isOwn)...)
		}
	}
	// Writers of any table that shares a place with this one, its twin in another catalog included, had the same reach.
	places := t.placesWhere(Place.isProven)
	file, invalid := location.Parse(state.MetadataLocation)
	if invalid == nil {
		places = append(places, file)
	}
	others, err := i.around(ctx, places...)
	past.related = append(namesakes, others...)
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
	var certain, likely, forged []*Table
	for _, host := range past.hosts {
		if host.UUID != t.UUID || host.Dropped || host.isStaged() {
			continue
		}
		// Another table's writer may have put this table's file in the place of its own. Its doubts must not shut this one.
		if len(host.placesWhere(Place.isProven)) == 0 && (host.GoneMS != 0 || !isSpellingOf(host.Ident, t.Ident)) {
			past.isForgeable, forged = true, append(forged, host)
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
	// The table whose UUID this is lives on elsewhere, so this may be the forgery under a new name.
	if certain == nil && likely != nil {
		certain = append(likely, forged...)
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
