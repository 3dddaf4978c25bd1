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

// budgetPatience is how long a request waits for room. A refusal at once would fail a commit, which no client resends.
const budgetPatience = 30 * time.Second

// newReadingBudget counts the bytes of bodies. A client can hold them by sending slowly, so it gets only half.
func newReadingBudget() *budget { return newBudget(MaxBodySize*5/2, 1) }

// newParsingBudget counts the values of bodies that have arrived. Parsing one at the limits takes up to eight times its
// size, so there is room for just one such, and for ordinary ones beside it.
func newParsingBudget() *budget { return newBudget(MaxBodyValues*7/5, 4) }

// budget shares out an amount among principals. None may hold more than ratio times what it leaves free, so there is
// always some for a newcomer.
type budget struct {
	ratio int

	mu   sync.Mutex
	free int
	held map[principalKey]int
	// freed is closed when something is given back. It is nil while nobody waits.
	freed chan struct{}
}

func newBudget(amount, ratio int) *budget {
	return &budget{ratio: ratio, free: amount, held: map[principalKey]int{}}
}

// tryTake returns nil if it took the amount, and otherwise a channel that says when to try again.
func (b *budget) tryTake(who principalKey, amount int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held[who]+amount <= b.ratio*(b.free-amount) {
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

// ReserveReading waits for room to read some of the request's body.
func (s *Session) ReserveReading(ctx context.Context, size int) error {
	return s.reserve(ctx, s.broker.reading, size)
}

// ReserveParsing waits for room to parse the request's body. ReserveReading must not follow it, or two requests
// could each wait for what the other holds.
func (s *Session) ReserveParsing(ctx context.Context, size, values int) error {
	const bytesPerValue = 64 // parsing copies long texts too
	return s.reserve(ctx, s.broker.parsing, max(values, size/bytesPerValue))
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
