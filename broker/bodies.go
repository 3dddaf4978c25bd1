package broker

import (
	"context"
	"time"

	"icebroker/broker/admission"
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
func newReadingBudget() *admission.Budget { return admission.NewBudget(MaxBodySize*5/2, 1) }

// newParsingBudget counts the values of bodies that have arrived. Parsing one at the limits takes up to eight times its
// size, so there is room for just one such, and for ordinary ones beside it.
func newParsingBudget() *admission.Budget { return admission.NewBudget(MaxBodyValues*7/5, 4) }

// reservation is a part of a budget that a session holds until it ends.
type reservation struct {
	budget *admission.Budget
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

func (s *Session) reserve(ctx context.Context, from *admission.Budget, amount int) error {
	if amount == 0 {
		return nil
	}
	if from.Take(ctx, s.principalKey(), amount, budgetPatience) {
		s.reserved = append(s.reserved, reservation{from, amount})
		return nil
	}
	return s.Audit(ctx, "ADMIT", "", func(*history.Entry) error {
		return fault.RateLimited.New("Too many large request bodies are in flight, and this one was not acted on; try again shortly")
	})
}
