package broker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/events"
	"icebroker/broker/jobs"
	"icebroker/broker/moving"
	"icebroker/internal/fault"
	"icebroker/policy/locations"
)

// inventoryTick is how often a replica looks for a catalog whose next pass is due.
const inventoryTick = 10 * time.Second

// inventoryHost is the broker as the inventory sees it.
type inventoryHost struct{ *Broker }

func (h inventoryHost) Definitions(ctx context.Context) (all []locations.Definition, _ error) {
	realms, err := h.authority.Realms(ctx)
	if err != nil {
		return nil, err
	}
	for _, realm := range realms {
		directory, err := h.authority.Directory(ctx, realm)
		if err != nil {
			return nil, err
		}
		for _, catalog := range directory.Catalogs {
			all = append(all, locations.Definition{Realm: realm, Catalog: catalog, Followed: events.IsWatched(directory, catalog.Name)})
		}
	}
	return all, nil
}

func (h inventoryHost) Open(ctx context.Context, d locations.Definition) (*locations.Catalog, error) {
	catalog, err := h.openByID(ctx, d.Realm, d.ID)
	if catalog == nil {
		return nil, fault.Unavailable.Wrap(err, "A catalog that shares this storage cannot be opened")
	}
	return catalog.Inventoried, nil
}

func (h inventoryHost) SchedulePass(ctx context.Context, d locations.Definition) error {
	return h.jobs.Add(ctx, h.passes, d.ID, jobs.Job{Realm: d.Realm, CatalogID: d.ID}, nil)
}

func (h inventoryHost) Drifted(ctx context.Context, d locations.Definition, found locations.Drift) error {
	directory, err := h.authority.Directory(ctx, d.Realm)
	if err != nil || !events.IsWatched(directory, d.Name) || moving.IsHidden(found.Ident.Name) {
		return err
	}
	catalog, err := h.openByID(ctx, d.Realm, d.ID)
	if catalog == nil {
		return err
	}
	return h.outbox.Observe(ctx, directory, catalog, found)
}

func (b *Broker) runPass(ctx context.Context, job *jobs.Job) error {
	directory, err := b.authority.Directory(ctx, job.Realm)
	if err != nil {
		return err
	}
	catalog := directory.CatalogByID(job.CatalogID)
	if catalog == nil {
		return nil
	}
	return b.asSystem(ctx, job.Realm, "TAKE_INVENTORY", catalog.Name, func(*Session) error {
		return b.inventory.Pass(ctx, locations.Definition{Realm: job.Realm, Catalog: catalog})
	})
}

func (b *Broker) startInventory(ctx context.Context) error {
	if err := b.inventory.Migrate(ctx); err != nil {
		return err
	}
	b.jobs.Register(b.passes)
	b.jobs.Tick("schedule passes of the inventory", inventoryTick, b.inventory.ScheduleDuePasses)
	return b.inventory.ScheduleDuePasses(ctx)
}

// openByID opens a catalog for the broker's own bookkeeping. It returns nil if the catalog is gone.
func (b *Broker) openByID(ctx context.Context, realm, id string) (*registry.Catalog, error) {
	directory, err := b.authority.Directory(ctx, realm)
	if err != nil {
		return nil, err
	}
	catalog := directory.CatalogByID(id)
	if catalog == nil {
		return nil, nil
	}
	return b.OpenCatalog(ctx, realm, catalog.Name)
}

// State loads the table or view for the inventory.
func (t *Target) State(ctx context.Context) (*locations.State, error) {
	return t.Inventoried.Load(ctx, t.On.Kind, t.On.Ident())
}

// reserve records the places that a request gives the table or view, unless the caller may not choose them.
func (t *Target) reserve(ctx context.Context, choice locations.Choice) (*locations.Reserved, error) {
	choice.Kind, choice.Ident = t.On.Kind, t.On.Ident()
	return t.broker.inventory.Reserve(ctx, t.Inventoried, t.caller, choice)
}

// finishCreating takes the outcome of making a table or view whose places are reserved.
func (t *Target) finishCreating(ctx context.Context, reserved *locations.Reserved, object *backends.Object, outcome error) {
	if fault.NotApplied(outcome) {
		reserved.Undo(ctx)
	}
	if outcome != nil || reserved == nil {
		return
	}
	state, err := registry.StateOf(t.On.Kind, t.On.Ident(), object)
	if err == nil {
		err = reserved.Created(context.WithoutCancel(ctx), t.Inventoried, state)
	}
	t.warnOfInventory(ctx, err)
}

// warnOfInventory logs a failure to record a change that is applied, which no error may deny.
func (t *Target) warnOfInventory(ctx context.Context, err error) {
	if err != nil && !errors.Is(err, fault.NoSuchTable) {
		slog.WarnContext(ctx, "the inventory will learn of a change at its next pass", "request-id", t.request.ID, "object", t.On.String(), "error", err)
	}
}
