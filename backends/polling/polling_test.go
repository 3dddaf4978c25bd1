package polling_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends/polling"
)

func TestForOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		timeout            time.Duration
		maxChecks, knownAt int
		checkedAt          string
	}{
		"stops once the outcome is known":   {time.Minute, 4, 2, "[0s 50ms]"},
		"gives up after the last check":     {time.Minute, 5, 0, "[0s 50ms 300ms 1s 1.7s]"},
		"gives up at the timeout":           {100 * time.Millisecond, 4, 0, "[0s 50ms]"},
		"checks once even without any time": {0, 4, 0, "[0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ended, cancel := context.WithCancel(t.Context())
				cancel()
				start := time.Now()
				var checkedAt []time.Duration
				known := polling.ForOutcome(ended, test.timeout, test.maxChecks, func(context.Context) bool {
					checkedAt = append(checkedAt, time.Since(start))
					return len(checkedAt) == test.knownAt
				})
				require.Equal(t, test.knownAt > 0, known)
				require.Equal(t, test.checkedAt, fmt.Sprint(checkedAt))
			})
		})
	}
}
