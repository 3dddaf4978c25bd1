package admission

import (
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
)

func TestGreedyPrincipalsLeaveRoomForOthers(t *testing.T) {
	a := NewRequests(64)
	fill := func(name string) (held int) {
		for a.Enter(Principal{"realm", name}) == nil {
			held++
		}
		return held
	}
	require.Equal(t, []int{32, 16, 8}, []int{fill("a"), fill("b"), fill("c")})
	require.ErrorIs(t, a.Enter(Principal{"realm", "a"}), fault.RateLimited)
	require.NoError(t, a.Enter(Principal{"other realm", "a"}))

	require.Equal(t, []int{4, 2, 1}, []int{fill("d"), fill("e"), fill("f")})
	require.ErrorIs(t, a.Enter(Principal{"realm", "g"}), fault.Unavailable)
	a.Leave(Principal{"realm", "f"})
	require.NoError(t, a.Enter(Principal{"realm", "g"}))
}
