// Package trash drops tables and views so that they can come back, and deletes files in the end.
//
// A Bin keeps its state in the inventory, as the locations.Kept of a table's record. An upstream and the store share no
// transaction, so a drop and an undrop each store their intent first. Whoever meets that next asks the upstream what became
// of it (settle). Files are deleted by a background job, after the inventory has made sure that no other table needs them.
//
// It may import broker/jobs, backends, backends/registry and the layers beneath them.
package trash

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/jobs"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/policy"
	"icebroker/policy/directory"
	"icebroker/policy/locations"
)

// Parts are what a Bin needs of the broker.
type Parts struct {
	Inventory *locations.Inventory
	Authority *policy.Authority
	Catalogs  *registry.Registry
	Jobs      *jobs.Queue
	Keys      *seal.Keyring
	// Open returns nil for a catalog that has been deleted.
	Open func(ctx context.Context, realm, catalogID string) (*registry.Catalog, error)
	// Audit runs work as an operation of the broker itself.
	Audit func(ctx context.Context, realm, operation, object string, work func() error) error
}

// Bin holds what has been dropped, in every realm.
type Bin struct {
	Parts
	purges *jobs.Kind
}

// New returns a Bin that deletes nothing until StartJobs.
func New(parts Parts) *Bin {
	b := &Bin{Parts: parts}
	b.purges = &jobs.Kind{Name: "purges", Run: b.runPurge}
	return b
}

// StartJobs starts deleting files.
func (b *Bin) StartJobs() { b.Jobs.Register(b.purges) }

// Request is an authorized operation on one name.
type Request struct {
	Catalog *locations.Catalog
	Backend backends.Backend
	On      model.Securable
	Caller  *policy.Caller
	Change  directory.Change
}

// Item is a table or view that can come back.
type Item struct {
	model.Securable
	UUID             string    `json:"uuid"`
	MetadataLocation string    `json:"metadata-location"`
	DroppedBy        string    `json:"dropped-by"`
	Dropped          time.Time `json:"dropped"`
	Until            time.Time `json:"until"`
	// Purge says that its files are deleted then.
	Purge bool `json:"purge"`
}

func nameOf(c *locations.Catalog, kind model.Kind, id model.Ident) model.Securable {
	return model.Securable{Kind: kind, Catalog: c.Name, Namespace: id.Namespace, Name: id.Name}
}

var dropOperation = map[model.Kind]*policy.Operation{model.KindTable: policy.DropTable, model.KindView: policy.DropView}

// Forward leads from a name in the request's catalog to a table that was moved to another, and that is kept there if it is dropped.
type Forward struct {
	From, To model.Securable
	UUID     string
}

// List returns, latest first, what the caller may drop among what was dropped at or beneath a folded path, or through the
// forwards there.
func (b *Bin) List(ctx context.Context, r Request, within model.Namespace, forwards []Forward) ([]Item, error) {
	items := []Item{}
	add := func(r Request, t *locations.Table, name model.Securable) error {
		t, err := b.visible(ctx, r, t)
		if err == nil && t != nil {
			items = append(items, Item{
				Securable: name, UUID: t.UUID, MetadataLocation: t.Kept.MetadataLocation, DroppedBy: t.Kept.By,
				Dropped: time.UnixMilli(t.Kept.DroppedMS).UTC(), Until: time.UnixMilli(t.Kept.UntilMS).UTC(), Purge: t.Kept.Purge,
			})
		}
		return err
	}
	for t, err := range b.Inventory.EachKept(ctx, r.Catalog.ID, nil) {
		if err == nil && within.Contains(t.Ident.Namespace.Child(t.Ident.Name)) {
			err = add(r, t, nameOf(r.Catalog, t.Kind, t.Ident))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, f := range forwards {
		there, err := b.Inventory.Host.Open(ctx, locations.Definition{Realm: r.Catalog.Realm, Catalog: r.Caller.Directory().Catalogs[f.To.Catalog]})
		var t *locations.Table
		if err == nil {
			t, err = b.Inventory.Lookup(ctx, there, f.To, f.UUID)
		}
		if err == nil && t != nil && t.Kept != nil {
			err = add(Request{Catalog: there, Caller: r.Caller.Through(f.From, f.To)}, t, f.From)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return b.Dropped.Compare(a.Dropped) })
	return items, nil
}

// visible returns nil unless the table is recoverable, and the caller may drop it.
func (b *Bin) visible(ctx context.Context, r Request, t *locations.Table) (*locations.Table, error) {
	on := nameOf(r.Catalog, t.Kind, t.Ident)
	if allowed, err := r.Caller.AsIfBound(on, t.Kept.Bound).Allows(ctx, dropOperation[t.Kind], on); err != nil || !allowed {
		return nil, err
	}
	return b.settle(ctx, r.Catalog, t, time.Now())
}

// find returns the one recoverable table that was dropped under a name, and that has a UUID unless that is empty.
func (b *Bin) find(ctx context.Context, r Request, on model.Securable, uuid string) (found *locations.Table, _ error) {
	for t, err := range b.Inventory.EachKept(ctx, r.Catalog.ID, new(on.Ident())) {
		if err == nil && (t.Kind != on.Kind || uuid != "" && t.UUID != uuid) {
			continue
		}
		if err == nil {
			t, err = b.visible(ctx, r, t)
		}
		if err != nil {
			return nil, err
		}
		if t != nil && found != nil {
			return nil, fault.BadRequest.New("%s was dropped more than once; give the UUID of the one you mean", on)
		}
		found = cmp.Or(t, found)
	}
	if found == nil {
		return nil, notKept(on.Ident())
	}
	return found, nil
}

func notKept(id model.Ident) error {
	return fault.NotFound.New("Nothing that was dropped as %s is kept; icebroker ls --dropped shows what is", id)
}

// settle completes a drop, an undrop or an erasure that was cut short. It returns nil unless the table is recoverable.
func (b *Bin) settle(ctx context.Context, c *locations.Catalog, t *locations.Table, now time.Time) (_ *locations.Table, err error) {
	seen := *t.Kept
	hasLapsed := func(ms int64) bool { return now.Sub(time.UnixMilli(ms)) > model.ChangeDeadline }
	isAt := func(id model.Ident) (bool, error) {
		state, err := c.Load(ctx, t.Kind, id)
		if fault.IsAbsent(err) {
			return false, nil
		}
		return err == nil && state.UUID == t.UUID, err
	}
	if seen.Erased {
		return nil, b.finishErasing(ctx, c, t)
	}
	if seen.RestoringAs != nil {
		if back, err := isAt(*seen.RestoringAs); err != nil {
			return nil, err
		} else if back {
			return nil, b.finishRestoring(ctx, c, t, directory.Change{Operation: policy.UndropTable.Name})
		}
		if hasLapsed(seen.RestoringMS) {
			return t, b.abandonRestoring(ctx, t)
		}
		return t, nil
	}
	if t.GoneMS != 0 && seen.Confirmed {
		return t, nil
	}
	live, err := isAt(t.Ident)
	if err != nil || !live {
		return t, err
	}
	if hasLapsed(seen.DroppedMS) { // the drop never landed, or the table was registered again
		_, err = b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
			if kept != nil && (kept.DroppedMS != seen.DroppedMS || kept.Confirmed != seen.Confirmed || kept.RestoringAs != nil) {
				return kept, nil
			}
			return nil, nil
		})
	}
	return nil, err
}

// Sweep settles what was cut short, and ends the keeping of what has been kept long enough by a given time.
func (b *Bin) Sweep(ctx context.Context, now time.Time) error {
	all, failures := b.Inventory.Host.Definitions(ctx)
	for _, d := range all {
		failures = errors.Join(failures, b.sweepCatalog(ctx, d, now))
	}
	return failures
}

// sweepCatalog goes on after a table that fails, and returns the first failure.
func (b *Bin) sweepCatalog(ctx context.Context, d locations.Definition, now time.Time) (failure error) {
	for t, err := range b.Inventory.EachKept(ctx, d.ID, nil) {
		if err != nil {
			return err
		}
		c, err := b.Inventory.Host.Open(ctx, d)
		if err != nil {
			return err
		}
		if t, err = b.settle(ctx, c, t, now); err == nil && t != nil && now.UnixMilli() >= t.Kept.UntilMS {
			on := nameOf(c, t.Kind, t.Ident)
			err = b.Audit(ctx, d.Realm, "FORGET_DROPPED", on.String(), func() error {
				return b.erase(ctx, c, t, now, t.Kept.Purge && c.AllowsPurge() && !c.Protects(on))
			})
		}
		if !fault.IsRefusal(err) {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}
