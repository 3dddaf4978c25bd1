package turns

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"icebroker/backends/attempts"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/store"
)

const (
	// leaseTime is how long a replica that falls silent keeps a turn. It is well below a connection's default timeout, so
	// that a commit outwaits a dead replica.
	leaseTime     = 15 * time.Second
	renewInterval = 3 * time.Second
	// placeTime is how long a waiting replica that falls silent keeps its place as the next.
	placeTime = time.Second
	// A waiting replica looks at the store ever less often, between these intervals.
	minPoll, maxPoll = 2 * time.Millisecond, 50 * time.Millisecond
	releaseAttempts  = 3
)

var (
	errTaken = errors.New("another replica has the turn")
	errLost  = errors.New("the turn has passed to another replica")
)

// lease is one request's hold on the turns of some tables. It takes and gives them back all together.
type lease struct {
	replica *Replica
	names   []string
	// outer is the lease within which this one was taken, or nil.
	outer   *lease
	untilMS atomic.Int64
	// held ends when the request is done with the turns, which may be long after its caller has left.
	held context.Context
	end  context.CancelFunc

	mu sync.Mutex
	// records are as last read or written, or nil if they must be read. At first they are presumed absent.
	records []record
	// mayHold is set once a write that takes the turns may have been applied.
	mayHold bool
	// settled holds the attempts that can no longer be applied. Giving back the turns takes them off the list.
	settled []*attempt
	// alongside is stored with the edit of the records that is under way.
	alongside []store.Write
}

// attempt is one sending of a commit. It is listed in the record of the first of its tables.
type attempt struct {
	name, digest string
	record       attempts.Record
	// afterwards is stored when the attempt is taken off the list.
	afterwards []store.Write
	listed     bool
	// repeats is set if an earlier attempt at the same commit may still be applied.
	repeats bool
	// untraceable is set by MarkUntraceable.
	untraceable atomic.Bool
}

type (
	leaseKey   struct{}
	attemptKey struct{}
)

func newLease(ctx context.Context, replica *Replica, names []string) *lease {
	outer, _ := ctx.Value(leaseKey{}).(*lease)
	l := &lease{replica: replica, names: names, outer: outer, records: make([]record, len(names))}
	l.held, l.end = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

// leaseIn returns the lease by which ctx holds a turn, or nil.
func leaseIn(ctx context.Context, name string) *lease {
	l, _ := ctx.Value(leaseKey{}).(*lease)
	for l != nil && (l.held.Err() != nil || !slices.Contains(l.names, name)) {
		l = l.outer
	}
	return l
}

func (l *lease) hasLapsed() bool { return l == nil || l.untilMS.Load() <= time.Now().UnixMilli() }

// acquire waits until no other replica has the turns, or is next for them. A record that names this replica is left
// from a failure, because the queue admits one request at a time.
func (l *lease) acquire(ctx context.Context, a *attempt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	self := l.replica.id
	for began := time.Now(); ; l.records = nil {
		err := l.update(ctx, func(records []record) error {
			l.mayHold = false
			if slices.ContainsFunc(records, func(r record) bool { return r.Next.bars(self) }) {
				return errTaken
			}
			if slices.ContainsFunc(records, func(r record) bool { return r.Holder.bars(self) }) {
				return standNext(records, self)
			}
			for i := range records {
				records[i].Holder, records[i].Next = entryFor(self, leaseTime), entry{}
			}
			l.list(records, a)
			l.mayHold = true
			return nil
		})
		switch {
		case err == nil && l.mayHold:
			l.untilMS.Store(l.records[0].Holder.UntilMS)
			return nil
		case err != nil && !errors.Is(err, errTaken):
			// Only a write of unknown outcome can have taken the turns, and have listed an attempt that is never sent.
			if l.mayHold = l.mayHold && fault.Is(err, fault.StateUnknown); l.mayHold && a != nil && !a.repeats {
				a.afterwards, l.settled = a.record.Settle(false), append(l.settled, a)
			}
			return err
		}
		if !polling.Sleep(ctx, min(max(minPoll, time.Since(began)/8), maxPoll)) {
			return ctx.Err()
		}
	}
}

// standNext makes a replica the next for every turn, unless it is and will be for a while.
func standNext(records []record, replica string) error {
	soon := time.Now().Add(placeTime / 2)
	if !slices.ContainsFunc(records, func(r record) bool { return r.Next.ID != replica || r.Next.lapsedBy(soon) }) {
		return errTaken
	}
	for i := range records {
		records[i].Next = entryFor(replica, placeTime)
	}
	return nil
}

// list notes the attempt in its record, if that is one of this lease's.
func (l *lease) list(records []record, a *attempt) {
	if a == nil {
		return
	}
	if i := slices.Index(l.names, a.name); i >= 0 {
		a.repeats, a.listed = records[i].list(a.digest), true
		l.alongside = append(l.alongside, a.record.Sending()...)
	}
}

// announce lists an attempt whose turn was taken before it.
func (l *lease) announce(ctx context.Context, a *attempt) error {
	if a.listed {
		return nil
	}
	if err := l.extend(ctx, a); err != nil {
		return storeFailed(err)
	}
	return nil
}

func (l *lease) settle(a *attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled = append(l.settled, a)
}

// extend starts the lease's time anew, and lists the attempt if there is one.
func (l *lease) extend(ctx context.Context, a *attempt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.update(ctx, func(records []record) error {
		for i := range records {
			if l.held.Err() != nil || records[i].Holder.ID != l.replica.id {
				return errLost
			}
			records[i].Holder = entryFor(l.replica.id, leaseTime)
		}
		l.unlistSettled(records)
		l.list(records, a)
		return nil
	})
	if err == nil {
		l.settled = nil
		l.untilMS.Store(l.records[0].Holder.UntilMS)
	}
	return err
}

// renew keeps the lease until it ends. It calls lose if the turns may pass to another replica before its next try.
func (l *lease) renew(lose func()) {
	for polling.Sleep(l.held, renewInterval) {
		err := l.extend(context.WithoutCancel(l.held), nil)
		if errors.Is(err, errLost) {
			l.untilMS.Store(0)
		}
		if err != nil && time.Until(time.UnixMilli(l.untilMS.Load())) < renewInterval {
			lose()
		}
	}
}

// release gives back the turns. If it fails, they lapse.
func (l *lease) release(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for tries := 1; l.mayHold; tries++ {
		err := l.update(ctx, func(records []record) error {
			for i := range records {
				if records[i].Holder.ID != l.replica.id {
					return errLost
				}
				records[i].Holder = entry{}
			}
			l.unlistSettled(records)
			return nil
		})
		if err == nil || errors.Is(err, errLost) {
			return
		}
		if tries == releaseAttempts {
			slog.WarnContext(ctx, "Could not give back a table's turn; other replicas wait until it lapses", "error", err)
			return
		}
		time.Sleep(maxPoll)
	}
}

func (l *lease) unlistSettled(records []record) {
	for _, a := range l.settled {
		if i := slices.Index(l.names, a.name); i >= 0 {
			records[i].unlist(a.digest)
			l.alongside = append(l.alongside, a.afterwards...)
		}
	}
}

// update stores what edit makes of the records. If they have changed meanwhile, it reads them and calls edit again.
func (l *lease) update(ctx context.Context, edit func([]record) error) error {
	for {
		if err := l.readIfUnknown(ctx); err != nil {
			return err
		}
		records := slices.Clone(l.records)
		l.alongside = nil
		if err := edit(records); err != nil {
			return err
		}
		if err := l.write(ctx, records); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (l *lease) readIfUnknown(ctx context.Context) error {
	if l.records != nil {
		return nil
	}
	records := make([]record, len(l.names))
	for i, name := range l.names {
		stored, err := l.replica.store.Get(ctx, store.Key{Scope: scope, Name: name})
		if err == nil {
			records[i], err = decode(stored)
		}
		if err != nil {
			return err
		}
	}
	l.records = records
	return nil
}

func (l *lease) write(ctx context.Context, records []record) (err error) {
	writes := make([]store.Write, len(records))
	for i := range records {
		if writes[i], err = records[i].write(l.names[i]); err != nil {
			return err
		}
	}
	l.records = nil
	version, err := l.replica.store.Apply(ctx, store.Batch{Writes: slices.Concat(writes, l.alongside)})
	if err != nil {
		return err
	}
	for i, write := range writes {
		if records[i].version = version; write.Action == store.Delete {
			records[i] = record{}
		}
	}
	l.records = records
	return nil
}
