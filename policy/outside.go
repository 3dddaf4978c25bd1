package policy

import (
	"net/http"

	"github.com/maypok86/otter/v2"

	"icebroker/cache"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const maxOutsideServices = 1000

// outside holds what is kept about identity providers and policy agents, by their settings, so that it outlives
// changes to the rest of a directory.
type outside struct {
	clients cache.Bounded[settings.TLS, *http.Client]
	issuers cache.Bounded[issuerKey, *issuer]
}

func newOutside() *outside {
	return &outside{
		otter.Must(&otter.Options[settings.TLS, *http.Client]{MaximumSize: maxOutsideServices}),
		otter.Must(&otter.Options[issuerKey, *issuer]{
			MaximumSize: maxOutsideServices, RefreshCalculator: otter.RefreshWriting[issuerKey, *issuer](issuerRefresh),
		}),
	}
}

func (o *outside) client(config *settings.TLS) (*http.Client, error) {
	if config == nil {
		return outbound.Client(), nil
	}
	if client, ok := o.clients.GetIfPresent(*config); ok {
		return client, nil
	}
	client, err := outbound.ClientWith(config)
	if err != nil {
		return nil, err
	}
	client, _ = o.clients.SetIfAbsent(*config, client)
	return client, nil
}
