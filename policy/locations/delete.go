package locations

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// Deletion is a table's files that are no longer needed by it: all that its last metadata refers to, or only some old
// metadata files. It is stored as a job.
type Deletion struct {
	MetadataLocation string `json:"metadata-location"`
	// UUID, if set, is that of the table that was to be purged. Another may have taken its name just before the drop.
	UUID string `json:"uuid,omitempty"`
	// Obsolete is empty for a purge.
	Obsolete []string `json:"obsolete,omitempty"`
	// Locations are the table's own places. Nothing outside them is read or deleted.
	Locations []string `json:"locations"`
	// DroppedMS is when the table let go of the files.
	DroppedMS int64 `json:"dropped-ms"`
}

// PlanDeletion returns the places in which a table's files may be deleted.
func (i *Inventory) PlanDeletion(ctx context.Context, c *Catalog, state *State, afterCommit bool) (Deletion, error) {
	from := loaded
	if afterCommit {
		from = committed
	}
	t, err := i.observe(ctx, c, state, from, nil)
	if err == nil && !afterCommit && t.NeedsScan {
		t, err = i.ensureScanned(ctx, c, t, state)
	}
	if err != nil {
		return Deletion{}, err
	}
	return t.Deletion(c.Definition, state.MetadataLocation), nil
}

// Deletion is that of all that one of the table's metadata files refers to.
func (t *Table) Deletion(d Definition, metadataLocation string) Deletion {
	deletion := Deletion{MetadataLocation: metadataLocation}
	for _, place := range usablePlaces(d, t) {
		if place.isOwn() {
			deletion.Locations = append(deletion.Locations, place.Path)
		}
	}
	return deletion
}

// IsAlone reports whether an upstream may purge a table by its own rules, which know nothing of other tables: whether all its
// files lie in its own places, and no other table has any there.
func (i *Inventory) IsAlone(ctx context.Context, c *Catalog, state *State) (bool, error) {
	t, err := i.observe(ctx, c, state, loaded, nil)
	if err == nil && c.hasStorage() && t.Scanned != state.MetadataLocation && state.hasFiles(t) {
		t, err = i.scan(ctx, c, t, state, false, nil)
	}
	if err != nil {
		return false, err
	}
	places := t.placesWhere(anyPlace)
	isForeign := func(p Place) bool { return !p.isOwn() && p.UnusedMS == 0 }
	if slices.ContainsFunc(t.Places, isForeign) || t.Problem != "" || len(usablePlaces(c.Definition, t)) < len(t.placesWhere(Place.isProven)) {
		return false, nil
	}
	if err := i.refresh(ctx, places, freshness{realm: c.Realm, since: time.Now(), afterRename: true}); err != nil {
		return false, nil //nolint:nilerr // the broker's own purge can wait for the inventory
	}
	records, err := i.neighbors(ctx, t, places)
	if err != nil {
		return false, err
	}
	for _, other := range slices.DeleteFunc(records, func(other *Table) bool { return !other.mayNeedFilesIn(places) }) {
		if other.isRecoverable() {
			return false, nil
		}
		// A copy that was registered stays after the drop. Only another name for this very table goes with it.
		if other.UUID == t.UUID && isSpellingOf(other.Ident, t.Ident) && i.shareUpstream(ctx, c, other) {
			if same, err := i.isSameTable(ctx, t, other); err != nil {
				return false, err
			} else if same {
				continue
			}
		}
		if now, err := i.current(ctx, other); now != nil || err != nil || other.isReserved() {
			return false, nil //nolint:nilerr // in doubt, the broker's own purge looks again
		}
	}
	return true, nil
}

// shareUpstream reports whether a record's catalog has the same connection as another catalog.
func (i *Inventory) shareUpstream(ctx context.Context, c *Catalog, t *Table) bool {
	other, _ := i.open(ctx, t)
	return other != nil && other.upstreamAddress() == c.upstreamAddress()
}

// mayNeedFilesIn counts a place that an Iceberg table only claims, because its metadata can be asked.
func (t *Table) mayNeedFilesIn(places location.Set) bool {
	return !t.isStaged() && overlap(t.placesWhere(func(p Place) bool { return p.isProven() || t.UUID != "" }), places)
}

// Delete deletes those of the files that lie in the table's own places and that no other table needs, as the inventory is
// after the drop. It returns how many it kept.
func (i *Inventory) Delete(ctx context.Context, c *Catalog, deletion Deletion) (kept int, _ error) {
	if !c.hasStorage() {
		return 0, fault.Unprocessable.New("Catalog %s has no storage settings, so the files of %s are kept", c.Name, deletion.MetadataLocation)
	}
	own, err := location.ParseSet(deletion.Locations...)
	if err == nil {
		err = i.refresh(ctx, own, freshness{realm: c.Realm, since: time.UnixMilli(deletion.DroppedMS), strict: true, background: true})
	}
	if err != nil {
		return 0, err
	}
	needed := neededFiles{Inventory: i, catalog: c, own: own, onlyMetadata: len(deletion.Obsolete) > 0, files: map[[sha256.Size]byte]bool{}}
	remove := func(files []string) error {
		// Someone may have registered the table again since the last batch.
		if err := needed.addNeighbors(ctx); err != nil {
			return err
		}
		doomed := slices.DeleteFunc(slices.Clone(files), needed.has)
		kept += len(files) - len(doomed)
		return c.Files.Delete(ctx, doomed...)
	}
	if needed.onlyMetadata {
		// A writer can put any path into the metadata log.
		err = remove(slices.DeleteFunc(deletion.Obsolete, func(file string) bool { return !strings.HasSuffix(strings.TrimSuffix(file, ".gz"), ".metadata.json") }))
		return kept, err
	}
	document, err := c.readMetadata(ctx, deletion.MetadataLocation)
	if fault.IsAbsent(err) {
		return 0, nil // it is deleted last
	}
	if summary, _ := metadata.Summarize(document); err == nil && !summary.KeepsFiles() && cmp.Or(deletion.UUID, summary.UUID) == summary.UUID {
		err = metadata.WalkFiles(ctx, document, deletion.MetadataLocation, func(ctx context.Context, text string) ([]byte, error) {
			if at, err := location.Parse(text); err != nil || !own.Contains(at) {
				return nil, fault.NotFound.New("File %s is not the table's", text)
			}
			return c.Files.Read(ctx, text)
		}, remove)
	}
	return kept, err
}

// neededFiles is what other tables need in a table's places.
type neededFiles struct {
	*Inventory
	catalog      *Catalog
	own          location.Set
	onlyMetadata bool

	counted []*Table
	files   map[[sha256.Size]byte]bool
	// directories are those of tables whose files cannot be listed.
	directories location.Set
}

func (n *neededFiles) has(file string) bool {
	at, err := location.Parse(file)
	return err != nil || !n.own.Contains(at) || n.directories.Contains(at) || n.files[sha256.Sum256([]byte(at.String()))]
}

func (n *neededFiles) addNeighbors(ctx context.Context) error {
	records, err := n.neighbors(ctx, &Table{CatalogID: n.catalog.ID}, n.own)
	for _, t := range records {
		if !t.mayNeedFilesIn(n.own) || slices.ContainsFunc(n.counted, func(counted *Table) bool { return counted.is(t) && counted.version == t.version }) {
			continue
		}
		if err := n.add(ctx, t); err != nil {
			return err
		}
		n.counted = append(n.counted, t)
	}
	return err
}

func (n *neededFiles) add(ctx context.Context, t *Table) error {
	c, err := n.open(ctx, t)
	if c == nil {
		return err
	}
	now, err := n.current(ctx, t)
	if err == nil && now == nil && t.isRecoverable() && !t.isReserved() {
		if now, err = c.lastState(ctx, t); fault.IsAbsent(err) && t.GoneMS != 0 {
			return nil
		} else if t.GoneMS == 0 {
			now, err = nil, nil // the drop may have failed, and the table been renamed
		}
	}
	switch {
	case err == nil && now == nil && !t.isReserved():
		// The table has left its name since the pass, and may be anywhere.
		if err := n.refresh(ctx, n.own, freshness{realm: c.Realm, since: time.Now(), strict: true, background: true}); err != nil {
			return err
		}
		if err := n.forgetNow(ctx, []*Table{t}); err != nil {
			return err
		}
		return n.addNeighbors(ctx)
	case err == nil && now == nil && !t.NeedsScan:
		return nil // a create that is under way makes new files; only a registration brings old ones
	case err == nil && now != nil && now.Metadata != nil:
		read := c.readAllowed
		if n.onlyMetadata {
			read = func(context.Context, string) ([]byte, error) { return nil, fault.NotFound }
		}
		err = metadata.WalkFiles(ctx, now.Metadata, now.MetadataLocation, read, func(files []string) error {
			for _, file := range files {
				if at, err := location.Parse(file); err == nil && n.own.Contains(at) {
					n.files[sha256.Sum256([]byte(at.String()))] = true
				}
			}
			return nil
		})
		if err == nil {
			return nil
		}
	}
	if isPassing(ctx, err) {
		return err
	}
	n.directories = append(n.directories, t.placesWhere(func(p Place) bool { return p.isProven() || t.Kind != model.KindGenericTable })...)
	return nil
}

// WithDeleted returns an Inventory that still knows a catalog which has been deleted, so that its queued purges can finish.
func (i *Inventory) WithDeleted(c *Catalog) *Inventory {
	host := &deletedHost{Host: i.Host, catalog: c}
	host.inventory = &Inventory{Store: i.Store, Cache: i.Cache, Host: host}
	return host.inventory
}

type deletedHost struct {
	Host
	catalog   *Catalog
	inventory *Inventory
}

func (h *deletedHost) Definitions(ctx context.Context) ([]Definition, error) {
	all, err := h.Host.Definitions(ctx)
	return append(all, h.catalog.Definition), err
}

func (h *deletedHost) Open(ctx context.Context, d Definition) (*Catalog, error) {
	if d.ID == h.catalog.ID {
		return h.catalog, nil
	}
	return h.Host.Open(ctx, d)
}

func (h *deletedHost) SchedulePass(ctx context.Context, d Definition) error {
	if d.ID == h.catalog.ID {
		return h.inventory.Pass(ctx, d)
	}
	return h.Host.SchedulePass(ctx, d)
}
