package moving

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/directory"
)

// Remove frees old names of a catalog. The grants that were bound to them go first, so that no later table inherits one.
func (m *Mover) Remove(ctx context.Context, realm, catalogID string, change directory.Change, names ...model.Securable) error {
	var forwards []*Forward
	for _, name := range names {
		f, err := m.get(ctx, forwardKey(catalogID, name.Ident()))
		switch {
		case err != nil:
			return err
		case f.Phase == done:
			forwards = append(forwards, f)
		case f.Phase != void:
			return stillMoving(name)
		}
	}
	err := m.Authority.Edit(ctx, realm, change, func(d *model.Directory) error {
		for _, f := range forwards {
			d.MoveBound(f.From, nil)
		}
		return nil
	})
	for _, f := range forwards {
		if f.Phase = void; err == nil {
			if err = m.save(ctx, f); errors.Is(err, store.ErrConflict) {
				err = stillMoving(f.From)
			}
		}
	}
	return err
}

func stillMoving(name model.Securable) error {
	return fault.CommitFailed.New("A move of %s is under way; try again when it has ended", name)
}

// Listed returns the names in a namespace that lead to a table or view. It leaves out one whose object has been dropped or
// renamed since, unless the destination cannot be asked.
func (m *Mover) Listed(ctx context.Context, realm, catalogID string, kind model.Kind, namespace model.Namespace) (map[string]bool, error) {
	forwards, err := m.In(ctx, catalogID, namespace)
	names, listings := map[string]bool{}, map[string]map[string]bool{}
	for _, f := range forwards {
		if f.From.Kind != kind {
			continue
		}
		key := f.ToID + f.To.Namespace.Key()
		if _, asked := listings[key]; !asked {
			listings[key] = m.namesAt(ctx, realm, f)
		}
		if f.inDoubt() || listings[key] == nil || listings[key][f.To.Name] {
			names[f.From.Name] = true
		}
	}
	return names, err
}

// namesAt returns the names beside a forward's destination, those of its own forwards too, or nil if that fails.
func (m *Mover) namesAt(ctx context.Context, realm string, f *Forward) map[string]bool {
	names := map[string]bool{}
	destination, err := m.Open(ctx, realm, f.ToID)
	if destination == nil && err == nil {
		return names
	} else if err != nil {
		return nil
	}
	listing, err := destination.Backend.List(ctx, f.To.Kind, f.To.Namespace, backends.Page{})
	onward, failure := m.In(ctx, f.ToID, f.To.Namespace)
	if err != nil && !fault.IsAbsent(err) || failure != nil {
		return nil
	}
	for _, name := range listing.Names {
		names[name] = true
	}
	for _, next := range onward {
		names[next.From.Name] = true
	}
	return names
}
