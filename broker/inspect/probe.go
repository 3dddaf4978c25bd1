package inspect

import (
	"context"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	// probeTimeout is how long an upstream, and then its storage, may take to answer.
	probeTimeout = 5 * time.Second
	// probeLifetime is how long a result counts as the present state.
	probeLifetime = 5 * time.Second
)

// probe is one look at a catalog. Its other fields may be read once done is closed.
type probe struct {
	done           chan struct{}
	state, trouble string
}

// Prober looks at catalogs on demand, and at each only once at a time. Its zero value is ready for use.
type Prober struct {
	// recent holds the probes that are running or still count, by the catalog's id and revision.
	recent sync.Map
}

// start returns a catalog's recent probe, or else begins one, which outlives the request.
func (p *Prober) start(ctx context.Context, b *broker.Broker, realm string, catalog *model.Catalog) *probe {
	key, fresh := [2]string{catalog.ID, catalog.Revision}, &probe{done: make(chan struct{})}
	if earlier, found := p.recent.LoadOrStore(key, fresh); found {
		return earlier.(*probe)
	}
	go func() {
		var err error
		if fresh.state, err = stateOf(context.WithoutCancel(ctx), b, realm, catalog); err != nil {
			fresh.trouble = fault.From(err).Message
		}
		close(fresh.done)
		time.AfterFunc(probeLifetime, func() { p.recent.Delete(key) })
	}()
	return fresh
}

// result waits for the probe while ctx lasts.
func (p *probe) result(ctx context.Context) (state, trouble string) {
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	select {
	case <-p.done:
		return p.state, p.trouble
	default:
		return StateChecking, ""
	}
}

func stateOf(ctx context.Context, b *broker.Broker, realm string, catalog *model.Catalog) (string, error) {
	opened, err := b.OpenCatalog(ctx, realm, catalog.Name)
	if err == nil {
		err = inTime(ctx, "upstream", func(ctx context.Context) error {
			_, err := opened.Backend.ListNamespaces(ctx, nil, backends.Page{Size: 1})
			return err
		})
	}
	if err != nil {
		return StateDown, err
	}
	for _, storage := range catalog.Storages() {
		// A REST upstream's storage may be open only to the credentials that it vends.
		if len(storage.Locations()) == 0 || catalog.Connection.VendsCredentials() && storage.UsesServerIdentity() {
			continue
		}
		if err := inTime(ctx, "storage", func(ctx context.Context) error {
			_, err := opened.Files.Empty(ctx, storage.Locations()[0])
			return err
		}); err != nil {
			return StateDegraded, err
		}
	}
	return StateHealthy, nil
}

func inTime(ctx context.Context, asked string, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := ask(ctx)
	if err != nil && ctx.Err() != nil {
		return fault.Unavailable.Wrap(err, "The %s did not answer within %s", asked, probeTimeout)
	}
	return err
}
