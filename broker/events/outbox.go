package events

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy/locations"
)

// Outbox holds the events that are not delivered yet. It is safe for concurrent use.
type Outbox struct {
	store     store.Store
	inventory *locations.Inventory
	wakers    sync.Map // a queue's name → chan struct{}
}

// NewOutbox does not touch the store.
func NewOutbox(s store.Store, inventory *locations.Inventory) *Outbox {
	return &Outbox{store: s, inventory: inventory}
}

// head is what the outbox last heard of one name.
type head struct {
	// Stamp is that of the name's last event. The next gets a greater one, whatever its replica's clock says.
	Stamp int64 `json:"stamp"`
	// Vacant says that the last event left nothing under the name.
	Vacant bool `json:"vacant,omitzero"`
	// State is kept for a federated catalog, to tell what has happened behind the broker's back.
	State *state `json:"state,omitempty"`

	key     store.Key
	version store.Version
}

func headsScope(catalogID string) string { return catalogID + "/event-heads" }

// headKey keeps a generic table apart, because its end may be found after an Iceberg table has taken its name.
func headKey(catalogID string, kind model.Kind, id model.Ident) store.Key {
	if kind == model.KindGenericTable {
		return store.Key{Scope: headsScope(catalogID), Name: digest(id.Key(), kind)}
	}
	return store.Key{Scope: headsScope(catalogID), Name: digest(id.Key())}
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:16])
}

// draft gathers the writes of one transaction.
type draft struct {
	*Outbox
	realm     string
	directory *model.Directory
	heads     map[store.Key]*head
	queued    []store.Write
}

func (o *Outbox) draft(realm string, directory *model.Directory) *draft {
	return &draft{Outbox: o, realm: realm, directory: directory, heads: map[store.Key]*head{}}
}

// head returns a record that the draft will write back.
func (d *draft) head(ctx context.Context, key store.Key) (_ *head, err error) {
	if d.heads[key] == nil {
		d.heads[key], err = d.readHead(ctx, key)
	}
	return d.heads[key], err
}

func (o *Outbox) readHead(ctx context.Context, key store.Key) (*head, error) {
	record, err := o.store.Get(ctx, key)
	h := &head{key: key, version: record.Version}
	_ = json.Unmarshal(record.Value, h) // a damaged head is as good as none, and must not stop commits
	return h, err
}

// add queues an event after every earlier one of the given names.
func (d *draft) add(e *Event, heads ...*head) {
	stamp := time.Now().UnixMicro()
	for _, h := range heads {
		stamp = max(stamp, h.Stamp+1)
	}
	for _, h := range heads {
		h.Stamp = stamp
	}
	var body []byte
	for name, sink := range SinksOf(d.directory) {
		if !wants(d.directory, &sink, e) {
			continue
		}
		if body == nil {
			body, _ = json.Marshal(e, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // its only raw part has been parsed
		}
		key := store.Key{Scope: d.Queue(d.realm, name).scope(), Name: fmt.Sprintf("%016x%s", stamp, rand.Text()[:10])}
		d.queued = append(d.queued, store.Write{Key: key, Expect: store.Any, Value: body})
	}
}

func (d *draft) writes() []store.Write {
	writes := d.queued
	for _, h := range d.heads {
		value, _ := json.Marshal(h, jsontext.AllowInvalidUTF8(true)) // strings and numbers always encode
		writes = append(writes, store.Write{Key: h.key, Expect: h.version, Value: value})
	}
	return writes
}

// wake tells this replica's deliveries that a realm has new events. Those of other replicas look by themselves.
func (o *Outbox) wake(realm string, directory *model.Directory) {
	for name := range SinksOf(directory) {
		select {
		case o.Queue(realm, name).waker() <- struct{}{}:
		default:
		}
	}
}

// vacancyLife is far longer than replicas' clocks differ.
const vacancyLife = 24 * time.Hour

// Sweep forgets the names in a realm that have been vacant for a while.
func (o *Outbox) Sweep(ctx context.Context, realm *model.Directory, now time.Time) error {
	for _, catalog := range realm.Catalogs {
		for record, err := range store.Each(ctx, o.store, store.Range{Scope: headsScope(catalog.ID)}) {
			var h head
			if err == nil && json.Unmarshal(record.Value, &h) == nil && h.Vacant && now.Sub(time.UnixMicro(h.Stamp)) > vacancyLife {
				_, err = o.store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Delete, Key: record.Key, Expect: record.Version}}})
			}
			if err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	return nil
}
