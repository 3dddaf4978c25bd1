package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

// move runs a rename, or a drop if to is nil, so that its policies and the grants made through the API follow it. The
// backend and the store share no transaction, so the intent is stored first, and whoever meets it next completes it.
func (t *Target) move(ctx context.Context, to *model.Securable, change func(context.Context) error) error {
	id, move := rand.Text(), &model.Move{From: t.On, To: to, DeadlineMS: time.Now().Add(model.ChangeDeadline).UnixMilli()}
	announced := t.caller.Directory().HasBound(t.On)
	if announced {
		if err := t.announce(ctx, id, move); err != nil {
			return err
		}
	}
	err := change(ctx)
	if err != nil && (!announced || !fault.NotApplied(err)) {
		return err
	}
	// A grant may have been made since the request began, so look even if there was none.
	if failure := t.broker.finishMove(context.WithoutCancel(ctx), t.Realm(), t.Change("FOLLOW_MOVE"), id, move, announced, err == nil); failure != nil {
		slog.WarnContext(ctx, "grants will follow a rename or drop later", "request-id", t.request.ID, "object", t.On.String(), "error", failure)
	}
	return err
}

func (t *Target) announce(ctx context.Context, id string, move *model.Move) error {
	if t.On.Kind != model.KindNamespace {
		// A generic table, or one whose metadata is unreadable, is known by its name alone.
		state, err := t.State(ctx)
		if fault.IsAbsent(err) {
			if occupied, failure := t.Backend.Occupied(ctx, t.On.Ident()); failure != nil || !occupied {
				return cmp.Or(failure, err)
			}
		} else if errors.Is(err, fault.Unavailable) {
			return err
		} else if err == nil {
			move.UUID = state.UUID
		}
	}
	err := t.broker.authority.Edit(ctx, t.Realm(), t.Change("ANNOUNCE_MOVE"), func(directory *model.Directory) error {
		directory.Moves[id] = move
		return nil
	})
	if err != nil {
		return fault.Unavailable.Wrap(err, "The store failed; nothing was changed")
	}
	return nil
}

func (b *Broker) finishMove(ctx context.Context, realm string, change directory.Change, id string, move *model.Move, announced, happened bool) error {
	if !announced {
		if directory, err := b.authority.Directory(ctx, realm); err != nil || !directory.HasBound(move.From) {
			return err
		}
	}
	return b.authority.Edit(ctx, realm, change, func(directory *model.Directory) error {
		completed := announced && directory.Moves[id] == nil
		if delete(directory.Moves, id); happened && !completed {
			directory.MoveBound(move.From, move.To)
		}
		return nil
	})
}

// CompletePendingMoves completes the pending moves from or to a name before its grants are used. So a grant never passes to the
// next table of that name.
func (s *Session) CompletePendingMoves(ctx context.Context, on model.Securable) error {
	changed := false
	for id, move := range s.caller.Directory().Moves {
		if !sameName(move.From, on) && (move.To == nil || !sameName(*move.To, on)) {
			continue
		}
		if err := s.broker.completePendingMove(ctx, s.Realm(), id, move); err != nil {
			return err
		}
		changed = true
	}
	if changed {
		return s.Refresh(ctx)
	}
	return nil
}

func sameName(a, b model.Securable) bool {
	return a.Catalog == b.Catalog && a.Name == b.Name && slices.Equal(a.Namespace, b.Namespace)
}

// completePendingMove asks the backend what became of a move. One that may still be under way is left alone.
func (b *Broker) completePendingMove(ctx context.Context, realm, id string, move *model.Move) error {
	catalog, err := b.OpenCatalog(ctx, realm, move.From.Catalog)
	if err != nil {
		return err
	}
	isAt := func(on model.Securable) (bool, error) {
		switch {
		case move.UUID != "":
			state, err := catalog.Inventoried.Load(ctx, on.Kind, on.Ident())
			if fault.IsAbsent(err) {
				return false, nil
			}
			return err == nil && state.UUID == move.UUID, err
		case on.Kind != model.KindNamespace:
			return catalog.Backend.Occupied(ctx, on.Ident())
		}
		_, err := catalog.Backend.LoadNamespace(ctx, on.Namespace)
		if fault.IsAbsent(err) {
			return false, nil
		}
		return err == nil, err
	}
	stayed, err := isAt(move.From)
	if err != nil || stayed && time.Now().UnixMilli() < move.DeadlineMS {
		return err
	}
	outcome := *move
	if !stayed && move.To != nil {
		if arrived, err := isAt(*move.To); err != nil {
			return err
		} else if !arrived {
			outcome.To = nil
		}
	}
	return b.finishMove(ctx, realm, directory.Change{Operation: "FOLLOW_MOVE"}, id, &outcome, true, !stayed)
}
