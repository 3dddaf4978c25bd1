// Package broker is the one path that every request takes: realm, authenticate, resolve, authorize, backend, vend, audit.
//
// A Broker begins a Session for each request, and for each background job. The operations on namespaces, tables and
// views are methods of Session. Each hands its work to Dispatch, which follows mounts, authorizes, opens the catalog as
// a Target and audits the outcome. Administration (admin), diagnosis (inspect) and the transports (api, console) are
// built on Session in subpackages.
//
// It may import its admission, changes, events, history, idempotency, jobs, moving and trash, and the layers beneath it, but none of its
// other subpackages.
package broker

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"icebroker/backends/registry"
	"icebroker/broker/admission"
	"icebroker/broker/events"
	"icebroker/broker/history"
	"icebroker/broker/idempotency"
	"icebroker/broker/jobs"
	"icebroker/broker/moving"
	"icebroker/broker/trash"
	"icebroker/cache"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// jobLease is how long a replica that falls silent keeps a background job.
const jobLease = 30 * time.Second

// Options are a Broker's parts.
type Options struct {
	// Store is the entity cache in front of the durable store.
	Store     store.Store
	Cache     *cache.Cache
	Keys      *seal.Keyring
	Authority *policy.Authority
	History   *history.Log
	Metrics   prometheus.Registerer
	// MaxRequests bounds the requests in flight.
	MaxRequests int
}

// Broker serves every realm.
type Broker struct {
	store     store.Store
	cache     *cache.Cache
	keys      *seal.Keyring
	authority *policy.Authority
	history   *history.Log
	outbox    *events.Outbox
	catalogs  *registry.Registry
	admission *admission.Requests
	reading   *admission.Budget
	parsing   *admission.Budget
	metrics   *metrics
	jobs      *jobs.Queue
	trash     *trash.Bin
	mover     *moving.Mover
	passes    *jobs.Kind
	inventory *locations.Inventory
}

// New returns a Broker, which the caller must Close.
func New(options Options) *Broker {
	b := &Broker{
		store: options.Store, cache: options.Cache, keys: options.Keys, authority: options.Authority, history: options.History,
		reading: newReadingBudget(), parsing: newParsingBudget(),
		admission: admission.NewRequests(options.MaxRequests), jobs: jobs.NewQueue(options.Store, jobLease, options.Metrics),
	}
	b.passes = &jobs.Kind{Name: "passes", Run: b.runPass}
	b.inventory = &locations.Inventory{Store: b.store, Cache: b.cache, Host: inventoryHost{b}}
	b.outbox = events.NewOutbox(b.store, b.inventory)
	b.metrics = newMetrics(options.Metrics, b)
	b.catalogs = registry.New(b.store, b.cache, b.metrics.observeUpstream)
	options.Metrics.MustRegister(b.catalogs)
	b.mover = moving.New(moving.Parts{Store: b.store, Cache: b.cache, Inventory: b.inventory, Authority: b.authority, Jobs: b.jobs, Open: b.openByID, Moved: b.recordMove})
	b.trash = trash.New(trash.Parts{
		Inventory: b.inventory, Authority: b.authority, Catalogs: b.catalogs, Jobs: b.jobs, Keys: b.keys, Open: b.openByID,
		Audit: func(ctx context.Context, realm, operation, object string, work func() error) error {
			return b.asSystem(ctx, realm, operation, object, func(*Session) error { return work() })
		},
	})
	return b
}

// StartJobs starts the background work, which needs the realms to exist.
func (b *Broker) StartJobs(ctx context.Context) error {
	if err := b.startInventory(ctx); err != nil {
		return err
	}
	b.trash.StartJobs()
	b.mover.StartJobs()
	b.jobs.Tick("close old connections", time.Minute, b.closeSuperseded)
	return b.scheduleSweeps(ctx)
}

// Close stops the background jobs, which another replica or the next start resumes, and closes every backend.
func (b *Broker) Close() {
	b.jobs.Close()
	b.catalogs.Close()
	b.history.Flush()
}

// Authority holds the realms.
func (b *Broker) Authority() *policy.Authority { return b.authority }

// Catalogs opens a catalog for the holder of a permit.
func (b *Broker) Catalogs() *registry.Registry { return b.catalogs }

// Inventory knows which tables own which files.
func (b *Broker) Inventory() *locations.Inventory { return b.inventory }

// History holds the audit records.
func (b *Broker) History() *history.Log { return b.history }

// Idempotency holds the attempts that were made under idempotency keys.
func (b *Broker) Idempotency() idempotency.Keys { return idempotency.Keys{Store: b.store} }

// Outbox holds the events that are not delivered yet.
func (b *Broker) Outbox() *events.Outbox { return b.outbox }

// Jobs is the queue of background work.
func (b *Broker) Jobs() *jobs.Queue { return b.jobs }

// OpenCatalog opens a catalog for the broker's own work, on no caller's behalf.
func (b *Broker) OpenCatalog(ctx context.Context, realm, name string) (*registry.Catalog, error) {
	system, err := b.authority.System(ctx, realm)
	if err != nil {
		return nil, err
	}
	permit, err := system.Authorize(ctx, policy.GetConfig, model.CatalogNamed(name))
	if err != nil {
		return nil, err
	}
	return b.catalogs.Open(permit)
}

func (b *Broker) closeSuperseded(ctx context.Context) (err error) {
	b.catalogs.Sweep(func(realm string, catalog *model.Catalog) bool {
		directory, failure := b.authority.Directory(ctx, realm)
		if failure != nil {
			err = failure
			return true
		}
		current := directory.Catalogs[catalog.Name]
		return current != nil && current.Revision == catalog.Revision
	})
	return err
}
