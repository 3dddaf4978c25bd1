package moving

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/locations"
)

// checkCatalogs refuses a pair of catalogs between which objects of a kind cannot go, and come back.
func (p pair) checkCatalogs(ctx context.Context, kind model.Kind) error {
	endpoints := backends.EndpointsOf(kind)
	for _, c := range []*registry.Catalog{p.source, p.destination} {
		capabilities, err := c.Backend.Capabilities(ctx)
		switch {
		case err != nil:
			return err
		case !capabilities.Endpoints.Has(endpoints.Register) || !capabilities.Endpoints.Has(endpoints.Rename):
			return fault.Unsupported.New("Catalog %s is read-only, or cannot register and rename a %s", c.Inventoried.Name, kind)
		case capabilities.OwnsHistory:
			return fault.Unsupported.New("Catalog %s keeps its tables' history itself, and collects their files as garbage", c.Inventoried.Name)
		}
	}
	return nil
}

// plan returns the Forward with which a move begins, or the reason why it must not.
func (p pair) plan(ctx context.Context, sighting model.Sighting, to model.Ident) (*Forward, error) {
	source, destination := p.source.Inventoried, p.destination.Inventoried
	to = model.Ident{Namespace: destination.Fold(to.Namespace), Name: destination.FoldName(to.Name)}
	switch {
	case sighting.Kind == model.KindGenericTable:
		return nil, fault.Unsupported.New("It is not an Iceberg table")
	case sighting.Managed:
		return nil, fault.Unsupported.New("The metastore manages it, and would move or delete its files; a commit through the broker makes it external")
	}
	if err := p.checkCatalogs(ctx, sighting.Kind); err != nil {
		return nil, err
	}
	state, err := source.Load(ctx, sighting.Kind, sighting.Ident)
	if err != nil {
		return nil, err
	}
	f := &Forward{
		From: nameOf(source, sighting.Kind, sighting.Ident), To: nameOf(destination, sighting.Kind, to), ToID: destination.ID, UUID: state.UUID,
		Phase: leaving, Hidden: hiddenPrefix + strings.ToLower(rand.Text()), Attempts: 1, key: forwardKey(source.ID, sighting.Ident),
	}
	switch {
	case f.UUID == "":
		return nil, fault.Unsupported.New("It has no UUID yet; any commit gives it one")
	case source.Protects(f.From) && !destination.Protects(f.To):
		return nil, fault.Forbidden.New("It is protected, and would not be as %s", f.To)
	}
	if err := p.checkNames(ctx, f); err != nil {
		return nil, err
	}
	record, err := p.Inventory.Record(ctx, source, f.From, state)
	if err != nil {
		return nil, err
	}
	return f, p.checkFiles(ctx, f, state, record)
}

func nameOf(c *locations.Catalog, kind model.Kind, id model.Ident) model.Securable {
	return model.Securable{Kind: kind, Catalog: c.Name, Namespace: id.Namespace, Name: id.Name}
}

// checkNames refuses a new name that is taken, and notes in f which records of the two names it replaces.
func (p pair) checkNames(ctx context.Context, f *Forward) error {
	old, err := p.get(ctx, f.key)
	if err != nil {
		return err
	}
	if f.version = old.version; old.Phase != void {
		return fault.AlreadyExists.New("Its name is a forward to %s already", old.To)
	}
	held, err := p.get(ctx, forwardKey(f.ToID, f.To.Ident()))
	switch {
	case err != nil:
		return err
	case held.Phase == done && held.UUID == f.UUID:
		f.Replaces, f.Annotations = held.version, held.Annotations
	case held.Phase != void:
		return fault.AlreadyExists.New("The name %s is a forward to %s", f.To, held.To)
	}
	occupied, err := p.destination.Backend.Occupied(ctx, f.To.Ident())
	if err == nil && (occupied || IsHidden(f.To.Name)) {
		return fault.AlreadyExists.New("The name %s is in use", f.To)
	}
	return err
}

// checkFiles refuses a destination that could not serve the table's files as the source does.
func (p pair) checkFiles(ctx context.Context, f *Forward, state *locations.State, record *locations.Table) error {
	source, destination := p.source.Inventoried, p.destination.Inventoried
	needed := append(state.Locations(), state.MetadataLocation)
	for _, place := range record.Places {
		if _, outside := locations.CheckAllowed(source.Catalog, f.From.Namespace, place.Path); outside == nil && !place.Unproven && place.UnusedMS == 0 {
			needed = append(needed, place.Path)
		}
	}
	for _, text := range needed {
		if _, err := locations.CheckAllowed(destination.Catalog, f.To.Namespace, text); err != nil {
			return err
		}
	}
	if len(destination.AllowedLocations(f.To.Namespace)) == 0 {
		if copies, err := p.copiesMetadata(ctx, f); copies || err != nil {
			return cmp.Or(err, fault.BadRequest.New("Catalog %s needs storage settings to copy the view's metadata file, which its source may delete", destination.Name))
		}
		if len(source.Storages()) > 0 {
			return fault.BadRequest.New("Catalog %s needs storage settings, or the inventory could no longer protect the table's files", destination.Name)
		}
		return nil
	}
	if _, err := p.destination.Files.Read(ctx, state.MetadataLocation); err != nil {
		return err
	}
	vends := func(c *registry.Catalog) bool {
		provider := c.Vendor.Provider(state.Location)
		return provider != "" && provider != settings.ProviderNone
	}
	if vends(p.source) && !vends(p.destination) {
		return fault.BadRequest.New("Catalog %s gives out credentials for its files, and catalog %s would not; set storage.vending there", source.Name, destination.Name)
	}
	return nil
}
