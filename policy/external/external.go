// Package external talks to the services outside the broker that a realm trusts: identity providers and policy agents.
//
// Services verifies a provider's token as an Identity, runs a browser's sign-in, and asks OPA. What the answers allow is
// for package policy to decide.
//
// It may import cache and internal.
package external

import (
	"net/http"

	"github.com/maypok86/otter/v2"

	"icebroker/cache"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const maxServices = 1000

// Services caches the HTTP clients of identity providers and policy agents, and the providers' discovery
// documents. Entries are keyed by their settings, so they survive changes to the rest of a directory.
type Services struct {
	clients cache.Bounded[settings.TLS, *http.Client]
	issuers cache.Bounded[issuerKey, *issuer]
}

// NewServices returns Services that know no provider yet.
func NewServices() *Services {
	return &Services{
		otter.Must(&otter.Options[settings.TLS, *http.Client]{MaximumSize: maxServices}),
		otter.Must(&otter.Options[issuerKey, *issuer]{
			MaximumSize: maxServices, RefreshCalculator: otter.RefreshWriting[issuerKey, *issuer](IssuerRefresh),
		}),
	}
}

func (e *Services) client(tlsSettings *settings.TLS) (*http.Client, error) {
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
