package rest_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func TestConfigurationIsFetchedOnFirstUseAndKept(t *testing.T) {
	u := startUpstream(t, "", inTurn(refuse(404, "NoSuchWarehouseException", "no prod"), answer(200, `{"overrides":{"prefix":"p"}}`), answer(200, loadJSON)))
	backend := open(t, settings.Connection{URI: u.URL + "/v1/", RemoteCatalog: "prod & co"})
	require.Empty(t, u.lines())

	err := backend.Exists(t.Context(), table, model.Ident{Namespace: model.Namespace{"a", "b"}, Name: "t"})
	require.ErrorIs(t, err, fault.Unavailable, "a missing warehouse is not a missing table")
	require.ErrorContains(t, err, "no prod")
	for range 2 {
		_, err = backend.Load(t.Context(), table, orders, backends.LoadOptions{})
		require.NoError(t, err)
	}
	config, load := "GET /v1/config?warehouse=prod%20%26%20co", "GET /v1/p/namespaces/db/tables/orders?snapshots=all"
	require.Equal(t, []string{config, config, load, load}, u.lines())
}

func TestPaths(t *testing.T) {
	id := model.Ident{Namespace: model.Namespace{"a b", "c+d"}, Name: "e/f%;?é{table}"}
	const name = "/tables/e%2Ff%25%3B%3F%C3%A9%7Btable%7D?snapshots=all"
	for _, c := range []struct{ config, prefix, want string }{
		{`{}`, "", "/v1/namespaces/a%20b%1Fc%2Bd"},
		{`{"defaults":{"prefix":"theirs"}}`, "/ours/", "/v1/ours/namespaces/a%20b%1Fc%2Bd"},
		{`{"overrides":{"prefix":"arn%3Aaws%2Fb","uri":"http://elsewhere.invalid"}}`, "ours", "/v1/arn%3Aaws%2Fb/namespaces/a%20b%1Fc%2Bd"},
		{`{"overrides":{"prefix":"main|w h/1:2","namespace-separator":"%2E","clients":4}}`, "", "/v1/main%7Cw%20h/1:2/namespaces/a%20b%2Ec%2Bd"},
	} {
		u := startUpstream(t, c.config, answer(200, loadJSON))
		backend := open(t, settings.Connection{URI: u.URL, RESTOptions: settings.RESTOptions{Prefix: c.prefix}})
		_, err := backend.Load(t.Context(), table, id, backends.LoadOptions{})
		require.NoError(t, err)
		require.Equal(t, []string{"GET " + c.want + name}, u.lines())
	}
}

func TestAURIOverrideIsFollowedOnTheSameOrigin(t *testing.T) {
	other := startUpstream(t, "", hangUp)
	for override, want := range map[string]string{
		"http://HOST/iceberg/": "/iceberg", "https://HOST/iceberg": "", other.URL + "/iceberg": "", "http://u@HOST/iceberg": "", "http://HOST/iceberg?x": "", "/iceberg": "",
	} {
		u := startUpstream(t, "", inTurn(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"overrides":{"uri":%q}}`, strings.Replace(override, "HOST", r.Host, 1))
		}, answer(204, "")))
		require.NoError(t, open(t, settings.Connection{URI: u.URL}).Drop(t.Context(), table, orders, false))
		require.Equal(t, "DELETE "+want+"/v1/namespaces/db/tables/orders?purgeRequested=false", u.last().line, override)
	}
}

func TestNamesThatReadAsOtherPathsAreNeverSent(t *testing.T) {
	u := startUpstream(t, `{"overrides":{"namespace-separator":"."}}`, answer(200, loadJSON))
	backend := open(t, settings.Connection{URI: u.URL})
	ids := []model.Ident{{Namespace: model.Namespace{"a.b"}, Name: "t"}, {Namespace: model.Namespace{"db/tables/secret"}, Name: "t"}}
	for _, name := range []string{"../../hr/tables/pay", `..\pay`, "x/..;/pay", "pay/", "/pay", "pay/credentials"} {
		ids = append(ids, model.Ident{Namespace: orders.Namespace, Name: name})
	}
	for _, id := range ids {
		require.Equal(t, model.Missing(table, id), backend.Exists(t.Context(), table, id))
		require.ErrorIs(t, backend.Drop(t.Context(), table, id, true), fault.BadRequest, id)
		require.ErrorIs(t, backend.Rename(t.Context(), table, orders, id), fault.BadRequest, id)
	}
	require.Empty(t, u.lines())
}

func TestEndpointsFollowTheUpstream(t *testing.T) {
	served := func(config string) (backends.Backend, backends.EndpointSet) {
		backend := open(t, settings.Connection{URI: startUpstream(t, config, answer(200, `{}`)).URL})
		capabilities, err := backend.Capabilities(t.Context())
		require.NoError(t, err)
		return backend, capabilities.Endpoints
	}
	_, endpoints := served(`{}`)
	require.Len(t, slices.Collect(endpoints.All()), 14+4, "the default set, two HEAD routes, credentials and signing")
	require.False(t, endpoints.Has(backends.EndpointLoadView))
	_, endpoints = served(`{"defaults":{"view-endpoints-supported":"true"}}`)
	require.True(t, endpoints.Has(backends.EndpointViewExists))

	backend, endpoints := served(`{"endpoints":["GET /v1/{prefix}/namespaces/{namespace}","POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan"]}`)
	require.Equal(t, backends.NewEndpointSet(backends.EndpointLoadNamespace, backends.EndpointNamespaceExists, backends.EndpointPlanScan), endpoints)
	require.ErrorIs(t, backend.Drop(t.Context(), table, orders, false), fault.Unsupported)
	require.ErrorIs(t, backend.Exists(t.Context(), view, orders), fault.NoSuchView)
	require.NoError(t, backend.ReportMetrics(t.Context(), orders, []byte(`{}`)))
}

func TestLoadsAreRevalidatedAndLossless(t *testing.T) {
	tagged := func(tag, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
				w.WriteHeader(http.StatusNotModified)
			} else {
				fmt.Fprint(w, body)
			}
		}
	}
	changed := strings.Replace(loadJSON, "1.json", "2.json", 1)
	backend, u := scripted(t, inTurn(tagged(`W/"1"`, loadJSON), tagged(`W/"1"`, "unsent"), answer(200, changed), answer(200, changed), hangUp))
	load := func() *backends.Object {
		object, err := backend.Load(t.Context(), table, orders, backends.LoadOptions{})
		require.NoError(t, err)
		return object
	}
	first := load()
	require.Equal(t, tableJSON, string(first.Metadata))
	require.Same(t, first, load())
	require.Equal(t, `W/"1"`, u.last().header.Get("If-None-Match"))
	second := load()
	require.NotEqual(t, first.ETag, second.ETag)
	require.Same(t, second, load(), "the same bytes are not parsed again")

	_, err := backend.Load(t.Context(), table, orders, backends.LoadOptions{})
	require.ErrorIs(t, err, fault.Unavailable, "what is cached is never served unconfirmed")
}

func TestRepliesAreBoundedAfterDecompression(t *testing.T) {
	u := startUpstream(t, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, `{}`, strings.Repeat(" ", 2<<20))
		packed.Close()
	})
	_, err := open(t, settings.Connection{URI: u.URL}).Capabilities(t.Context())
	require.ErrorContains(t, err, "too large")
	require.Len(t, u.lines(), 1)

	backend, _ := scripted(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") })
	_, err = backend.Load(t.Context(), table, orders, backends.LoadOptions{})
	require.ErrorContains(t, err, "too large")
}

func TestTraceContextGoesUpstream(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	otel.SetTextMapPropagator(propagation.TraceContext{})
	backend, u := scripted(t, answer(200, loadJSON))
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent})
	require.NoError(t, backend.Exists(ctx, table, orders))
	require.Equal(t, parent, u.last().header.Get("Traceparent"))
}

func TestCreateSendsOnlyWhatWasVetted(t *testing.T) {
	backend, u := scripted(t, inTurn(refuse(404, "NoSuchTableException", ""), answer(200, loadJSON)))
	request := backends.CreateRequest{Body: []byte(`{"name":"other","location":"s3://b/other","future":9007199254740993}`), Location: "s3://b/t", Stage: true}
	staged, err := backend.Create(t.Context(), table, orders, request)
	require.NoError(t, err)
	require.Empty(t, staged.MetadataLocation)
	require.Equal(t, `{"future":9007199254740993,"location":"s3://b/t","name":"orders","stage-create":true}`, u.last().body)

	_, err = backend.Create(t.Context(), table, orders, request)
	require.Equal(t, model.Taken(table, table, orders), err, "although the upstream would answer 200")
}
