package moving

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// pair moves objects between two open catalogs. The destination is nil if it has been deleted.
//
// A move first renames the table at its source. That one atomic step shuts out direct writers and fixes the last state, and
// the table stays in a catalog. The state is then registered at the destination, the forward is switched on, and the hidden
// name is dropped. The table goes back only if no registration can land any more, so it never forks.
type pair struct {
	*Mover
	source, destination *registry.Catalog
}

func (f *Forward) hidden() model.Ident {
	return model.Ident{Namespace: f.From.Namespace, Name: f.Hidden}
}

// advance takes a move as far as it can. After an error it must be read again, and resumed.
func (p pair) advance(ctx context.Context, f *Forward) (err error) {
	for err == nil {
		switch f.Phase {
		case leaving:
			err = p.leave(ctx, f)
		case returning:
			err = p.putBack(ctx, f)
		case switched:
			err = p.tidy(ctx, f)
		default:
			return nil
		}
	}
	return err
}

func (p pair) enter(ctx context.Context, f *Forward, next phase, problem error) error {
	if f.Phase = next; problem != nil {
		f.Problem = fault.From(problem).Message
	}
	return p.save(ctx, f)
}

func (p pair) leave(ctx context.Context, f *Forward) error {
	var hiding error
	if f.SentMS == 0 {
		hiding = p.source.InTurn(ctx, []model.Ident{f.From.Ident()}, func(ctx context.Context) error {
			return p.source.Backend.Rename(ctx, f.From.Kind, f.From.Ident(), f.hidden())
		})
	}
	if fault.NotApplied(hiding) && f.Attempts == 1 {
		return p.enter(ctx, f, void, hiding)
	}
	if f.SentMS != 0 && p.destination != nil {
		if state, _, err := holder(ctx, p.destination, f, f.To.Ident()); err != nil {
			return err
		} else if state != nil {
			return p.switchOver(ctx, f, nil, state)
		}
	}
	last, taken, err := holder(ctx, p.source, f, f.hidden())
	switch {
	case last != nil && p.destination != nil:
		return p.register(ctx, f, last)
	case last != nil:
		return p.enter(ctx, f, returning, fault.NoSuchCatalog.New("Catalog %s has been deleted", f.To.Catalog))
	case taken:
		return p.enter(ctx, f, returning, fault.CommitFailed.New("Another table took its name"))
	case err != nil && hiding == nil && f.SentMS == 0:
		return p.enter(ctx, f, returning, err)
	case err == nil && (hiding == nil || fault.IsRefusal(hiding) && !fault.Is(hiding, fault.CommitFailed)):
		return p.enter(ctx, f, returning, cmp.Or(hiding, fault.NotFound.New("It was dropped or renamed at its source")))
	}
	return cmp.Or(err, hiding) // a rename may still land, so it is sent until one has
}

// holder returns the state of the table that moves, if it has a name. taken says that another table has.
func holder(ctx context.Context, c *registry.Catalog, f *Forward, id model.Ident) (_ *locations.State, taken bool, _ error) {
	state, err := c.Inventoried.Load(ctx, f.From.Kind, id)
	switch {
	case fault.IsAbsent(err):
		return nil, false, nil
	case err != nil || state.UUID != f.UUID:
		return nil, err == nil, err
	}
	return state, false, nil
}

func (p pair) register(ctx context.Context, f *Forward, last *locations.State) error {
	earlier := f.SentMS
	if earlier != 0 {
		// That registration may have landed, and the table been renamed since. A second one would fork it.
		if renamed, err := p.Inventory.FindRenamed(ctx, p.destination.Inventoried, last, f.To.Ident(), f.hidden()); err != nil {
			return err
		} else if renamed != nil {
			return p.switchOver(ctx, f, nil, renamed)
		}
	}
	var request backends.RegisterRequest
	reserved, refusal := p.reserve(ctx, f, last)
	if refusal == nil {
		request, refusal = p.registration(ctx, f, last)
	}
	if refusal == nil {
		f.SentMS = time.Now().UnixMilli()
		if err := p.save(ctx, f); err != nil {
			return err
		}
		var object *backends.Object
		object, refusal = p.destination.Backend.Register(ctx, f.To.Kind, f.To.Ident(), request)
		if refusal == nil {
			state, err := registry.StateOf(f.To.Kind, f.To.Ident(), object)
			if err != nil {
				return err
			}
			return p.switchOver(ctx, f, reserved, state)
		}
		if !fault.NotApplied(refusal) {
			return refusal
		}
	}
	if f.SentMS = earlier; earlier == 0 {
		return p.enter(ctx, f, returning, refusal)
	}
	// An earlier registration may still land, unless it is too old or the name has gone to another table.
	hasLapsed := time.Since(time.UnixMilli(earlier)) > model.ChangeDeadline
	if arrived, taken, err := holder(ctx, p.destination, f, f.To.Ident()); err == nil && arrived == nil && (taken || hasLapsed) {
		return p.enter(ctx, f, returning, refusal)
	}
	return errors.Join(refusal, p.save(ctx, f))
}

// reserve gives the new name the table's record, with its places and doubts, as it is now that nothing can change it.
func (p pair) reserve(ctx context.Context, f *Forward, last *locations.State) (*locations.Reserved, error) {
	record, err := p.Inventory.Lookup(ctx, p.source.Inventoried, f.From, f.UUID)
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fault.CommitFailed.New("It was renamed meanwhile")
	}
	if err := p.checkFiles(ctx, f, last, record); err != nil {
		return nil, err
	}
	return p.Inventory.ReserveAgain(ctx, p.destination.Inventoried, policy.SystemPrincipal, record, f.To.Ident())
}

// switchOver makes the old name lead to the new one. reserved is nil if an earlier attempt made the reservation.
func (p pair) switchOver(ctx context.Context, f *Forward, reserved *locations.Reserved, state *locations.State) error {
	if reserved != nil {
		if err := reserved.Created(ctx, p.destination.Inventoried, state); err != nil {
			slog.WarnContext(ctx, "the inventory will learn of a move at its next pass", "object", f.To.String(), "error", err)
		}
	}
	if err := p.forget(ctx, p.source, f, f.From.Ident(), false); err != nil {
		return err
	}
	// The event comes before those of the commits that are waiting.
	if err := p.Moved(ctx, p.source.Inventoried.Realm, f, state); err != nil {
		return err
	}
	if f.Phase = switched; f.Replaces == 0 {
		return p.save(ctx, f)
	}
	// The table has come back to a name that it had left.
	old, err := p.get(ctx, forwardKey(f.ToID, f.To.Ident()))
	if err != nil {
		return err
	}
	if old.version != f.Replaces {
		return p.save(ctx, f)
	}
	old.Phase = void
	return p.save(ctx, f, old)
}

// forget tells the inventory that the table does not have a name.
func (p pair) forget(ctx context.Context, c *registry.Catalog, f *Forward, id model.Ident, staysRecoverable bool) error {
	record, err := p.Inventory.Lookup(ctx, c.Inventoried, nameOf(c.Inventoried, f.From.Kind, id), f.UUID)
	if record == nil {
		return err
	}
	return p.Inventory.Dropped(ctx, c.Inventoried.Definition, []*locations.Table{record}, staysRecoverable)
}

func (p pair) putBack(ctx context.Context, f *Forward) error {
	if p.destination != nil {
		if err := p.forget(ctx, p.destination, f, f.To.Ident(), true); err != nil {
			return err
		}
	}
	err := p.source.Backend.Rename(ctx, f.From.Kind, f.hidden(), f.From.Ident())
	switch {
	case err == nil || fault.IsAbsent(err):
		return p.enter(ctx, f, void, nil)
	case !fault.IsRefusal(err) || fault.Is(err, fault.CommitFailed):
		return err
	}
	if occupied, failure := p.source.Backend.Occupied(ctx, f.hidden()); failure != nil {
		return failure
	} else if !occupied {
		return p.enter(ctx, f, void, nil)
	}
	return p.enter(ctx, f, void, fault.CommitFailed.New("%s. It could not get its name back (%s), and is now %s; rename it at the source",
		f.Problem, fault.From(err).Message, f.hidden()))
}

// tidy gives up the source's entry, and leaves the files.
func (p pair) tidy(ctx context.Context, f *Forward) error {
	capabilities, err := p.source.Backend.Capabilities(ctx)
	if err != nil {
		return err
	}
	// An upstream may keep what is dropped for an undrop, which would fork the table.
	if f.From.Kind == model.KindTable && capabilities.Endpoints.Has(backends.EndpointUnregisterTable) {
		_, err = p.source.Backend.Unregister(ctx, f.hidden())
	} else {
		err = p.source.Backend.Drop(ctx, f.From.Kind, f.hidden(), false)
	}
	var leftover error
	switch {
	case err == nil || fault.IsAbsent(err):
	case fault.IsRefusal(err) || errors.Is(err, backends.ErrDenied):
		leftover = fault.Unprocessable.New("It has moved, but its source still lists it as %s (%s). Remove that entry without deleting files", f.hidden(), fault.From(err).Message)
	default:
		return err
	}
	if err := p.forget(ctx, p.source, f, f.hidden(), false); err != nil {
		return err
	}
	return p.enter(ctx, f, done, leftover)
}
