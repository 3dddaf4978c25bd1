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
	errTrial     = errors.New("the edit was only tried")
	errNotVacant = errors.New("a native catalog must be vacated first")
)

// editDeclared is Authority.Edit for a file's edit, which is only tried unless save is set. A native catalog that it
// removes, or gives another backend, must hold no table or view, and loses its empty namespaces.
func editDeclared(ctx context.Context, b *broker.Broker, realm string, change directory.Change, save bool, edit func(*model.Directory) error) error {
	vacated := map[string]bool{}
	for {
		var abandoned []*model.Catalog
		err := b.Authority().Edit(ctx, realm, change, func(directory *model.Directory) error {
			before := maps.Clone(directory.Catalogs)
			if err := edit(directory); err != nil {
				return err
			}
			abandoned = slices.DeleteFunc(slices.Collect(maps.Values(before)), func(old *model.Catalog) bool {
				next := directory.Catalogs[old.Name]
				return !registry.TypeOf(old).StoresTables() || next != nil && registry.TypeOf(next).StoresTables() || vacated[old.ID]
			})
			switch {
			case !save:
				return errTrial
			case len(abandoned) > 0:
				return errNotVacant
			}
			return nil
		})
		if errors.Is(err, store.ErrNotEmpty) {
			return fault.CommitFailed.New("A native catalog that the file gives up is being written to; nothing was applied")
		}
		if !errors.Is(err, errTrial) && !errors.Is(err, errNotVacant) {
			return err
		}
		if err := vacate(ctx, b, realm, abandoned, save); err != nil || !save {
			return err
		}
		for _, catalog := range abandoned {
			vacated[catalog.ID], change.Empty = true, append(change.Empty, registry.OccupiedScopes(catalog)...)
		}
	}
}

// vacate refuses catalogs that hold anything but namespaces. If none does, it may drop those.
func vacate(ctx context.Context, b *broker.Broker, realm string, catalogs []*model.Catalog, drop bool) error {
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
