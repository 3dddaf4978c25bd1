// Package guard keeps a slow or failing upstream from hurting anything but its own catalog.
//
// Guarded wraps the backend of a catalog with a connection. It gives each call a deadline, limits the calls in flight
// and those that wait, opens a circuit breaker while the upstream is down, and lets concurrent reads share one call. It
// also enforces the read-only setting, and refuses requests that have come in a loop. Commits to one table take turns,
// on all replicas.
//
// It may import backends, backends/polling, backends/turns, cache and internal.
package guard

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"icebroker/backends"
	"icebroker/backends/turns"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const (
	queuePerSlot = 16
	minQueue     = 64
)

// ErrBreakerOpen marks a call that was refused because of earlier failures, without reaching the upstream.
var ErrBreakerOpen = errors.New("the circuit breaker is open")

// Observer is told of every finished call, refused ones included.
type Observer func(operation string, duration time.Duration, err error)

// Guarded is a backends.Backend that keeps a sick upstream from hurting anything but its own catalog.
type Guarded struct {
	// Observer is optional. Set it before the first call.
	Observer Observer

	inner    backends.Backend
	catalog  string
	hop      backends.Hop
	timeout  time.Duration
	readOnly bool

	slots   chan struct{}
	waiting waiting
	breaker *breaker
	merger  cache.Coalescer[readKey, sharedResult]
	turns   turns.Tables

	capabilitiesKnown atomic.Bool // inner has stated its capabilities
	lastFailure       atomic.Pointer[Health]
}

// New guards the backend of a catalog with a connection. Once inner has returned its capabilities, it must be able to
// return them again without its upstream.
func New(inner backends.Backend, realm string, catalog *model.Catalog, replica *turns.Replica) *Guarded {
	timeout := catalog.Connection.Timeout.Or(backends.DefaultTimeout)
	concurrency := cmp.Or(catalog.Connection.MaxConcurrency, backends.DefaultConcurrency)
	g := &Guarded{
		inner:    inner,
		catalog:  catalog.Name,
		hop:      backends.HopOf(catalog),
		timeout:  timeout,
		turns:    replica.Tables(upstreamOf(realm, catalog), timeout),
		readOnly: catalog.Connection.ReadOnly || catalog.Connection.Type == settings.ConnectionStatic,
		slots:    make(chan struct{}, concurrency),
		waiting:  waiting{limit: concurrency + max(minQueue, queuePerSlot*concurrency), lengths: map[any]int{}},
	}
	g.breaker = newBreaker(g.probe)
	return g
}

// Health is a connection's present state.
type Health struct {
	// Breaker is "closed" (healthy) or "open".
	Breaker  string `json:"breaker"`
	InFlight int    `json:"in-flight"`
	Queued   int    `json:"queued"`
	// LastError is the public message of the latest failure, however old. It may name any object in the catalog.
	LastError   string    `json:"last-error,omitempty"`
	LastErrorAt time.Time `json:"last-error-at,omitzero"`
}

// Health never calls the upstream.
func (g *Guarded) Health() Health {
	health := *cmp.Or(g.lastFailure.Load(), &Health{})
	if health.Breaker, health.InFlight = "closed", len(g.slots); g.breaker.isOpen() {
		health.Breaker = "open"
	}
	health.Queued = max(0, g.waiting.count()-health.InFlight)
	return health
}

// upstreamCall describes one call to the guarded backend.
type upstreamCall struct {
	operation string
	mutates   bool
	// subject is set if the call waits behind others with the same one.
	subject any
	// ignoredByBreaker is set if the result says nothing new about the upstream's health.
	ignoredByBreaker bool
	// awaitsTurn is set until a commit has its turn. A failure until then is not the upstream's.
	awaitsTurn bool
}

// run admits a call, runs it, and tells the breaker and the observer how it went.
// The context that attempt gets ends with the caller's, or at the deadline.
func (g *Guarded) run(ctx context.Context, c *upstreamCall, attempt func(context.Context) error) (err error) {
	if g.Observer != nil {
		defer func(start time.Time) { g.Observer(c.operation, time.Since(start), err) }(time.Now())
	}
	if c.mutates && g.readOnly {
		return fault.Forbidden.New("Catalog %q is read-only", g.catalog)
	}
	subject := cmp.Or(c.subject, any(c))
	if err := g.startWaiting(ctx, subject); err != nil {
		return err
	}
	defer g.waiting.leave(subject)
	report, allowed := g.breaker.allow()
	if !allowed {
		return fault.Unavailable.Wrap(ErrBreakerOpen, "Catalog %q is unavailable because its upstream keeps failing; try again shortly", g.catalog)
	}
	v := noVerdict // reported if attempt panics
	defer func() { report(v) }()

	bounded, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	if err = attempt(bounded); c.awaitsTurn {
		return err
	}
	err = g.explainTimeout(bounded, err)
	if callerLeft := ctx.Err() != nil && errors.Is(err, ctx.Err()); !callerLeft {
		g.noteFailure(err)
	}
	if !c.ignoredByBreaker {
		v = verdictOf(err)
	}
	return err
}

// startWaiting refuses a request that would wait for itself, or behind too many others.
func (g *Guarded) startWaiting(ctx context.Context, subject any) error {
	switch {
	case g.hop.ClosesLoop(ctx):
		return fault.LoopDetected.New("The connection of catalog %q leads back to it, or is one of more than %d in a chain", g.catalog, backends.MaxHops)
	case !g.waiting.join(subject):
		return fault.Unavailable.New("Catalog %q has too many requests waiting for its upstream", g.catalog)
	}
	return nil
}

// probe asks for something that no table can break. It takes no slot, because one table's calls may hold them all.
func (g *Guarded) probe(ctx context.Context) (works bool) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	start := time.Now()
	_, err := g.inner.ListNamespaces(ctx, nil, backends.Page{Size: 1})
	if err = g.explainTimeout(ctx, err); g.Observer != nil {
		g.Observer("probe", time.Since(start), err)
	}
	if verdictOf(err) != unanswered {
		return true
	}
	g.noteFailure(err)
	return false
}

// isFailure leaves out a refusal, which is a working upstream's answer, and a request to slow down.
func isFailure(err error) bool {
	return err != nil && !fault.IsRefusal(err) && !fault.Is(err, fault.RateLimited)
}

func verdictOf(err error) verdict {
	switch {
	case errors.Is(err, backends.ErrDenied) || errors.Is(err, fault.LoopDetected):
		return noVerdict
	case isFailure(err):
		return unanswered
	}
	return answered
}

func (g *Guarded) explainTimeout(bounded context.Context, err error) error {
	if !isFailure(err) || errors.Is(err, fault.StateUnknown) || bounded.Err() == nil {
		return err
	}
	return fault.Unavailable.Wrap(errors.Join(bounded.Err(), err), "The upstream of catalog %q did not answer in time (its timeout is %s)", g.catalog, g.timeout)
}

// noteFailure keeps the latest failure for Health.
func (g *Guarded) noteFailure(err error) {
	if isFailure(err) {
		g.lastFailure.Store(&Health{LastError: fault.From(err).Message, LastErrorAt: time.Now()})
	}
}
