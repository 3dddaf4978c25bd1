package locations

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/storage"
)

// clockSlack is how far the storage's clock may be behind the broker's.
const clockSlack = time.Minute

// maxTraced bounds the metadata files that are read to find the commit that set a place.
const maxTraced = 20

// corroborated reports whether something that no credential can write confirms a place that a forgeable file names.
func (i *Inventory) corroborated(ctx context.Context, c *Catalog, state *State, place Place, past *provenance, from source) (proven bool, err error) {
	others, err := i.above(ctx, place.at)
	if err != nil {
		return false, err
	}
	isKnown := false
	for _, other := range others {
		isKnown = isKnown || other.isLive() && other.placesWhere(Place.isProven).Contains(place.at)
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
		proven = place.at.Contains(file) || directoriesOf(sighting.Directories).Contains(place.at)
		if !proven && cmp.Or(sighting.MetadataLocation, state.MetadataLocation) != state.MetadataLocation {
			return fault.Unavailable.New("Table %s changed while its locations were checked; try again", state.Ident)
		}
		return nil
	})
	if err != nil || !proven || past.namesakePlaces.Contains(place.at) {
		return proven, err
	}
	progress, err := i.progress(ctx, c.ID)
	if err != nil || progress.StartedMS == 0 || !c.allowed().Contains(place.at) {
		return err == nil, err
	}
	isContested, err := c.isContested(ctx, state.Ident, place.at)
	if err != nil {
		return false, err
	}
	// A direct writer's commit also copies a forged location into the upstream's record.
	if forged, err := c.copiesForgery(ctx, state.MetadataLocation, place, past.related, isContested); forged || err != nil || isKnown {
		return !forged && err == nil, err
	}
	// A table that has moved since the last pass has no older files there. Those of live tables are safe under the rule for sharing.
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

// copiesForgery reports whether a direct writer's commit has only copied a place from a file that was overwritten, or
// whether that cannot be ruled out. It follows the metadata log back to the first file that names the place. For a contested
// place every step must be beyond a forger's reach: the files lie in the place itself, and the one before them is authentic.
func (c *Catalog) copiesForgery(ctx context.Context, file string, place Place, related []*Table, isContested bool) (bool, error) {
	names := func(d *metadata.Document) bool {
		return directoriesOf(d.Summary().Locations()).Contains(place.at)
	}
	document, err := c.readDocument(ctx, file)
	for range maxTraced {
		// A file that did not name the place when the broker saw it has been overwritten since.
		if err != nil || slices.ContainsFunc(related, func(t *Table) bool { return t.Vetted == file && !t.placesWhere(Place.isOwn).Contains(place.at) }) {
			break
		}
		if isContested && !holdsAll(location.Set{place.at}, []string{file}) {
			break
		}
		log := document.MetadataLog()
		if len(log) == 0 {
			return !isWrittenBy(document, file), nil
		}
		var previous *metadata.Document
		if previous, err = c.readDocument(ctx, log[len(log)-1]); err == nil && !names(previous) {
			// The forger may have put the old text back, which leaves a file newer than its successor.
			older, err := c.modified(ctx, log[len(log)-1])
			newer, failure := c.modified(ctx, file)
			isAuthentic := slices.ContainsFunc(related, func(t *Table) bool { return t.Vetted == log[len(log)-1] && older.UnixMilli() <= t.AuthenticMS })
			return older.After(newer) || !isWrittenBy(document, file) || isContested && !isAuthentic, cmp.Or(err, failure)
		}
		document, file = previous, log[len(log)-1]
	}
	if isPassing(ctx, err) {
		return true, err
	}
	return true, nil
}

// isWrittenBy reports whether a metadata file lies where a table with that metadata writes.
func isWrittenBy(document *metadata.Document, file string) bool {
	at, err := location.Parse(file)
	return err == nil && directoriesOf(document.Summary().Locations()).Contains(at)
}

func (c *Catalog) readDocument(ctx context.Context, file string) (*metadata.Document, error) {
	content, err := c.readMetadata(ctx, file)
	if err != nil {
		return nil, err
	}
	return metadata.Parse(content)
}

func (c *Catalog) modified(ctx context.Context, file string) (time.Time, error) {
	directory, name := path.Split(file)
	entries, err := c.Files.List(ctx, directory)
	if at := slices.IndexFunc(entries, func(e storage.Entry) bool { return e.Name == name }); at >= 0 {
		return entries[at].Modified, err
	}
	return time.Time{}, fault.Unavailable.Wrap(err, "File %s could not be listed; try again", file)
}
