package broker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABudgetMakesTheGreedyWaitAndLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ann, bob := newBudget(80, 1), principalKey{"realm", "ann"}, principalKey{"realm", "bob"}
		take := func(who principalKey, amount int) bool { return b.take(t.Context(), who, amount, time.Minute) }
		require.True(t, take(ann, 32))
		require.False(t, take(ann, 9), "more than half")
		require.True(t, take(bob, 24))
		require.True(t, take(principalKey{"realm", "newcomer"}, 1))

		time.AfterFunc(time.Second, func() { b.giveBack(bob, 24) })
		time.AfterFunc(2*time.Second, func() { b.giveBack(ann, 32) })
		require.True(t, take(ann, 32))
		require.Equal(t, 80-32-1, b.free)
	})
}
