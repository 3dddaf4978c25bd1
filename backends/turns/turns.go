// Package turns runs the changes to one table one at a time.
//
// A Queue does that within a process. A Replica does it together with the other replicas, by leasing a record in the
// store for each table, because some upstreams acknowledge two commits that race and keep only one. The same record
// lists the commits that were sent and may still be applied, so that no replica refuses a resend of one.
//
// It may import backends/attempts, backends/polling and internal.
package turns

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"sync"
	"time"

	"icebroker/backends/attempts"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// Replica takes turns for one process.
type Replica struct {
	store store.Store
	id    string
	// queue lets only one request of this process at a time ask the store for a turn.
	queue    Queue
	releases sync.WaitGroup
}

// NewReplica returns a Replica, which the caller must Close before it closes the store.
func NewReplica(s store.Store) *Replica { return &Replica{store: s, id: rand.Text()} }

// Close waits for the turns that are being given back.
func (r *Replica) Close() { r.releases.Wait() }

// Tables are the turns of one upstream's tables.
type Tables struct {
	replica  *Replica
	upstream string
	patience time.Duration
}

// Tables returns the turns of the upstream with the given identity. A request waits for a turn no longer than patience.
func (r *Replica) Tables(upstream string, patience time.Duration) Tables {
	return Tables{r, upstream, patience}
}

// Run runs do while it holds the turns of the tables, apart from those that ctx already holds. The context that do gets
// holds them all, and ends if one is lost. It must not be used for two commits to one table at once.
func (t Tables) Run(ctx context.Context, ids []model.Ident, do func(context.Context) error) error {
	return t.run(ctx, ids, nil, do)
}

// Commit is Run for sending a commit, which consists of the given request bodies. Its error is fault.StateUnknown in
// place of a refusal while an earlier attempt at the same commit may still be applied.
func (t Tables) Commit(ctx context.Context, ids []model.Ident, bodies [][]byte, send func(context.Context) error) error {
	if len(ids) == 0 {
		return send(ctx)
	}
	names := inOrder(ids, t.nameOf)
	a := &attempt{name: names[0], digest: digest(bodies...), record: attempts.NewRecord(ctx)}
	return t.run(ctx, ids, a, func(ctx context.Context) error {
		holder := leaseIn(ctx, a.name)
		if err := holder.announce(ctx, a); err != nil {
			return err
		}
		err := send(context.WithValue(ctx, attemptKey{}, a))
		if a.repeats && fault.NotApplied(err) {
			return fault.StateUnknown.Wrap(errors.New(err.Error()),
				"An earlier attempt at this commit may still be applied, or may have been; this one failed: %s", fault.From(err).Message)
		}
		if err == nil && slices.ContainsFunc(names, func(name string) bool { return leaseIn(ctx, name).hasLapsed() }) {
			return fault.StateUnknown.New("The turn to commit to %s ran out, so another commit may have replaced this one; load the table to check", ids[0])
		}
		staysListed := fault.OutcomeOf(err) == fault.Unknown || err == nil && a.untraceable.Load()
		if !staysListed {
			a.afterwards = a.record.Settle(err == nil)
			holder.settle(a)
		}
		return err
	})
}

// MarkUntraceable says that the upstream will lose the proof that the commit being sent with ctx was applied. The commit
// then stays listed after it succeeds, so that a resend by a client that missed the answer is not refused.
func MarkUntraceable(ctx context.Context) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		a.untraceable.Store(true)
	}
}

// run announces the attempt, if there is one, in the same write that takes its turn.
func (t Tables) run(ctx context.Context, ids []model.Ident, a *attempt, do func(context.Context) error) error {
	names := t.lacking(ctx, ids)
	if len(names) == 0 {
		return do(ctx)
	}
	waiting, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	leaveQueue, err := t.replica.queue.take(waiting, names)
	if err != nil {
		return gaveUp(err, ids[0])
	}
	l := newLease(ctx, t.replica, names)
	defer func() { // the answer does not wait for the store
		l.end()
		t.replica.releases.Go(func() {
			defer leaveQueue()
			l.release(context.WithoutCancel(ctx))
		})
	}()
	if err := l.acquire(waiting, a); waiting.Err() != nil && err != nil {
		return gaveUp(waiting.Err(), ids[0])
	} else if err != nil {
		return storeFailed(err)
	}
	holding, lose := context.WithCancel(context.WithValue(ctx, leaseKey{}, l))
	defer lose()
	go l.renew(lose)
	return do(holding)
}

// Awaited identifies the first turn that a request would wait for, or is "" if ctx holds them all.
func (t Tables) Awaited(ctx context.Context, ids []model.Ident) string {
	if names := t.lacking(ctx, ids); len(names) > 0 {
		return names[0]
	}
	return ""
}

func (t Tables) lacking(ctx context.Context, ids []model.Ident) []string {
	return slices.DeleteFunc(inOrder(ids, t.nameOf), func(name string) bool { return leaseIn(ctx, name) != nil })
}

func (t Tables) nameOf(id model.Ident) string { return digest([]byte(t.upstream), []byte(id.Key())) }

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
		hash.Write([]byte{0})
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:18])
}

// storeFailed flattens the cause, because a write of a turn whose outcome is unknown says nothing about the table.
func storeFailed(cause error) error {
	return fault.Unavailable.Wrap(errors.New(cause.Error()), "Could not record the table's turn in the store; this attempt changed nothing")
}
