package broker

import (
	"context"
	"sync"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/fault"
)

// Limits of one request's body. A commit that expires 100,000 snapshots takes a fifth of the bytes and 400,000 values.
// Values have a limit of their own because a parsed one takes about 100 bytes, however short its text.
const (
	MaxBodySize   = 32 << 20
	MaxBodyValues = 500_000
)

const (
	// In all bodies together, there is room for one principal's largest, and for the ordinary ones beside it.
	bodyBytesInFlight  = MaxBodySize * 5 / 2
	bodyValuesInFlight = MaxBodyValues * 5 / 2
	// budgetPatience is how long a request waits for room. A refusal at once would fail a commit, which no client resends.
	budgetPatience = 30 * time.Second
)

// budget shares out an amount among principals. None may hold more than it leaves free, so there is always some for a
// newcomer.
type budget struct {
	mu   sync.Mutex
	free int
	held map[principalKey]int
	// freed is closed when something is given back. It is nil while nobody waits.
	freed chan struct{}
}

func newBudget(amount int) *budget { return &budget{free: amount, held: map[principalKey]int{}} }

// tryTake returns nil if it took the amount, and otherwise a channel that says when to try again.
func (b *budget) tryTake(who principalKey, amount int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held[who]+amount <= b.free-amount {
		b.free -= amount
		b.held[who] += amount
		return nil
	}
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

func (b *budget) take(ctx context.Context, who principalKey, amount int, patience time.Duration) bool {
	freed := b.tryTake(who, amount)
	if freed == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; freed != nil; freed = b.tryTake(who, amount) {
		select {
		case <-ctx.Done():
			return false
		case <-freed:
		}
	}
	return true
}

func (b *budget) giveBack(who principalKey, amount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += amount
	if b.held[who] -= amount; b.held[who] == 0 {
		delete(b.held, who)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// reservation is a part of a budget that a session holds until it ends.
type reservation struct {
	budget *budget
	amount int
}

// ReserveBodyBytes waits for room to read some of the request's body.
func (s *Session) ReserveBodyBytes(ctx context.Context, size int) error {
	return s.reserve(ctx, s.broker.bodyBytes, size)
}

// ReserveBodyValues waits for room to parse the request's body. No bytes may be reserved after it, or two requests
// could each wait for what the other holds.
func (s *Session) ReserveBodyValues(ctx context.Context, count int) error {
	return s.reserve(ctx, s.broker.bodyValues, count)
}

func (s *Session) reserve(ctx context.Context, from *budget, amount int) error {
	if amount == 0 {
		return nil
	}
	if from.take(ctx, s.principalKey(), amount, budgetPatience) {
		s.reserved = append(s.reserved, reservation{from, amount})
		return nil
	}
	return s.Audit(ctx, "ADMIT", "", func(*history.Entry) error {
		return fault.RateLimited.New("Too many large request bodies are in flight, and this one was not acted on; try again shortly")
	})
}
