package bridge

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	// maxAttempts is how often a change is tried while other processes keep changing the same name first.
	maxAttempts = 100
	maxBackoff  = 50 * time.Millisecond
)

// inTurn runs attempt when it is first in the queue of every name, and again whenever it loses a race.
func (b *bridge) inTurn(ctx context.Context, attempt func() error, ids ...model.Ident) error {
	return b.turns.Run(ctx, ids, func() error { return retryLostRaces(ctx, attempt, ids[0]) })
}

func retryLostRaces(ctx context.Context, attempt func() error, id model.Ident) error {
	for race := range maxAttempts {
		if err := attempt(); !errors.Is(err, ErrLostRace) {
			return err
		}
		if !polling.Sleep(ctx, rand.N(min(time.Duration(race+1)*time.Millisecond, maxBackoff))) {
			return fault.Unavailable.Wrap(ctx.Err(), "Gave up racing other writers to %s", id)
		}
	}
	return fault.CommitFailed.New("Cannot commit to %s: other writers came first %d times", id, maxAttempts)
}
