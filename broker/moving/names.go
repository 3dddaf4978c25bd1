package moving

import (
	"cmp"
	"context"
	"errors"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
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

// Rename gives the forward of a table with a UUID another name in its catalog, together with the grants that are bound to
// it. The table keeps its name at the destination, where the caller may have no rights.
func (m *Mover) Rename(ctx context.Context, source *registry.Catalog, change directory.Change, from, to model.Securable, uuid string) error {
	c := source.Inventoried
	if err := checkFree(ctx, source.Backend, from, to); err != nil {
		return err
	}
	old, err := m.get(ctx, forwardKey(c.ID, from.Ident()))
	for began := time.Now(); err == nil && old.Phase == switched && time.Since(began) < patience && sleep(ctx, 5*time.Millisecond); {
		old, err = m.get(ctx, old.key)
	}
	held, failure := m.get(ctx, forwardKey(c.ID, to.Ident()))
	switch {
	case err != nil || failure != nil:
		return cmp.Or(err, failure)
	case old.Phase == void || old.UUID != uuid || old.From.Kind != from.Kind:
		return model.Missing(from.Kind, from.Ident())
	case old.Phase != done:
		return stillMoving(from)
	case held.Phase != void:
		return backends.DestinationTakenError{From: from.Ident(), To: to.Ident(), Holder: held.From.Kind}
	}
	renamed := *old
	renamed.From, renamed.key, renamed.version, old.Phase = to, held.key, held.version, void
	if change.Also.Writes, err = writesOf(old, &renamed); err != nil {
		return err
	}
	var hasBound bool
	err = m.Authority.Edit(ctx, c.Realm, change, func(d *model.Directory) error {
		hasBound = d.HasBound(from)
		d.MoveBound(from, &to)
		return nil
	})
	if err == nil && !hasBound { // an edit that changes nothing is no transaction
		err = m.save(ctx, old, &renamed)
	}
	if errors.Is(err, store.ErrConflict) {
		return stillMoving(from)
	}
	return err
}

// checkFree refuses a new name for a forward that the source could not give to a table of its own.
func checkFree(ctx context.Context, source backends.Backend, from, to model.Securable) error {
	if _, err := source.LoadNamespace(ctx, to.Namespace); err != nil {
		return err
	}
	occupied, err := source.Occupied(ctx, to.Ident())
	if err == nil && occupied {
		return backends.DestinationTakenError{From: from.Ident(), To: to.Ident(), Holder: to.Kind}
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

// Routes visits the names of the forwards at or beneath a path, each with where it leads. It leaves out the moves that are under way.
func (m *Mover) Routes(ctx context.Context, directory *model.Directory, catalog string, within model.Namespace, visit func(model.Securable, Route) error) error {
	if !directory.Forwarding[catalog] {
		return nil
	}
	forwards, err := m.Beneath(ctx, directory.Catalogs[catalog].ID, within)
	for i := 0; i < len(forwards) && err == nil; i++ {
		var route Route
		var inDoubt bool
		if route, inDoubt, err = m.follow(ctx, directory, forwards[i].From); err == nil && !inDoubt && route.UUID != "" && route.To.Catalog != "" {
			err = visit(forwards[i].From, route)
		}
	}
	return err
}
