package broker

import (
	"context"

	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// CheckTables returns one page of what stands in the way of vending for a catalog's tables. See locations.Inventory.Report.
func (s *Session) CheckTables(ctx context.Context, catalog, token string) (locations.Report, error) {
	if s.HasMounts(catalog) {
		return locations.Report{}, s.Refuse(ctx, catalog, fault.BadRequest.New("Catalog %s has only mounts; check the catalogs that they lead to", catalog))
	}
	return Dispatch(ctx, s, policy.CheckTables, model.CatalogNamed(catalog), func(t *Target) (locations.Report, error) {
		return t.broker.inventory.Report(ctx, t.Inventoried, t.caller, token)
	})
}

// Unowned is what a table or view names but does not own.
type Unowned struct {
	UUID   string                   `json:"uuid"`
	Places []locations.UnownedPlace `json:"places"`
}

// UnownedPlaces shows what Adopt can accept.
func (s *Session) UnownedPlaces(ctx context.Context, on model.Securable) (Unowned, error) {
	return Dispatch(ctx, s, policy.ListUnownedPlaces, on, func(t *Target) (Unowned, error) {
		state, err := t.tableOrView(ctx)
		if err != nil {
			return Unowned{}, err
		}
		places, err := t.broker.inventory.Unowned(ctx, t.Inventoried, state, t.caller)
		return Unowned{state.UUID, places}, err
	})
}

// Adopt makes places the own of the table or view that has a name and a UUID.
func (s *Session) Adopt(ctx context.Context, on model.Securable, uuid string, places []string) error {
	return Perform(ctx, s, policy.AdoptPlaces, on, func(t *Target) error {
		const most = 64
		if len(places) == 0 || len(places) > most {
			return fault.BadRequest.New("Name between 1 and %d places to adopt", most)
		}
		for _, place := range places {
			t.entry.AddObject(&history.Entry{Object: place})
		}
		state, err := t.tableOrView(ctx)
		if err != nil {
			return err
		}
		if state.UUID != uuid {
			return fault.CommitFailed.New("Table %s is not the one whose places were shown; nothing was adopted", t.On.Ident())
		}
		return t.broker.inventory.Adopt(ctx, t.Inventoried, state, places)
	})
}

func (t *Target) tableOrView(ctx context.Context) (*locations.State, error) {
	state, err := t.State(ctx)
	if fault.IsAbsent(err) {
		if view, failure := t.Inventoried.Load(ctx, model.KindView, t.On.Ident()); failure == nil {
			return view, nil
		}
	}
	return state, err
}
