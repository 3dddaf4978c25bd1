package history

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"icebroker/internal/store"
)

const (
	// saveInterval leaves the store the other half of the second for which a read may be in memory alone.
	saveInterval = 500 * time.Millisecond
	// changePatience is how long the answer to a change waits for a sick store to take its entry.
	changePatience = time.Second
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
	// saved is closed once the store has been offered what the tally holds now.
	saved chan struct{}

	hurry, stop, stopped chan struct{}
	// These belong to the goroutine that saves. lostUntil is when it last had to give up entries.
	unsaved   []store.Write
	lostUntil time.Time
}

// Open returns an Archive that keeps entries for a given time, and which the caller must Close.
func Open(ctx context.Context, s store.Store, keep time.Duration) (*Archive, error) {
	a := &Archive{
		store: s, keep: keep, tally: newTally(), saved: make(chan struct{}),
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
	changes, saved := a.tally.add(e), a.saved
	a.mu.Unlock()
	if changes {
		a.await(saved)
	}
}

// Sync waits a moment for the store to have what this replica has recorded.
func (a *Archive) Sync() {
	a.mu.Lock()
	saved := a.saved
	a.mu.Unlock()
	a.await(saved)
}

func (a *Archive) await(saved <-chan struct{}) {
	select {
	case a.hurry <- struct{}{}:
	default:
	}
	select {
	case <-saved:
	case <-a.stopped:
	case <-time.After(changePatience):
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
	for failing := false; ; {
		select {
		case <-a.stop:
			return
		case <-a.hurry:
		case <-ticks.C:
		}
		err := a.save()
		if err != nil && !failing {
			slog.Warn("the history waits in memory for the store", "error", err)
		}
		failing = err != nil
	}
}

// save sends a record again under the same name if the store did not confirm it, so it is not counted twice.
func (a *Archive) save() error {
	a.mu.Lock()
	entries, counted := a.tally.take()
	saved := a.saved
	a.saved = make(chan struct{})
	a.mu.Unlock()
	defer close(saved)

	for like, e := range counted {
		e.ID, entries = like.id(), append(entries, e)
	}
	a.hold(entries)
	ctx := context.Background()
	if !a.lostUntil.IsZero() {
		if err := a.admitLoss(ctx, a.lostUntil); err != nil {
			return err
		}
		a.lostUntil = time.Time{}
	}
	for len(a.unsaved) > 0 {
		count := min(len(a.unsaved), journalBatch)
		if _, err := a.store.Apply(ctx, store.Batch{Writes: a.unsaved[:count]}); err != nil {
			return err
		}
		a.unsaved = slices.Delete(a.unsaved, 0, count)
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
			a.unsaved, a.lostUntil = slices.Delete(a.unsaved, 0, i+1), time.Now()
			return
		}
	}
}
