package admin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"icebroker/backends/registry"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/directory"
)

var (
	errDryRun     = errors.New("the edit was only tried")
	errUnprepared = errors.New("the edit gives up other catalogs than its transaction empties")
)

// editFromFile runs the edit that applies a file. Unless save is set, it is a dry run. A native catalog that the edit
// removes, or gives another backend, must hold no table or view. Its namespaces are dropped in the same transaction,
// for which the edit runs again.
func editFromFile(ctx context.Context, b *broker.Broker, realm string, change directory.Change, save bool, edit func(*model.Directory) error) error {
	var prepared map[string]*model.Catalog
	for {
		var givenUp map[string]*model.Catalog
		err := b.Authority().Edit(ctx, realm, change, func(next *model.Directory) error {
			givenUp = maps.Clone(next.Catalogs)
			if err := edit(next); err != nil {
				return err
			}
			maps.DeleteFunc(givenUp, func(name string, old *model.Catalog) bool {
				return !registry.TypeOf(old).StoresTables() || next.Catalogs[name] != nil && registry.TypeOf(next.Catalogs[name]).StoresTables()
			})
			switch {
			case !save:
				return errDryRun
			case !maps.EqualFunc(givenUp, prepared, func(a, b *model.Catalog) bool { return a.ID == b.ID }):
				return errUnprepared
			}
			return nil
		})
		if errors.Is(err, store.ErrNotEmpty) {
			return fault.CommitFailed.New("A native catalog that the file gives up is being written to; nothing was applied")
		}
		if !errors.Is(err, errDryRun) && !errors.Is(err, errUnprepared) {
			return err
		}
		if change.Also, err = removalOf(ctx, b, givenUp); err != nil || !save {
			return err
		}
		prepared = givenUp
	}
}

func removalOf(ctx context.Context, b *broker.Broker, catalogs map[string]*model.Catalog) (all store.Batch, _ error) {
	for _, name := range slices.Sorted(maps.Keys(catalogs)) {
		batch, err := b.Catalogs().Removal(ctx, catalogs[name])
		if err != nil {
			return store.Batch{}, err
		}
		all.Writes, all.Empty = append(all.Writes, batch.Writes...), append(all.Empty, batch.Empty...)
	}
	return all, nil
}
