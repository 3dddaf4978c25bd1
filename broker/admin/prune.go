package admin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/directory"
)

var (
	errDryRun     = errors.New("the edit was only tried")
	errNotEmptied = errors.New("a native catalog must be emptied first")
)

// editFromFile runs the edit that applies a file. Unless save is set, it is a dry run. A native catalog that the edit
// removes, or gives another backend, must hold no table or view. Its empty namespaces are dropped, and the edit runs again.
func editFromFile(ctx context.Context, b *broker.Broker, realm string, change directory.Change, save bool, edit func(*model.Directory) error) error {
	emptied := map[string]bool{}
	for {
		var givenUp []*model.Catalog
		err := b.Authority().Edit(ctx, realm, change, func(directory *model.Directory) error {
			before := maps.Clone(directory.Catalogs)
			if err := edit(directory); err != nil {
				return err
			}
			givenUp = slices.DeleteFunc(slices.Collect(maps.Values(before)), func(old *model.Catalog) bool {
				next := directory.Catalogs[old.Name]
				return !registry.TypeOf(old).StoresTables() || next != nil && registry.TypeOf(next).StoresTables() || emptied[old.ID]
			})
			switch {
			case !save:
				return errDryRun
			case len(givenUp) > 0:
				return errNotEmptied
			}
			return nil
		})
		if errors.Is(err, store.ErrNotEmpty) {
			return fault.CommitFailed.New("A native catalog that the file gives up is being written to; nothing was applied")
		}
		if !errors.Is(err, errDryRun) && !errors.Is(err, errNotEmptied) {
			return err
		}
		if err := emptyCatalogs(ctx, b, realm, givenUp, save); err != nil || !save {
			return err
		}
		for _, catalog := range givenUp {
			emptied[catalog.ID], change.Empty = true, append(change.Empty, registry.OccupiedScopes(catalog)...)
		}
	}
}

// emptyCatalogs fails if any of the catalogs holds a table or a view. Otherwise, if drop is set, it drops their namespaces.
func emptyCatalogs(ctx context.Context, b *broker.Broker, realm string, catalogs []*model.Catalog, drop bool) error {
	var drops []func() error
	for _, catalog := range catalogs {
		opened, err := b.OpenCatalog(ctx, realm, catalog.Name)
		if err != nil {
			return err
		}
		for namespace, err := range backends.Namespaces(ctx, opened.Backend) {
			if err == nil {
				err = refuseOccupied(ctx, opened.Backend, catalog.Name, namespace)
			}
			if err != nil {
				return err
			}
			if drop {
				drops = append(drops, func() error { return opened.Backend.DropNamespace(ctx, namespace) })
			}
		}
	}
	for _, drop := range slices.Backward(drops) {
		if err := drop(); err != nil {
			return err
		}
	}
	return nil
}

func refuseOccupied(ctx context.Context, backend backends.Backend, catalog string, namespace model.Namespace) error {
	for _, kind := range []model.Kind{model.KindTable, model.KindView} {
		listing, err := backend.List(ctx, kind, namespace, backends.Page{Size: 1})
		if err != nil {
			return err
		}
		if len(listing.Names) > 0 {
			return fault.Validation.New("The native catalog %s cannot be removed or given another backend while it holds tables or views, "+
				"such as %s.%s; drop or unregister them first", catalog, namespace, listing.Names[0])
		}
	}
	return nil
}
