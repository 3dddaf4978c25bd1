package throttle

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThrottleBoundsWhatAGuesserLearns(t *testing.T) {
	limits := New()
	synctest.Test(t, func(t *testing.T) {
		admit := func(address string, right bool) bool { return limits.Admit(t.Context(), "r", "ann", address, right) }
		for range FreeGuesses {
			require.True(t, admit("[2001:db8::1]:1", false))
		}
		start, told := time.Now(), make(chan bool, 100)
		for range cap(told) {
			go func() { told <- admit("[2001:db8::2]:2", true) }()
		}
		synctest.Wait()
		assert.True(t, admit("192.0.2.9", true), "another address does not queue")
		assert.Equal(t, start, time.Now())

		answers := 0
		for range cap(told) {
			if <-told {
				answers++
			}
		}
		assert.InDelta(t, guessesPerSecond*longestGuessWait.Seconds(), answers, 1)
	})
}
