package locations

import (
	"context"
	"slices"

	"icebroker/cache"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// BeforeCommit takes the manifest lists and statistics files that a commit names. They need no storage access to name, so
// one that lies outside the table's places makes the table's files as forgeable as a credential does.
func (i *Inventory) BeforeCommit(ctx context.Context, c *Catalog, id model.Ident, commit *metadata.Commit, reserved *Reserved) error {
	// A file outside the allowed locations can lead to no place.
	allowed := c.allowed()
	files := slices.DeleteFunc(commit.Files(), func(file string) bool {
		at, err := location.Parse(file)
		return err != nil || !allowed.Contains(at)
	})
	if len(files) == 0 {
		return nil
	}
	if commit.Creates() {
		return i.exposeIfOutside(ctx, reserved.Table, files)
	}
	// An engine writes them into the table's directory, which this replica remembers so as not to load the table first.
	key := "places\x00" + c.Revision + "\x00" + id.Key()
	if places, found := cache.Peek[location.Set](i.Cache, key); found && holdsAll(places, files) {
		return nil
	}
	remember := func(places location.Set) {
		cache.PutLocal(i.Cache, key, places, len(places)*location.MaxLength/4)
	}
	records, err := i.Leaving(ctx, c.ID, model.KindTable, id)
	if err != nil {
		return err
	}
	if len(records) == 1 && holdsAll(records[0].placesWhere(Place.isOwn), files) {
		remember(records[0].placesWhere(Place.isOwn))
		return nil
	}
	state, err := c.Load(ctx, model.KindTable, id)
	if err != nil {
		return ignoreAbsence(err)
	}
	named := directoriesOf(state.Locations())
	if remember(named); holdsAll(named, files) {
		return nil
	}
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err == nil && !t.Exposed {
		t, err = i.ensureScanned(ctx, c, t, state)
	}
	if err != nil {
		return err
	}
	return i.exposeIfOutside(ctx, t, files)
}

func (i *Inventory) exposeIfOutside(ctx context.Context, t *Table, files []string) (err error) {
	if !t.Exposed && !holdsAll(t.placesWhere(Place.isOwn), files) {
		_, err = i.amend(ctx, t, func(t *Table) { t.Exposed = true })
	}
	return err
}

func holdsAll(places location.Set, files []string) bool {
	return !slices.ContainsFunc(files, func(file string) bool {
		at, _ := location.Parse(file)
		return !places.Contains(at)
	})
}

// WatchesCommits reports whether Committed must be told of a catalog's commits: whether they could copy a forged location
// into an upstream's own record.
func (i *Inventory) WatchesCommits(d Definition) bool {
	watched := i.watched.Load()
	return !d.isNative() && (Mints(d.Catalog) || watched != nil && slices.Contains(*watched, d.ID))
}

// Committed records the state in which a commit through the broker left a table. Call it before the table's turn ends.
func (i *Inventory) Committed(ctx context.Context, c *Catalog, state *State) error {
	known, err := i.get(ctx, newTable(c.Definition, state.Kind, state.Ident, state.UUID).key())
	if err != nil {
		return err
	}
	// Nearly every commit leaves a table where it was.
	if known != nil && !slices.ContainsFunc(namedPlaces(state.Location, state.Locations()[1:]), func(p Place) bool { return known.place(p.at) == nil }) {
		_, err = i.amend(ctx, known, func(t *Table) { t.vet(state.MetadataLocation, committed) })
		return err
	}
	_, err = i.observe(ctx, c, state, committed, nil)
	return err
}
