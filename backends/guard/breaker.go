package guard

import (
	"context"
	"sync"
	"time"

	"icebroker/backends/polling"
)

const (
	failuresToProbe = 5
	// retryInterval is the pause between probes of an open breaker, and between the calls that it lets through.
	retryInterval = 2 * time.Second
)

// verdict is what a call suggests about the upstream's health.
type verdict int

const (
	noVerdict verdict = iota
	answered
	unanswered
)

// breaker refuses calls while the upstream is down. Failed calls never open it, because they may all concern one broken
// table. They only start a probe, which concerns none.
type breaker struct {
	// probe reports whether the upstream works.
	probe    func(context.Context) bool
	lifetime context.Context
	stop     context.CancelFunc

	mu       sync.Mutex
	failures int // in a row
	probing  bool
	open     bool
	// An open breaker lets one call at a time through, in case only what the probe asks for is broken.
	inTrial   bool
	nextTrial time.Time
}

func newBreaker(probe func(context.Context) bool) *breaker {
	b := &breaker{probe: probe}
	b.lifetime, b.stop = context.WithCancel(context.Background())
	return b
}

func (b *breaker) isOpen() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open
}

// allow admits a call, which must then report once.
func (b *breaker) allow() (report func(verdict), allowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.open:
		return b.count, true
	case b.inTrial || time.Now().Before(b.nextTrial):
		return nil, false
	}
	b.inTrial = true
	return b.endTrial, true
}

func (b *breaker) count(v verdict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.open: // the call began before it opened
	case v == answered:
		b.failures = 0
	case v == unanswered:
		if b.failures++; b.failures >= failuresToProbe && !b.probing {
			b.probing = true
			go b.watch()
		}
	}
}

func (b *breaker) endTrial(v verdict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inTrial = false
	switch v {
	case answered:
		b.open, b.failures = false, 0
	case unanswered:
		b.nextTrial = time.Now().Add(retryInterval)
	}
}

// watch probes until the upstream works, so that the breaker also closes without traffic.
func (b *breaker) watch() {
	for b.noteProbe(b.probe(b.lifetime)) {
		if !polling.Sleep(b.lifetime, retryInterval) {
			return
		}
	}
}

// noteProbe reports whether the breaker is now open. A call that was answered during the probe outweighs its failure.
func (b *breaker) noteProbe(works bool) (open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if works {
		b.failures = 0
	}
	if !b.open {
		b.nextTrial = time.Now().Add(retryInterval)
	}
	b.open = b.failures >= failuresToProbe
	b.probing = b.open
	return b.open
}
