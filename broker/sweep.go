package broker

import (
	"context"
	"errors"
	"time"

	"icebroker/backends/attempts"
	"icebroker/broker/jobs"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const sweepInterval = 10 * time.Minute

// Sweep removes the records that have lapsed by a given time, in every realm. It runs as a recurring job.
func (b *Broker) Sweep(ctx context.Context, now time.Time) error {
	realms, err := b.authority.Realms(ctx)
	for _, realm := range realms {
		err = errors.Join(err, b.asSystem(ctx, realm, "SWEEP", "", func(s *Session) error { return errors.Join(s.sweepRealm(ctx), s.sweepPlainTables(ctx, now)) }))
	}
	return errors.Join(err, b.asSystem(ctx, model.DefaultRealm, "SWEEP_STORE", "", func(*Session) error {
		// Requests that began before a catalog was deleted may go on writing for a while.
		erased := b.authority.EraseDeletedCatalogs(ctx, now.Add(-model.ChangeDeadline), func(id string) error { return store.DeleteOwned(ctx, b.store, id) })
		return errors.Join(erased, b.inventory.Migrate(ctx), b.trash.Sweep(ctx, now), b.inventory.Sweep(ctx, now), b.authority.ForgetSignOuts(ctx, now), b.Idempotency().Expire(ctx, now), b.catalogs.ExpireTurns(ctx, now),
			attempts.Sweep(ctx, b.store, now))
	}))
}

func (s *Session) sweepRealm(ctx context.Context) (err error) {
	realm := s.caller.Directory()
	for id, move := range realm.Moves {
		err = errors.Join(err, s.broker.completePendingMove(ctx, s.Realm(), id, move))
	}
	return err
}

func (b *Broker) scheduleSweeps(ctx context.Context) error {
	sweeps := &jobs.Kind{Name: "sweeps", Every: sweepInterval, Run: func(ctx context.Context, _ *jobs.Job) error {
		if err := b.Sweep(ctx, time.Now()); err != nil {
			return errors.New(err.Error()) // never a refusal, which would end the sweeps
		}
		return nil
	}}
	b.jobs.Register(sweeps)
	return b.jobs.Add(ctx, sweeps, "all", jobs.Job{NotBeforeMS: time.Now().Add(sweepInterval).UnixMilli()}, nil)
}
