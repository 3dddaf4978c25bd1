package guard

import (
	"context"
	"slices"
	"sync"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Turns lets one change at a time work on a name, in order of arrival, so that the requests of one process never race
// each other. The zero value is ready to use.
type Turns struct {
	mu     sync.Mutex
	byName map[string]*queue
}

type queue struct {
	turn    chan struct{}
	members int
}

// Run runs change when it is first in the queue of every name.
func (t *Turns) Run(ctx context.Context, ids []model.Ident, change func() error) error {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = id.Key()
	}
	slices.Sort(keys) // one order for all, or two transactions could wait for each other
	for _, key := range slices.Compact(keys) {
		joined := t.join(key)
		defer t.leave(key)
		select {
		case joined.turn <- struct{}{}:
			defer func() { <-joined.turn }()
		case <-ctx.Done():
			return fault.Unavailable.Wrap(ctx.Err(), "Gave up waiting for earlier changes to %s", ids[0])
		}
	}
	return change()
}

func (t *Turns) join(key string) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string]*queue{}
	}
	if t.byName[key] == nil {
		t.byName[key] = &queue{turn: make(chan struct{}, 1)}
	}
	t.byName[key].members++
	return t.byName[key]
}

func (t *Turns) leave(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[key].members--; t.byName[key].members == 0 {
		delete(t.byName, key)
	}
}
