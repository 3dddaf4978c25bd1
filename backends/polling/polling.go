// Package polling holds the waiting that backends share.
//
// ForOutcome looks for the outcome of a change whose answer was lost. Sleep is a pause that a context can end.
//
// It imports nothing of the project's.
package polling

import (
	"context"
	"time"
)

// Sleep waits for delay, and returns false if ctx has ended by then.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// delays come before the second and later checks, because the change may still be on its way.
var delays = []time.Duration{50 * time.Millisecond, 250 * time.Millisecond, 700 * time.Millisecond}

// ForOutcome calls check until it reports that the outcome of a change is known, and returns whether it did. It checks
// at least once and at most maxChecks times, for up to timeout. It goes on after ctx has ended, because that is often
// how the answer was lost.
//
// A false result does not prove that the change failed: it may still be applied later.
func ForOutcome(ctx context.Context, timeout time.Duration, maxChecks int, check func(context.Context) (known bool)) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	for checks := 1; !check(ctx); checks++ {
		if checks >= maxChecks || !Sleep(ctx, delays[min(checks, len(delays))-1]) {
			return false
		}
	}
	return true
}
