package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/store"
)

const (
	// saveInterval leaves the store the other half of the second for which a read may be in memory alone.
	saveInterval = 500 * time.Millisecond
	// changePatience is how long the answer to a change waits for a sick store to take its entry. Once the store has been
	// failing for that long, an answer waits for one attempt only. A change that failed waits for failurePatience.
	changePatience, failurePatience = store.WriteTimeout, time.Second
	// maxUnsaved bounds the compressed entries that wait for the store to come back.
	maxUnsaved = 32 << 20
	// journalLines bounds one record of the journal, and journalBatch the records in one write.
	journalLines, journalBatch = 2000, 16
)

// Archive keeps entries in the store. It is safe for concurrent use.
type Archive struct {
	store store.Store
	keep  time.Duration

	mu    sync.Mutex
	tally *tally
	// coming is the attempt that will offer the store what the tally holds now.
	coming *attempt

	hurry, stop, stopped chan struct{}
	// The rest belongs to the goroutine that saves. unconfirmed counts the first of the unsaved, which the store may have.
	unsaved     []store.Write
	unconfirmed int
	// lostUntil is when it last had to give up entries, and probed when a probe last succeeded.
	lostUntil, failingSince, probed time.Time
}

// attempt is one try to store all that is unsaved.
type attempt struct {
	// probes says that it must find out whether the store takes writes, even if nothing is unsaved.
	probes bool
	// done is closed once the rest is set. retry is nil if the attempt succeeded, or if the next is not worth waiting for.
	done  chan struct{}
	err   error
	retry *attempt
}

func newAttempt() *attempt { return &attempt{done: make(chan struct{})} }

// Open returns an Archive that keeps entries for a given time, and which the caller must Close.
func Open(ctx context.Context, s store.Store, keep time.Duration) (*Archive, error) {
	a := &Archive{
		store: s, keep: keep, tally: newTally(), coming: newAttempt(),
		hurry: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	if _, err := s.Apply(ctx, beginAt(time.Now(), store.Absent)); err != nil && !errors.Is(err, store.ErrConflict) {
		return nil, fmt.Errorf("beginning the history: %w", err)
	}
	go a.run()
	return a, nil
}

// Suspend records a gap, such as a server that runs without an Archive. The history is complete from the next Open.
func Suspend(ctx context.Context, s store.Store) error {
	return store.DeleteAll(ctx, s, []store.Key{beginningKey})
}

func beginAt(t time.Time, expect store.Version) store.Batch {
	return store.Batch{Writes: []store.Write{{Key: beginningKey, Expect: expect, Value: strconv.AppendInt(nil, t.UnixMilli(), 10)}}}
}

// beginning returns the time from which nothing is missing.
func (a *Archive) beginning(ctx context.Context) (time.Time, store.Version, error) {
	record, err := a.store.Get(ctx, beginningKey)
	if err != nil || record.Version == store.Absent {
		return time.Now().UTC(), store.Absent, err
	}
	ms, err := strconv.ParseInt(string(record.Value), 10, 64)
	return time.UnixMilli(ms).UTC(), record.Version, err
}

// admitLoss records that entries from before a given time may be missing.
func (a *Archive) admitLoss(ctx context.Context, until time.Time) error {
	for {
		beginning, version, err := a.beginning(ctx)
		if err != nil || !until.After(beginning) {
			return err
		}
		if _, err := a.store.Apply(ctx, beginAt(until, version)); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (a *Archive) add(e *Entry) {
	a.mu.Lock()
	changes, saving := a.tally.add(e), a.coming
	a.mu.Unlock()
	if !changes {
		return
	}
	patience := changePatience
	if e.Outcome != Allowed {
		patience = failurePatience
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	a.hasten()
	for saving != nil && a.await(ctx, saving) == nil {
		saving = saving.retry
	}
}

// sync stores what this replica has recorded. It also fails if that is nothing but the store takes no writes, because the
// other replicas' entries are then waiting too, and a search would pass for complete without them.
func (a *Archive) sync(ctx context.Context) error {
	a.mu.Lock()
	saving := a.coming
	saving.probes = true
	a.mu.Unlock()
	a.hasten()
	err := a.await(ctx, saving)
	if err == nil {
		err = saving.err
	}
	if err != nil {
		// The cause is flattened, because an unconfirmed write of the history says nothing about the search.
		return fault.Unavailable.Wrap(errors.New(err.Error()), "The store is not taking the history's latest records, so an answer could lack some")
	}
	return nil
}

func (a *Archive) hasten() {
	select {
	case a.hurry <- struct{}{}:
	default:
	}
}

// await returns nil once an attempt is over, whatever came of it.
func (a *Archive) await(ctx context.Context, saving *attempt) error {
	select {
	case <-saving.done:
		return nil
	case <-a.stopped:
		return errors.New("the server is stopping")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AsWrite returns the entry of a successful change, to be stored in the change's own transaction.
func AsWrite(e Entry) store.Write {
	e.Outcome = Allowed
	e.shorten()
	return journalWrite([]*Entry{single(&e)})
}

func journalWrite(entries []*Entry) store.Write {
	name := string(minuteOf(entries[0].Time)) + rand.Text()[:16]
	return store.Write{Key: store.Key{Scope: journalScope, Name: name}, Expect: store.Any, Value: encode(entries), Unshared: true}
}

// Close stores what is left.
func (a *Archive) Close() error {
	close(a.stop)
	<-a.stopped
	if err := a.save(); err != nil {
		return fmt.Errorf("the last entries of the history are only in the audit log: %w", err)
	}
	return nil
}

func (a *Archive) run() {
	defer close(a.stopped)
	ticks := time.NewTicker(saveInterval)
	defer ticks.Stop()
	for {
		select {
		case <-a.stop:
			return
		case <-a.hurry:
		case <-ticks.C:
		}
		failing := !a.failingSince.IsZero()
		if err := a.save(); err != nil && !failing {
			slog.Warn("the history waits in memory for the store", "error", err)
		}
	}
}

func (a *Archive) save() error {
	started, next := time.Now(), newAttempt()
	a.mu.Lock()
	entries, counted := a.tally.take()
	saving := a.coming
	a.coming = next
	a.mu.Unlock()
	defer close(saving.done)

	for like, e := range counted {
		e.ID, entries = like.id(), append(entries, e)
	}
	a.hold(entries)
	if saving.err = a.send(context.Background(), saving.probes); saving.err == nil {
		a.failingSince = time.Time{}
	} else if a.failingSince = cmp.Or(a.failingSince, started); time.Since(a.failingSince) < changePatience {
		saving.retry = next
	}
	return saving.err
}

func (a *Archive) send(ctx context.Context, probes bool) error {
	if a.unconfirmed > 0 {
		missing, err := a.withoutStored(ctx, a.unsaved[:a.unconfirmed])
		if err != nil {
			return err
		}
		a.unsaved, a.unconfirmed = slices.Replace(a.unsaved, 0, a.unconfirmed, missing...), len(missing)
	}
	if !a.lostUntil.IsZero() {
		if err := a.admitLoss(ctx, a.lostUntil); err != nil {
			return err
		}
		a.lostUntil = time.Time{}
	}
	// The other replicas' entries may be as old as saveInterval anyway.
	if probes && len(a.unsaved) == 0 && time.Since(a.probed) > saveInterval {
		_, err := a.store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: probeKey, Expect: store.Any}}})
		if err == nil {
			a.probed = time.Now()
		}
		return err
	}
	for len(a.unsaved) > 0 {
		a.unconfirmed = min(len(a.unsaved), journalBatch)
		if _, err := a.store.Apply(ctx, store.Batch{Writes: a.unsaved[:a.unconfirmed]}); err != nil {
			return err
		}
		a.unsaved, a.unconfirmed = slices.Delete(a.unsaved, 0, a.unconfirmed), 0
	}
	return nil
}

// hold adds entries to those that are unsaved, and gives up the oldest if there are too many.
func (a *Archive) hold(entries []*Entry) {
	byMinute := map[int64][]*Entry{}
	for _, e := range entries {
		byMinute[e.Time.Unix()/60] = append(byMinute[e.Time.Unix()/60], e)
	}
	for _, same := range byMinute {
		for part := range slices.Chunk(same, journalLines) {
			a.unsaved = append(a.unsaved, journalWrite(part))
		}
	}
	size := 0
	for i, write := range slices.Backward(a.unsaved) {
		if size += len(write.Value); size > maxUnsaved {
			slog.Error("the store has been away for too long, so some entries of the history are only in the audit log")
			a.unsaved, a.unconfirmed, a.lostUntil = slices.Delete(a.unsaved, 0, i+1), max(0, a.unconfirmed-i-1), time.Now()
			return
		}
	}
}
