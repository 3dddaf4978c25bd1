package admission

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABudgetMakesTheGreedyWaitAndLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ann, bob := NewBudget(80, 1), Principal{"realm", "ann"}, Principal{"realm", "bob"}
		take := func(who Principal, amount int) bool { return b.Take(t.Context(), who, amount, time.Minute) }
		require.True(t, take(ann, 32))
		require.False(t, take(ann, 9), "more than half")
		require.True(t, take(bob, 24))
		require.True(t, take(Principal{"realm", "newcomer"}, 1))

		time.AfterFunc(time.Second, func() { b.GiveBack(bob, 24) })
		time.AfterFunc(2*time.Second, func() { b.GiveBack(ann, 32) })
		require.True(t, take(ann, 32))
		require.Equal(t, 80-32-1, b.free)
	})
}
