//go:build integration

package rest_test

import (
	"testing"

	"icebroker/backends/backendtest"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestIntegrationConformanceOnReferenceServer(t *testing.T) {
	backendtest.Run(t, guarded(t, settings.Connection{URI: testenv.SharedRESTCatalog(t).URI}),
		backendtest.Overwrite, backendtest.Unregister, backendtest.UnknownFields)
}

func TestIntegrationConformanceOnSeaweedFS(t *testing.T) {
	server := testenv.SharedSeaweedFS(t)
	backendtest.Run(t, guarded(t, settings.Connection{URI: server.URI, RESTOptions: settings.RESTOptions{Prefix: server.Prefix}}),
		backendtest.NamespaceProperties, backendtest.NamespaceChecks, backendtest.AwkwardNames, backendtest.Rename,
		backendtest.Register, backendtest.Unregister, backendtest.Views, backendtest.Transactions, backendtest.RefsOnly,
		backendtest.UnknownFields, backendtest.SequenceChecks)
}

func TestIntegrationFaults(t *testing.T) {
	server := testenv.SharedRESTCatalog(t)
	proxy := testenv.StartProxy(t, server.Addr)
	proxied := settings.Connection{URI: "http://" + proxy.Addr}
	backendtest.RunFaults(t, backendtest.Replicas(t, proxied, open(t, proxied), open(t, proxied)), guarded(t, settings.Connection{URI: server.URI}), proxy)
}

func TestIntegrationConformanceOnNessie(t *testing.T) {
	backendtest.Run(t, guarded(t, settings.Connection{URI: testenv.SharedNessie(t).Origin + "/iceberg/main"}),
		backendtest.AwkwardNames, backendtest.History, backendtest.CommitLocations, backendtest.Overwrite, backendtest.Unregister,
		backendtest.RefsOnly, backendtest.UnknownFields, backendtest.SequenceChecks)
}

func TestIntegrationConformanceOnUnity(t *testing.T) {
	backendtest.Run(t, guarded(t, settings.Connection{URI: testenv.SharedUnity(t).API + "/iceberg", RemoteCatalog: "lake"}),
		backendtest.NestedNamespaces, backendtest.AwkwardNames, backendtest.RenameAcross, backendtest.Register, backendtest.Views,
		backendtest.Transactions, backendtest.UnknownFields)
}
