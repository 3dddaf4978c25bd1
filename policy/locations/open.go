package locations

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
)

// layoutLifetime is how long a replica reuses a layout without reading the records again. It matters only if another
// replica died between recording a table and announcing it.
const layoutLifetime = time.Minute

// Access is what one caller's credential for one table may cover.
type Access struct {
	// Places are those that the table names, its location first, and then the former ones.
	Places []string
	// ReadOnly are further places, which even a writer may only read.
	ReadOnly []string
	// Writes is false for a caller who may write to the table, but not to another that has files in a place that it names.
	Writes bool
}

// All lists every place.
func (a Access) All() []string { return append(slices.Clip(a.Places), a.ReadOnly...) }

// level is how far a caller may use a table's files.
type level int

const (
	none level = iota
	reads
	writes
)

// layout is a table's places, each with the other tables that have files in it. It is the same for every caller.
type layout struct {
	table  *Table
	places []sharedPlace
	// access is the answer for a caller with rights on all those tables.
	access Access
	built  time.Time
}

type sharedPlace struct {
	Place
	holders []holder
}

// Open decides what a credential for a table may cover. The caller may read the table, and write to it if asked.
func (i *Inventory) Open(ctx context.Context, c *Catalog, state *State, caller *policy.Caller, write bool) (Access, error) {
	epoch, err := i.Store.Get(ctx, epochKey)
	if err != nil {
		return Access{}, err
	}
	key := layoutKey(c, state, int64(epoch.Version))
	if known, found := cache.Peek[*layout](i.Cache, key); found && time.Since(known.built) < layoutLifetime && (!write || known.table.Exposed) {
		// Only a whole answer is taken from the cache: a table that stands in the way may be gone by now.
		if access, obstacles, err := known.accessFor(ctx, caller, write); len(obstacles) == 0 {
			return access, err
		}
	}
	for _, text := range state.Locations() {
		if _, err := CheckAllowed(c.Catalog, state.Ident.Namespace, text); err != nil {
			return Access{}, err
		}
	}
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err == nil {
		t, err = i.ensureScanned(ctx, c, t, state)
	}
	if err != nil {
		return Access{}, err
	}
	access, built, err := i.openRecord(ctx, c, t, caller, write)
	if err == nil {
		cache.PutLocal(i.Cache, key, built, built.size())
	}
	return access, err
}

// layoutKey holds all of a table's metadata that its layout depends on.
func layoutKey(c *Catalog, state *State, epoch int64) string {
	parts := append([]string{"layout", c.Revision, strconv.FormatInt(epoch, 36), state.Ident.Key(), state.UUID}, state.Locations()...)
	if state.takesAddedFiles() {
		parts = append(parts, state.MetadataLocation)
	}
	return strings.Join(parts, "\x00")
}

func (l *layout) size() int {
	const perRecord = 1024
	records := 1
	for _, place := range l.places {
		records += len(place.holders)
	}
	return perRecord * records
}

// OpenReserved is Open for a table that is reserved, and does not exist yet.
func (i *Inventory) OpenReserved(ctx context.Context, c *Catalog, t *Table, caller *policy.Caller, write bool) (Access, error) {
	for _, place := range t.Places {
		if _, err := CheckAllowed(c.Catalog, t.Ident.Namespace, place.Path); err != nil && place.Named {
			return Access{}, err
		}
	}
	access, _, err := i.openRecord(ctx, c, t, caller, write)
	return access, err
}

func (i *Inventory) openRecord(ctx context.Context, c *Catalog, t *Table, caller *policy.Caller, write bool) (Access, *layout, error) {
	if at := slices.IndexFunc(t.Places, func(p Place) bool { return p.Named && p.Unproven }); at >= 0 {
		return Access{}, nil, fault.Forbidden.New("Table %s names location %s, which was not set through the broker and is not known to be its own. "+
			"Setting it back leaves any files there unreadable. If it is right, have an administrator accept it with: %s", t.Ident, t.Places[at].Path, adoptCommand(c.Name, t.Ident))
	}
	t, err := i.safeBeforeFirstPass(ctx, t)
	if err != nil {
		return Access{}, nil, err
	}
	opened := usablePlaces(c.Definition, t)
	if err := i.clear(ctx, c, opened); err != nil {
		return Access{}, nil, err
	}
	for tries := 1; ; tries++ {
		built, err := i.layoutOf(ctx, c, t)
		if err != nil {
			return Access{}, nil, err
		}
		access, obstacles, refusal := built.accessFor(ctx, caller, write)
		// An earlier table of this name has been dropped or renamed, and rights on the name are not rights on that table.
		if again, err := i.dismissStale(ctx, c.Realm, slices.Concat(obstacles, built.namesakes())); err != nil {
			return Access{}, nil, err
		} else if again && tries < 3 {
			continue
		} else if again {
			return Access{}, nil, fault.Unavailable.New("The tables around %s keep changing; try again", t.Ident)
		}
		if refusal != nil {
			return Access{}, nil, refusal
		}
		built.table, err = i.amend(ctx, t, func(t *Table) {
			if access.Writes && !t.Exposed && !built.isShared() {
				t.AuthenticMS = time.Now().UnixMilli()
			}
			t.Exposed = t.Exposed || access.Writes
			for index, place := range t.Places {
				t.Places[index].Cleared = place.Cleared || slices.ContainsFunc(opened, func(p Place) bool { return p.at == place.at })
			}
		})
		if err == nil && built.table.version == store.Absent {
			err = fault.Unavailable.New("Table %s was renamed while its locations were checked; try again", t.Ident)
		}
		return access, built, err
	}
}

// usablePlaces returns the places that a credential may cover, the table's location first.
func usablePlaces(d Definition, t *Table) []Place {
	allowed, _ := location.ParseSet(d.AllowedLocations(t.Ident.Namespace)...)
	places := slices.DeleteFunc(slices.Clone(t.Places), func(p Place) bool {
		return len(allowed) > 0 && !allowed.Contains(p.at) || p.Unproven && p.UnusedMS != 0
	})
	rank := func(p Place) int {
		switch {
		case p.Named && p.Role == Directory:
			return 0
		case p.Named:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(places, func(a, b Place) int { return rank(a) - rank(b) })
	return places
}

// clear makes sure that the inventory can show who else is in the places, before any is opened for the first time. For a
// table's own directory any whole pass will do. For other places it must be a new one.
func (i *Inventory) clear(ctx context.Context, c *Catalog, places []Place) error {
	need, uncleared := freshness{realm: c.Realm}, location.Set{}
	for _, place := range places {
		isInside := slices.ContainsFunc(places, func(p Place) bool { return p.at != place.at && p.at.Contains(place.at) })
		if !place.Cleared && !isInside {
			if uncleared = append(uncleared, place.at); !place.Named || place.Role != Directory {
				need.since = time.Now()
			}
		}
	}
	if len(uncleared) == 0 {
		return nil
	}
	return i.refresh(ctx, uncleared, need)
}

func (i *Inventory) layoutOf(ctx context.Context, c *Catalog, t *Table) (*layout, error) {
	built := &layout{table: t, built: time.Now()}
	records, err := i.neighbors(ctx, t, t.placesWhere(anyPlace))
	if err != nil {
		return nil, err
	}
	holders, err := i.holdersAmong(ctx, t, records)
	for _, place := range usablePlaces(c.Definition, t) {
		shared, isVouched := sharedPlace{Place: place}, place.isProven()
		for _, h := range holders {
			if slices.ContainsFunc(h, func(other *Table) bool { return other.hasFilesIn(place.at) }) {
				shared.holders = append(shared.holders, h)
			}
			// Files that the table only claims can still be opened to those who may read the table that they lie in.
			isVouched = isVouched || slices.ContainsFunc(h, func(other *Table) bool { return other.placesWhere(Place.holdsFiles).Contains(place.at) })
		}
		if isVouched {
			built.places = append(built.places, shared)
		}
	}
	for _, place := range built.places {
		built.access.add(place.Place, writes)
	}
	return built, err
}

func (a *Access) add(place Place, at level) {
	if place.Named || place.isOwn() && at == writes {
		a.Places = append(a.Places, place.Path)
	} else {
		a.ReadOnly = append(a.ReadOnly, place.Path)
	}
}

func (l *layout) isShared() bool {
	return slices.ContainsFunc(l.places, func(p sharedPlace) bool { return len(p.holders) > 0 })
}

func (l *layout) namesakes() (records []*Table) {
	for _, place := range l.places {
		for _, h := range place.holders {
			for _, other := range h {
				if other.Ident.Key() == l.table.Ident.Key() {
					records = append(records, other)
				}
			}
		}
	}
	return records
}

// accessFor opens each place at the level that the caller has on all the tables in it. It also returns the records of those
// that held the caller back.
func (l *layout) accessFor(ctx context.Context, caller *policy.Caller, write bool) (access Access, obstacles []*Table, refusal error) {
	if !l.isShared() {
		access, access.Writes = l.access, write
		return access, nil, nil
	}
	access.Writes = write
	for _, place := range l.places {
		wanted := reads
		if write && place.isOwn() {
			wanted = writes
		}
		granted, closed := wanted, []holder{}
		for _, h := range place.holders {
			has, err := h.levelOf(ctx, caller)
			if err != nil {
				return Access{}, nil, err
			}
			if granted = min(granted, has); has < wanted && len(obstacles) < maxPlaces {
				obstacles = append(obstacles, h...)
			}
			if has == none {
				closed = append(closed, h)
			}
		}
		switch {
		case granted == none && place.holdsFiles() && refusal == nil:
			refusal = fault.Forbidden.New("Location %s of table %s also holds files of %s, so storage access needs TABLE_READ_DATA on every table there. "+
				"Grant that, or give each table a directory of its own. A dropped table counts until icebroker purge or keep-dropped ends it",
				place.Path, l.table.Ident, describe(ctx, caller, closed))
		case granted != none && write:
			access.add(place.Place, granted)
			access.Writes = access.Writes && (granted == writes || !place.Named)
		case granted != none:
			access.add(place.Place, writes)
		}
	}
	return access, obstacles, refusal
}

// levelOf is the most that a caller may do with a table's files, under any of its names.
func (h holder) levelOf(ctx context.Context, caller *policy.Caller) (best level, _ error) {
	for _, t := range h {
		on, found := securableFor(caller, t)
		operations := []*policy.Operation{policy.ReadData, policy.WriteData}
		if t.Kind == model.KindView {
			operations = []*policy.Operation{policy.LoadView, policy.ReplaceView}
		}
		judged := caller
		if found && !t.isLive() && t.isRecoverable() && len(t.Kept.Bound.Grants) > 0 {
			judged = caller.AsIfBound(on, t.Kept.Bound)
		}
		for ; found && best < writes; best++ {
			if allowed, err := judged.Allows(ctx, operations[best], on); err != nil {
				return none, err
			} else if !allowed {
				break
			}
		}
	}
	return best, nil
}
