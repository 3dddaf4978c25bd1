// Package throttle slows down the guessing of client secrets.
//
// It may import cache.
package throttle

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"icebroker/cache"
)

// Limits on guessing a secret.
const (
	FreeGuesses      = 10
	guessesPerSecond = 4
	longestGuessWait = 2 * time.Second
	guessMemory      = 5 * time.Minute
	maxGuessers      = 100_000
)

// Guesses counts wrong secrets. After too many wrong secrets for a client id, an address must
// wait its turn to learn whether the next one is right. All such addresses share one rate limit per client id. A right
// secret still works, so the real client is at worst delayed, and only if it shares the guesser's address.
type Guesses struct {
	failures cache.Bounded[guesser, *atomic.Int64]
	turns    cache.Bounded[clientKey, *rate.Limiter]
}

// clientKey is a digest, because callers choose how long a client id is.
type clientKey [sha256.Size]byte

type guesser struct {
	client  clientKey
	network netip.Prefix
}

// New returns Guesses that has seen none.
func New() *Guesses {
	return &Guesses{
		otter.Must(&otter.Options[guesser, *atomic.Int64]{
			MaximumSize: maxGuessers, ExpiryCalculator: otter.ExpiryWriting[guesser, *atomic.Int64](guessMemory),
		}),
		otter.Must(&otter.Options[clientKey, *rate.Limiter]{MaximumSize: maxGuessers}),
	}
}

// Admit records an attempt, and reports whether the caller may be told its result. Once the free guesses are used up, a
// wrong secret always gets false.
func (g *Guesses) Admit(ctx context.Context, realm, clientID, remoteAddr string, right bool) bool {
	key := guesser{sha256.Sum256([]byte(realm + "/" + clientID)), networkOf(remoteAddr)}
	var earlier int64
	if !right {
		count, _ := g.failures.SetIfAbsent(key, new(atomic.Int64))
		earlier = count.Add(1) - 1
		g.failures.SetExpiresAfter(key, guessMemory)
	} else if count, ok := g.failures.GetIfPresent(key); ok {
		earlier = count.Load()
	}
	if earlier < FreeGuesses {
		return true
	}
	limiter, _ := g.turns.SetIfAbsent(key.client, rate.NewLimiter(guessesPerSecond, 1))
	ctx, cancel := context.WithTimeout(ctx, longestGuessWait)
	defer cancel()
	return limiter.Wait(ctx) == nil && right
}

// networkOf counts an IPv6 /64, which one host can own, as one address.
func networkOf(remoteAddr string) netip.Prefix {
	address, _ := netip.ParseAddr(remoteAddr)
	if withPort, err := netip.ParseAddrPort(remoteAddr); err == nil {
		address = withPort.Addr()
	}
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}
