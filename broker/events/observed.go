package events

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/locations"
)

// Observe stores the events of what the inventory has found at a federated catalog's upstream, unless they are told already.
func (o *Outbox) Observe(ctx context.Context, directory *model.Directory, catalog *registry.Catalog, found locations.Drift) error {
	definition := catalog.Inventoried.Definition
	h, err := o.readHead(ctx, headKey(definition.ID, found.Kind, found.Ident))
	a := &announcer{Outbox: o, realm: definition.Realm, directory: directory}
	on := model.Securable{Kind: found.Kind, Catalog: definition.Name, Namespace: found.Ident.Namespace, Name: found.Ident.Name}
	switch {
	case err != nil:
		return err
	case found.Kind == model.KindGenericTable:
		return a.Announce(ctx, observedGeneric(on, h, found))
	case found.State == nil:
	case h.State != nil && h.State.UUID == found.State.UUID && h.State.Version.MetadataFile == found.State.MetadataLocation:
		return nil
	case h.version == store.Absent && (found.FirstPass || found.LastUUID == found.State.UUID && found.LastFile == found.State.MetadataLocation):
		return o.startFrom(ctx, h, found.State)
	}
	// A request may have changed the table since the inventory looked. Within the turn, each such change has been told.
	return catalog.InTurn(ctx, []model.Ident{found.Ident}, func(ctx context.Context) error {
		object, err := catalog.Backend.Load(ctx, found.Kind, found.Ident, backends.LoadOptions{})
		if err != nil && !fault.IsAbsent(err) {
			return err
		}
		if h, err = o.readHead(ctx, h.key); err != nil {
			return err
		}
		return a.Announce(ctx, observedChange(on, h, found, object))
	})
}

// observedGeneric needs no second look at the upstream, because no request changes a generic table there.
func observedGeneric(on model.Securable, h *head, found locations.Drift) []changes.Change {
	switch {
	case found.State == nil && !h.Vacant:
		return []changes.Change{changes.OfGeneric(on, history.Dropped)}
	case found.State != nil && !found.FirstPass && (h.Vacant || h.version == store.Absent):
		return []changes.Change{changes.OfGeneric(on, history.Created)}
	}
	return nil
}

// observedChange compares the object, which is nil if it is absent, with what was known.
func observedChange(on model.Securable, h *head, found locations.Drift, object *backends.Object) []changes.Change {
	var before *history.Version
	if h.State != nil {
		before = &h.State.Version
	}
	if object == nil {
		if h.Vacant || found.State != nil && h.State == nil {
			return nil
		}
		gone := history.Subject{Securable: on, Effect: history.Dropped, Before: before}
		if h.State == nil {
			gone.UUID = found.LastUUID
		}
		return []changes.Change{{Subject: gone}}
	}
	change := changes.To(on, history.Committed, object.MetadataLocation, object.Metadata)
	if h.State == nil && found.LastUUID != change.UUID || h.State != nil && h.State.UUID != change.UUID {
		change.Effect, change.Before = history.Created, nil
	} else if before != nil {
		change.Before = before
	}
	if change.New == nil {
		return nil
	}
	// Only the inventory knows of a table that is older than the sinks, and whose name has passed to this one.
	if h.version == store.Absent && found.LastUUID != "" && found.LastUUID != change.UUID {
		return []changes.Change{{Subject: history.Subject{Securable: on, Effect: history.Dropped, UUID: found.LastUUID}}, change}
	}
	return []changes.Change{change}
}

// consultInventory covers a request that changes a table of which no event has told yet. If the passes have not met it
// either, it was made at the upstream since the last of them, and the head is set to what the name held before.
func (t *telling) consultInventory(ctx context.Context) error {
	untold := t.from.version == store.Absent && t.from.Stamp == 0 && t.from.State == nil
	// A move has changed the inventory's records by the time that it is told.
	if !untold || t.origin == (Origin{}) || t.UUID == "" || t.Effect == history.Created || t.Effect == history.Moved || !t.isFederated(t.Securable) {
		return nil
	}
	records, surveyed, err := t.inventory.Known(ctx, t.directory.Catalogs[t.Catalog].ID, t.Ident())
	if err != nil || !surveyed {
		return err
	}
	var former *state
	for _, record := range records {
		switch live := record.GoneMS == 0; {
		case !record.Listed || record.Kind != t.Kind:
		case record.UUID == t.UUID, live && record.UUID == "": // one that could not be read may be this one
			return nil
		case live:
			former = &state{UUID: record.UUID, Version: history.Version{MetadataFile: record.MetadataLocation}}
		}
	}
	t.from.State, t.from.Vacant = former, former == nil
	return nil
}

// startFrom notes the state of a table that was there before anyone listened, unless a request has told a newer one.
func (o *Outbox) startFrom(ctx context.Context, h *head, found *locations.State) error {
	doc, _ := metadata.Parse(found.Metadata)
	if h.State = stateOf(changes.VersionOf(found.MetadataLocation, doc), doc); h.State == nil {
		return nil
	}
	_, err := o.store.Apply(ctx, store.Batch{Writes: (&draft{heads: map[store.Key]*head{h.key: h}}).writes()})
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
