package turns

import (
	"context"
	"slices"
	"sync"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Queue lets one change at a time work on a name, in order of arrival, so that the requests of one process never race
// each other. The zero value is ready to use.
type Queue struct {
	mu     sync.Mutex
	byName map[string]*line
}

// line holds the changes that have or want one name.
type line struct {
	turn    chan struct{}
	members int
}

// Run runs change when it is first in line for every name.
func (q *Queue) Run(ctx context.Context, ids []model.Ident, change func() error) error {
	release, err := q.take(ctx, inOrder(ids, model.Ident.Key))
	if err != nil {
		return gaveUp(err, ids[0])
	}
	defer release()
	return change()
}

// inOrder names each table once, in the one order that everybody uses. Otherwise two transactions could wait for each
// other.
func inOrder(ids []model.Ident, nameOf func(model.Ident) string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = nameOf(id)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func gaveUp(cause error, id model.Ident) error {
	return fault.Unavailable.Wrap(cause, "Gave up waiting for earlier changes to %s", id)
}

// take waits until it is first in line for every name.
func (q *Queue) take(ctx context.Context, names []string) (release func(), err error) {
	var held []*line
	release = func() {
		for i, joined := range held {
			<-joined.turn
			q.leave(names[i])
		}
	}
	for _, name := range names {
		joined := q.join(name)
		select {
		case joined.turn <- struct{}{}:
			held = append(held, joined)
		case <-ctx.Done():
			q.leave(name)
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}

func (q *Queue) join(name string) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byName == nil {
		q.byName = map[string]*line{}
	}
	if q.byName[name] == nil {
		q.byName[name] = &line{turn: make(chan struct{}, 1)}
	}
	q.byName[name].members++
	return q.byName[name]
}

func (q *Queue) leave(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byName[name].members--; q.byName[name].members == 0 {
		delete(q.byName, name)
	}
}
