package events

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/store"
)

// Queue holds one sink's events, in the order in which to send them.
type Queue struct {
	outbox *Outbox
	name   string
}

// Queue returns the queue of a realm's sink.
func (o *Outbox) Queue(realm, sink string) Queue { return Queue{o, realm + "/" + sink} }

func (q Queue) scope() string { return "/events/queues/" + q.name }

func (q Queue) statusKey() store.Key { return store.Key{Scope: "/events/statuses", Name: q.name} }

func (q Queue) waker() chan struct{} {
	waker, found := q.outbox.wakers.Load(q.name)
	if !found {
		waker, _ = q.outbox.wakers.LoadOrStore(q.name, make(chan struct{}, 1))
	}
	return waker.(chan struct{})
}

// Woken is ready when this replica may have added events.
func (q Queue) Woken() <-chan struct{} { return q.waker() }

// Queued is an event as it is sent, with what a sender needs to know of it.
type Queued struct {
	ID           string `json:"id"`
	PartitionKey string `json:"partitionkey"`
	Body         []byte `json:"-"`
	key          store.Key
}

// Oldest returns the next events to send.
func (q Queue) Oldest(ctx context.Context, limit int) ([]Queued, error) {
	records, err := q.outbox.store.List(ctx, store.Range{Scope: q.scope(), Limit: limit})
	queued := make([]Queued, len(records))
	for i, record := range records {
		_ = json.Unmarshal(record.Value, &queued[i], jsontext.AllowDuplicateNames(true)) // the sink decides what to do with a damaged one
		queued[i].Body, queued[i].key = record.Value, record.Key
	}
	return queued, err
}

// Remove takes out events that have been delivered.
func (q Queue) Remove(ctx context.Context, delivered []Queued) error {
	keys := make([]store.Key, len(delivered))
	for i, e := range delivered {
		keys[i] = e.key
	}
	return store.DeleteAll(ctx, q.outbox.store, keys)
}

// Status is how a sink's deliveries are going.
type Status struct {
	Backlog int `json:"backlog"`
	// Oldest is the time of the event that has waited longest.
	Oldest time.Time `json:"oldest,omitzero"`
	// Failure is why the latest delivery failed, if it did.
	Failure string `json:"failure,omitempty"`
	// Lost counts the events that were ever given up, and LostAt is when the last of them was.
	Lost   int64     `json:"lost,omitzero"`
	LostAt time.Time `json:"lost-at,omitzero"`
}

// Status returns what the replica that delivers has last reported.
func (q Queue) Status(ctx context.Context) (status Status, _ error) {
	record, err := q.outbox.store.Get(ctx, q.statusKey())
	_ = json.Unmarshal(record.Value, &status) // the next report replaces a damaged one
	return status, err
}

// Report gives up the oldest events beyond a limit, and stores the status. It returns how many it gave up.
func (q Queue) Report(ctx context.Context, limit int, failure string) (lost int, _ error) {
	before, err := q.Status(ctx)
	if err != nil {
		return 0, err
	}
	waiting, err := q.outbox.store.List(ctx, store.Range{Scope: q.scope(), NamesOnly: true})
	if err != nil {
		return 0, err
	}
	lost = max(0, len(waiting)-limit)
	status := Status{Backlog: len(waiting) - lost, Failure: failure, Lost: before.Lost + int64(lost), LostAt: before.LostAt}
	if lost > 0 {
		status.LostAt = time.Now().UTC()
	}
	if status.Backlog > 0 {
		stamp, _ := strconv.ParseInt(waiting[lost].Name[:16], 16, 64)
		status.Oldest = time.UnixMicro(stamp).UTC()
	}
	// The status comes first, so that no loss goes unreported.
	if status != before {
		value, _ := json.Marshal(status, jsontext.AllowInvalidUTF8(true)) // strings, numbers and times always encode
		if _, err := q.outbox.store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: q.statusKey(), Expect: store.Any, Value: value}}}); err != nil {
			return 0, err
		}
	}
	keys := make([]store.Key, lost)
	for i := range keys {
		keys[i] = waiting[i].Key
	}
	return lost, store.DeleteAll(ctx, q.outbox.store, keys)
}

// Erase removes the queue of a sink that is gone.
func (q Queue) Erase(ctx context.Context) error {
	if _, err := q.Report(ctx, 0, ""); err != nil {
		return err
	}
	return store.DeleteAll(ctx, q.outbox.store, []store.Key{q.statusKey()})
}
