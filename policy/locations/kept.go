package locations

import (
	"context"
	"iter"
	"slices"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
)

// Kept is what it takes to undo a drop. While a record has it, the table holds its places and needs its files as a live one
// does. It is shared between copies of the record, and never changed in place.
type Kept struct {
	MetadataLocation string      `json:"metadata-location"`
	Bound            model.Bound `json:"bound"`
	By               string      `json:"by"`
	DroppedMS        int64       `json:"dropped-ms"`
	UntilMS          int64       `json:"until-ms"`
	// Annotations are what only the upstream held.
	Annotations *model.Annotations `json:"annotations,omitempty"`
	// Confirmed says that the drop is known to have happened. Purge, which asks for the files to be deleted in the end, is
	// set only with it.
	Confirmed bool `json:"confirmed,omitzero"`
	Purge     bool `json:"purge,omitzero"`
	// Erased says that the table can no longer come back, and that the deletion of its files is being queued.
	Erased bool `json:"erased,omitzero"`
	// RestoringAs is the name under which an undrop, begun at RestoringMS, may have registered the table.
	RestoringAs *model.Ident `json:"restoring-as,omitempty"`
	RestoringMS int64        `json:"restoring-ms,omitzero"`
}

func (t *Table) isRecoverable() bool { return t.Kept != nil && !t.Kept.Erased }

// Record returns the record of a table that is about to be dropped, with all its places. If state is nil, because the table
// cannot be read, it returns what was known of it before, or nil.
func (i *Inventory) Record(ctx context.Context, c *Catalog, on model.Securable, state *State) (*Table, error) {
	if state == nil {
		records, err := i.named(ctx, c.ID, on.Ident())
		records = slices.DeleteFunc(records, func(t *Table) bool { return t.Kind != on.Kind || t.UUID == "" || t.isStaged() || t.GoneMS != 0 })
		if len(records) != 1 {
			return nil, err
		}
		return records[0], nil
	}
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err != nil || !t.NeedsScan || !c.hasStorage() {
		return t, err
	}
	return i.ensureScanned(ctx, c, t, state)
}

// ChangeKept replaces what is kept of a table, and returns its record. The change gets a copy or nil, and may run more than once.
func (i *Inventory) ChangeKept(ctx context.Context, table *Table, change func(*Kept) (*Kept, error)) (*Table, error) {
	_, after, err := i.update(ctx, table, func(t *Table) (err error) {
		if t.Kept != nil {
			t.Kept = new(*t.Kept)
		}
		if t.Kept, err = change(t.Kept); err != nil || t.version != store.Absent {
			return err
		}
		if t.Kept != nil {
			return fault.CommitFailed.New("Table %s was renamed meanwhile; nothing was changed", t.Ident)
		}
		return errUnchanged
	})
	return after, err
}

// WithoutKept returns the writes that remove what is kept of a table, provided that its record has not changed.
func (t *Table) WithoutKept() ([]store.Write, error) {
	released := t.clone()
	released.Kept = nil
	return replacement(t, released)
}

// EachKept yields a catalog's records that have a Kept: all, or those under one name.
func (i *Inventory) EachKept(ctx context.Context, catalogID string, name *model.Ident) iter.Seq2[*Table, error] {
	prefix := ""
	if name != nil {
		prefix = store.Digest(name.Key())
	}
	return func(yield func(*Table, error) bool) {
		for t, err := range i.each(ctx, catalogID, prefix) {
			if (err != nil || t.Kept != nil) && !yield(t, err) {
				return
			}
		}
	}
}

// Reclaimed ends the keeping, and so cancels the purge, of the dropped table whose metadata has been registered.
func (i *Inventory) Reclaimed(ctx context.Context, metadataLocation string, document []byte) error {
	summary, _ := metadata.Summarize(document)
	file, err := location.Parse(metadataLocation)
	if err != nil {
		return nil //nolint:nilerr // no record has a place there
	}
	records, err := i.above(ctx, file)
	for _, t := range records {
		if err == nil && t.isRecoverable() && t.UUID == summary.UUID && t.placesWhere(Place.isProven).Contains(file) {
			_, err = i.amend(ctx, t, func(t *Table) { t.Kept = nil })
		}
	}
	return err
}

// ReserveAgain is Reserve for a table that comes back, or comes from another catalog, with the places and the doubts that
// it had. Nothing is chosen, so it takes no rights.
func (i *Inventory) ReserveAgain(ctx context.Context, c *Catalog, principal string, was *Table, as model.Ident) (*Reserved, error) {
	for _, place := range was.Places {
		if _, err := CheckAllowed(c.Catalog, as.Namespace, place.Path); err != nil && place.Named {
			return nil, err
		}
	}
	before, after, err := i.update(ctx, newTable(c.Definition, was.Kind, as, was.UUID), func(t *Table) error {
		if !t.is(was) {
			if !t.holdsPlaces() {
				t.Places = nil
			}
			t.takePlacesOf(was)
		}
		t.Reservation = &Reservation{Principal: principal, UntilMS: time.Now().Add(model.ChangeDeadline).UnixMilli()}
		t.GoneMS, t.Dropped, t.Listed, t.NeedsScan = 0, false, true, true
		return nil
	})
	if err != nil {
		return nil, err
	}
	reserved := &Reserved{Table: after, inventory: i, before: before, source: registered}
	if err := i.announce(ctx, before, after); err != nil {
		reserved.Undo(ctx)
		return nil, err
	}
	return reserved, nil
}

// CheckNotLive refuses a reserved table whose metadata file belongs to one that is live, or reserved, under another name.
func (r *Reserved) CheckNotLive(ctx context.Context, c *Catalog, caller *policy.Caller, metadataLocation string) error {
	choice := Choice{Kind: r.Kind, Ident: r.Ident, UUID: r.UUID, Location: metadataLocation, File: metadataLocation}
	return (&chooser{Inventory: r.inventory, Choice: choice, catalog: c, caller: caller, record: r.Table}).checkNotLive(ctx)
}

// lastState reads the metadata that a recoverable table was left with.
func (c *Catalog) lastState(ctx context.Context, t *Table) (*State, error) {
	document, err := c.readMetadata(ctx, t.Kept.MetadataLocation)
	if err != nil {
		return nil, err
	}
	summary, err := metadata.Summarize(document)
	return &State{Kind: t.Kind, Ident: t.Ident, Summary: summary, MetadataLocation: t.Kept.MetadataLocation, Metadata: document}, err
}

// probedFiles bounds the data files that CheckFiles looks for, each with a request of its own.
const probedFiles = 200

// CheckFiles returns a recoverable table's last metadata, or fault.NotFound for a missing file of its current snapshot. It
// looks for every manifest and for the first data files. Without storage settings it can see none, and returns nil.
func (c *Catalog) CheckFiles(ctx context.Context, t *Table) ([]byte, error) {
	if len(c.allowed()) == 0 {
		return nil, nil
	}
	if _, err := CheckAllowed(c.Catalog, t.Ident.Namespace, t.Kept.MetadataLocation); err != nil {
		return nil, err
	}
	gone := func(file string) error { return fault.NotFound.New("%s no longer exists", file) }
	state, err := c.lastState(ctx, t)
	switch {
	case fault.IsAbsent(err):
		return nil, gone(t.Kept.MetadataLocation)
	case err != nil:
		return nil, err
	case state.UUID != t.UUID:
		return nil, fault.NotFound.New("%s has been overwritten", t.Kept.MetadataLocation)
	}
	document, err := metadata.InRoom(state.Metadata, metadata.Parse)
	if err != nil {
		return nil, err
	}
	// Only the table's own places are looked into, because a writer can name any file.
	places := slices.DeleteFunc(t.placesWhere(Place.isProven), func(at location.Location) bool { return !c.allowed().Contains(at) })
	var missing error
	probes := 0
	err = metadata.WalkCurrent(ctx, document, func(ctx context.Context, file string) ([]byte, error) {
		if !holdsAll(places, []string{file}) {
			return nil, fault.NotFound
		}
		content, err := c.Files.Read(ctx, file)
		if fault.IsAbsent(err) {
			missing = gone(file)
		}
		return content, err
	}, func(files []string) error {
		for _, file := range files {
			if missing != nil || probes == probedFiles || !holdsAll(places, []string{file}) {
				continue
			}
			probes++
			if empty, err := c.Files.Empty(ctx, file); err != nil {
				return err
			} else if empty {
				missing = gone(file)
			}
		}
		return missing
	})
	if missing != nil {
		return nil, missing
	}
	if isPassing(ctx, err) {
		return nil, err
	}
	return state.Metadata, nil // a manifest that is damaged was so before the drop
}

// Lookup returns the record of a table under a name, whether it is live or not, or nil.
func (i *Inventory) Lookup(ctx context.Context, c *Catalog, on model.Securable, uuid string) (*Table, error) {
	return i.get(ctx, newTable(c.Definition, on.Kind, on.Ident(), uuid).key())
}

// FindRenamed returns a table that was registered in a catalog from a state, and now has none of the given names, or nil.
func (i *Inventory) FindRenamed(ctx context.Context, c *Catalog, registered *State, except ...model.Ident) (*State, error) {
	file, err := location.Parse(registered.MetadataLocation)
	if err == nil {
		err = i.refresh(ctx, location.Set{file}, freshness{realm: c.Realm, since: time.Now(), afterRename: true})
	}
	if err != nil {
		return nil, err
	}
	records, err := i.above(ctx, file)
	for _, t := range records {
		if t.CatalogID != c.ID || t.UUID != registered.UUID || !t.isLive() || slices.ContainsFunc(except, func(id model.Ident) bool { return t.hasName(c.ID, id) }) {
			continue
		}
		if now, err := i.current(ctx, t); now != nil || err != nil {
			return now, err
		}
	}
	return nil, err
}
