package planning

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"icebroker/internal/fault"
)

// A request for a page waits for a seat. So plans take bounded memory, and one principal's leave room for others'.
const (
	allSeats          = 16
	seatsPerPrincipal = 4
	maxWait           = 30 * time.Second
)

type principal struct{ realm, name string }

type seats struct {
	all    *semaphore.Weighted
	mu     sync.Mutex
	shares map[principal]*share
}

type share struct {
	seats *semaphore.Weighted
	// requests counts those that are seated or waiting.
	requests int
}

func newSeats() *seats {
	return &seats{all: semaphore.NewWeighted(allSeats), shares: map[principal]*share{}}
}

func (s *seats) take(ctx context.Context, who principal) (leave func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	own := s.count(who, 1)
	if own.Acquire(ctx, 1) != nil {
		s.count(who, -1)
		return nil, fault.RateLimited.New("Principal %s has too many scans being planned; try again shortly", who.name)
	}
	leaveOwn := func() {
		own.Release(1)
		s.count(who, -1)
	}
	if s.all.Acquire(ctx, 1) != nil {
		leaveOwn()
		return nil, fault.Unavailable.New("The server has too many scans being planned; try again shortly")
	}
	return func() {
		s.all.Release(1)
		leaveOwn()
	}, nil
}

// count changes the number of a principal's requests, and returns its seats.
func (s *seats) count(who principal, change int) *semaphore.Weighted {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.shares[who]
	if own == nil {
		own = &share{seats: semaphore.NewWeighted(seatsPerPrincipal)}
		s.shares[who] = own
	}
	if own.requests += change; own.requests == 0 {
		delete(s.shares, who)
	}
	return own.seats
}
