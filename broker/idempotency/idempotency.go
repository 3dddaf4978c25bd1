// Package idempotency lets a client resend a request under an Idempotency-Key, to any replica, without its being applied twice.
//
// Keys keeps a record of each attempt in the store.
//
// It may import internal.
package idempotency

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/store"
)

// Lifetime is how long a client may resend a request under one key.
const Lifetime = 30 * time.Minute

const (
	scope = "/idempotency"
	// A running attempt renews its record at intervals. A resend waits for it, unless it has been silent for too long.
	attemptRenewal = 3 * time.Second
	attemptSilence = 15 * time.Second
	// maxKeptResult bounds what one request leaves in the store.
	maxKeptResult = 256 << 10
)

// attempt is what is known about a keyed request. With neither a result nor a refusal, it may have been applied.
type attempt struct {
	Fingerprint string `json:"fingerprint"`
	StartedMS   int64  `json:"started-ms"`
	RenewedMS   int64  `json:"renewed-ms,omitzero"`
	// Running is cleared by an attempt that ended without knowing its outcome.
	Running bool         `json:"running,omitzero"`
	Done    bool         `json:"done,omitzero"`
	Result  []byte       `json:"result,omitempty"`
	Refusal *fault.Error `json:"refusal,omitempty"`
}

// Keys holds the attempts of every caller.
type Keys struct{ Store store.Store }

// Once runs a mutation at most once for a caller's key, on any replica. For a resend it returns what the first attempt
// did, and replayed. The fingerprint identifies the request; the result must hold no secret.
func (k Keys) Once(ctx context.Context, caller, key, fingerprint string, mutate func() ([]byte, error)) (result []byte, replayed bool, err error) {
	record := store.Record{Key: store.Key{Scope: scope, Name: caller + "/" + key}}
	var running attempt
	var earlier *attempt
	for {
		running = attempt{Fingerprint: fingerprint, StartedMS: time.Now().UnixMilli(), Running: true}
		if err = k.saveAttempt(ctx, &record, &running); !errors.Is(err, store.ErrConflict) {
			break
		}
		if earlier, err = k.awaitAttempt(ctx, &record); err != nil {
			return nil, false, err
		}
		switch {
		case earlier == nil:
		case earlier.Fingerprint != fingerprint:
			return nil, false, fault.Unprocessable.New("Idempotency-Key %s was used for a different request", key)
		case earlier.Refusal != nil:
			return nil, true, earlier.Refusal
		case earlier.Done:
			return earlier.Result, true, nil
		}
	}
	if err != nil {
		return nil, false, fault.Unavailable.Wrap(err, "The store failed; this attempt changed nothing")
	}
	result, err = k.whileRenewing(context.WithoutCancel(ctx), &record, running, mutate)
	if earlier != nil && fault.NotApplied(err) {
		err = fault.StateUnknown.Wrap(err, "An earlier attempt under this Idempotency-Key may have been applied; this one failed: %s", fault.From(err).Message)
	}
	if failure := k.updateAttempt(context.WithoutCancel(ctx), &record, running.StartedMS, running.ended(result, err)); failure != nil {
		slog.WarnContext(ctx, "an idempotency key's outcome is not recorded", "key", record.Name, "error", failure)
	}
	return result, false, err
}

// whileRenewing runs mutate, and shows the other replicas meanwhile that the attempt is alive.
func (k Keys) whileRenewing(ctx context.Context, record *store.Record, running attempt, mutate func() ([]byte, error)) ([]byte, error) {
	var renewer sync.WaitGroup
	defer renewer.Wait()
	done := make(chan struct{})
	defer close(done)
	renewer.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(attemptRenewal):
				running.RenewedMS = time.Now().UnixMilli()
				_ = k.updateAttempt(ctx, record, running.StartedMS, &running) // the next renewal may fare better
			}
		}
	})
	return mutate()
}

// updateAttempt saves the state of the attempt that started at a given time, unless another has taken its place. The
// record's version is out of date after a renewal that the store applied but did not confirm.
func (k Keys) updateAttempt(ctx context.Context, record *store.Record, startedMS int64, a *attempt) error {
	err := k.saveAttempt(ctx, record, a)
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	current := store.Record{Key: record.Key}
	if stored, failure := k.readAttempt(ctx, &current); stored == nil || stored.StartedMS != startedMS {
		return errors.Join(err, failure)
	}
	*record = current
	return k.saveAttempt(ctx, record, a)
}

// ended returns nil for an attempt that is best forgotten, because it changed nothing and the next may fare better.
func (a attempt) ended(result []byte, err error) *attempt {
	a.Running = false
	switch {
	case err == nil && len(result) > maxKeptResult:
		a.Refusal = fault.From(fault.Internal.New("An earlier attempt applied this request, but its answer was too large to keep"))
	case err == nil:
		a.Done, a.Result = true, result
	case fault.Is(err, fault.Forbidden) || fault.OutcomeOf(err) == fault.Transient:
		return nil
	case fault.IsRefusal(err):
		a.Refusal = &fault.Error{Kind: fault.From(err).Kind, Message: fault.Shorten(fault.From(err).Message, fault.MaxMessageSize)}
	}
	return &a
}

func (k Keys) saveAttempt(ctx context.Context, record *store.Record, a *attempt) (err error) {
	write := store.Write{Action: store.Delete, Key: record.Key, Expect: record.Version}
	if a != nil {
		write.Action = store.Put
		if write.Value, err = json.Marshal(a, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
	}
	version, err := k.Store.Apply(ctx, store.Batch{Writes: []store.Write{write}})
	if err == nil {
		record.Version = version
	}
	return err
}

// readAttempt returns the key's attempt, or nil, and sets the record's version.
func (k Keys) readAttempt(ctx context.Context, record *store.Record) (*attempt, error) {
	current, err := k.Store.Get(ctx, record.Key)
	if record.Version = current.Version; err != nil || current.Version == store.Absent {
		return nil, err
	}
	var a attempt
	if err := json.Unmarshal(current.Value, &a); err != nil {
		return nil, err
	}
	return &a, nil
}

// awaitAttempt is readAttempt that waits for one that is running.
func (k Keys) awaitAttempt(ctx context.Context, record *store.Record) (*attempt, error) {
	for {
		a, err := k.readAttempt(ctx, record)
		if a == nil || !a.Running || time.Since(time.UnixMilli(max(a.StartedMS, a.RenewedMS))) > attemptSilence {
			return a, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Expire keeps keys a little longer than promised, for clocks that differ.
func (k Keys) Expire(ctx context.Context, now time.Time) error {
	return store.DeleteWhere(ctx, k.Store, store.Range{Scope: scope}, func(record store.Record) bool {
		var a attempt
		return json.Unmarshal(record.Value, &a) != nil || now.Sub(time.UnixMilli(a.StartedMS)) > Lifetime+5*time.Minute
	})
}
