package policy

import (
	"net/http"

	"github.com/maypok86/otter/v2"

	"icebroker/cache"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const maxExternalServices = 1000

// externalServices caches the HTTP clients of identity providers and policy agents, and the providers' discovery
// documents. Entries are keyed by their settings, so they survive changes to the rest of a directory.
type externalServices struct {
	clients cache.Bounded[settings.TLS, *http.Client]
	issuers cache.Bounded[issuerKey, *issuer]
}

func newExternalServices() *externalServices {
	return &externalServices{
		otter.Must(&otter.Options[settings.TLS, *http.Client]{MaximumSize: maxExternalServices}),
		otter.Must(&otter.Options[issuerKey, *issuer]{
			MaximumSize: maxExternalServices, RefreshCalculator: otter.RefreshWriting[issuerKey, *issuer](issuerRefresh),
		}),
	}
}

func (e *externalServices) client(tlsSettings *settings.TLS) (*http.Client, error) {
	if tlsSettings == nil {
		return outbound.Client(), nil
	}
	if client, ok := e.clients.GetIfPresent(*tlsSettings); ok {
		return client, nil
	}
	client, err := outbound.ClientWith(tlsSettings)
	if err != nil {
		return nil, err
	}
	client, _ = e.clients.SetIfAbsent(*tlsSettings, client)
	return client, nil
}
