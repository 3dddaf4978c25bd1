package rest_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"icebroker/backends/backendtest"
	"icebroker/broker/brokertest"
	"icebroker/internal/settings"
)

const lakeConfig = "  file-roots: [$DIR]\ncatalogs:\n  lake: {storage: {warehouse: \"file://$DIR/lake\"}}\n"

func TestConformanceOnAnotherBroker(t *testing.T) {
	auth := &settings.Auth{Type: settings.AuthOAuth2, RESTAuth: settings.RESTAuth{ClientID: "root", ClientSecret: brokertest.Secret}}
	backendtest.Run(t, guarded(t, settings.Connection{URI: brokertest.Start(t, lakeConfig).URL + "/api/catalog", RemoteCatalog: "lake", Auth: auth}))
}

func link(name string, to *brokertest.Broker, remote string) string {
	return fmt.Sprintf("  %s: {connection: {type: rest, uri: %q, remote-catalog: %s, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}}\n",
		name, to.URL+"/api/catalog", remote)
}

func TestAChainMayPassABrokerTwice(t *testing.T) {
	a, b := brokertest.Start(t, lakeConfig), brokertest.Start(t, lakeConfig)
	a.Apply(lakeConfig + link("far", b, "near"))
	b.Apply(lakeConfig + link("near", a, "lake"))
	a.Root.CreateNamespace("far", "db")
	a.Root.Get("lake/namespaces/db").Want(http.StatusOK)
}

func TestALoopIsRefused(t *testing.T) {
	a, b := brokertest.Start(t, lakeConfig), brokertest.Start(t, lakeConfig)
	a.Apply(lakeConfig + link("ring", b, "ring") + link("self", a, "self"))
	enterEverywhere := func() {
		var clients sync.WaitGroup
		for range 4 {
			for _, broker := range []*brokertest.Broker{a, b} {
				clients.Go(func() {
					broker.Root.Get("ring/namespaces/db/tables/t").Want(http.StatusLoopDetected, "leads back to it")
				})
			}
		}
		clients.Wait()
	}
	a.Root.Get("self/namespaces").Want(http.StatusLoopDetected)

	b.Apply(lakeConfig + link("ring", a, "ring"))
	enterEverywhere() // with no configuration fetched yet

	b.Apply(lakeConfig + link("ring", a, "lake"))
	a.Root.Get("ring/namespaces").Want(http.StatusOK)
	b.Apply(lakeConfig + link("ring", a, "ring"))
	enterEverywhere() // with one cached
}
