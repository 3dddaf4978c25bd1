package admission

import (
	"context"
	"sync"
	"time"
)

// Budget shares out an amount among principals. None may hold more than ratio times what it leaves free, so there is
// always some for a newcomer.
type Budget struct {
	ratio int

	mu   sync.Mutex
	free int
	held map[Principal]int
	// freed is closed when something is given back. It is nil while nobody waits.
	freed chan struct{}
}

// NewBudget returns a Budget with all of its amount free.
func NewBudget(amount, ratio int) *Budget {
	return &Budget{ratio: ratio, free: amount, held: map[Principal]int{}}
}

// tryTake returns nil if it took the amount, and otherwise a channel that says when to try again.
func (b *Budget) tryTake(who Principal, amount int) <-chan struct{} {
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

// Take waits for an amount, and returns false if it does not come in time.
func (b *Budget) Take(ctx context.Context, who Principal, amount int, patience time.Duration) bool {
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

// GiveBack frees an amount that was taken.
func (b *Budget) GiveBack(who Principal, amount int) {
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
