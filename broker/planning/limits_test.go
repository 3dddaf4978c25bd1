package planning

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/store/storetest"
)

func TestOnePrincipalLeavesSeatsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSeats()
		var leaves []func()
		take := func(name string) error {
			leave, err := s.take(context.Background(), principal{name: name})
			if err == nil {
				leaves = append(leaves, leave)
			}
			return err
		}
		for _, name := range []string{"a", "b", "c", "d"} {
			for range seatsPerPrincipal {
				require.NoError(t, take(name))
			}
			require.ErrorIs(t, take(name), fault.RateLimited)
		}
		require.ErrorIs(t, take("e"), fault.Unavailable)
		for _, leave := range leaves {
			leave()
		}
		require.Empty(t, s.shares)
		require.NoError(t, take("e"))
	})
}

func TestACancellationIsKeptUntilItsPlanExpires(t *testing.T) {
	p, now := &Planner{store: storetest.New(t)}, time.Now()
	lapsed, live := ticket{ID: "z", ExpiresMS: now.UnixMilli() - 1}, ticket{ID: "a", ExpiresMS: now.UnixMilli()}
	require.NoError(t, p.markCancelled(t.Context(), lapsed))
	require.NoError(t, p.markCancelled(t.Context(), live))
	require.NoError(t, p.ForgetLapsed(t.Context(), now))
	for plan, want := range map[ticket]bool{lapsed: false, live: true} {
		cancelled, err := p.isCancelled(t.Context(), plan)
		require.NoError(t, err)
		require.Equal(t, want, cancelled)
	}
}
