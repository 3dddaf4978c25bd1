package planning_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

func startFront(t *testing.T, connection, more string) *brokertest.Broker {
	return brokertest.Start(t, `
principals:
  ana: {secret: $SECRET, roles: [readers]}
catalogs:
  all: {mounts: {sales: {catalog: lake, namespace: [db]}}}
  lake:
    connection: {type: rest, `+connection+`}
    roles: {readers: {members: [readers], grants: [{privileges: [TABLE_READ_DATA]}]}}
    `+more)
}

func TestAnUpstreamsPlanIsForwardedToItsCallerAlone(t *testing.T) {
	upstream := startLake(t)
	orders := create(upstream, "orders").append(2, 5)
	front := startFront(t, fmt.Sprintf(`uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: ana, client-secret: $SECRET}`, upstream.URL), "")
	require.Contains(t, front.Root.Get("config?warehouse=lake").Strings("endpoints"), planEndpoint)

	ana := front.As("ana")
	reply := ana.Post(orders.path+"/plan", wordy)
	front.Root.Post(orders.path+"/tasks", nextTask(reply)).Want(http.StatusNotFound, "NoSuchPlanTaskException")
	require.Equal(t, files(upstream.Root.Post(orders.path+"/plan", "{}")), append(files(reply), files(ana.Post(orders.path+"/tasks", nextTask(reply)))...))

	ana.Delete(orders.path + "/plan/" + reply.Get("plan-id").Str).Want(http.StatusNoContent)
	ana.Post(orders.path+"/tasks", nextTask(reply)).Want(http.StatusNotFound, "NoSuchPlanTaskException", "cancelled")
	ana.Post(tables+"/missing/plan", "{}").Want(http.StatusNotFound, "NoSuchTableException")
}

// scripted is an upstream that gives each request the answer for its method and path.
func scripted(t *testing.T, answers map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.Method+" "+r.URL.RequestURI()]
		if !known || strings.HasPrefix(answer, `{"error"`) {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("uri: %q", server.URL)
}

func TestASubmittedPlanIsPolledAndTheUpstreamsCredentialsStayIn(t *testing.T) {
	front := startFront(t, scripted(t, map[string]string{
		"GET /v1/config":                            `{"endpoints":["` + planEndpoint + `","GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan-id}"]}`,
		"POST /v1/namespaces/db/tables/t/plan":      `{"status":"submitted","plan-id":"a b"}`,
		"POST /v1/namespaces/db/tables/blank/plan":  `{}`,
		"GET /v1/namespaces/db/tables/t/plan/a%20b": `{"status":"completed","file-scan-tasks":[],"later":9007199254740993,"storage-credentials":[{"prefix":"s3","config":{"s3.secret-access-key":"k"}}]}`,
	}), "")
	id := front.Root.Post(tables+"/t/plan", "{}").Want(http.StatusOK, "submitted").Get("plan-id").Str
	reply := front.Root.Get(tables+"/t/plan/"+id).Want(http.StatusOK, "9007199254740993")
	require.JSONEq(t, `{"status":"completed","file-scan-tasks":[],"later":9007199254740993}`, reply.Body)
	front.Root.Post(tables+"/blank/plan", "{}").Want(http.StatusServiceUnavailable)
}

func TestTheBrokerPlansForAnUpstreamOnlyIfItMayReadTheFiles(t *testing.T) {
	source := startLake(t)
	orders := create(source, "orders").append(1, 3)
	storage := fmt.Sprintf(`storage: {warehouse: "file://%s/lake"}`, source.Dir)
	for _, test := range []struct {
		config, storage string
		status          int
	}{
		{`{"defaults":{}}`, storage, http.StatusOK},
		{`{"defaults":{}}`, "", http.StatusNotAcceptable},
		{`{"overrides":{"scan-planning-mode":"server"}}`, storage, http.StatusNotAcceptable},
	} {
		// This is the source, with a configuration that offers no planning.
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/v1/config") {
				_, _ = io.WriteString(w, test.config)
			} else {
				source.Server().ServeHTTP(w, r)
			}
		}))
		t.Cleanup(upstream.Close)
		front := startFront(t, fmt.Sprintf(`uri: "%s/api/catalog", prefix: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}`, upstream.URL), test.storage)
		reply := front.Root.Post(orders.path+"/plan", "{}").Want(test.status)
		advertised := strings.Contains(front.Root.Get("config?warehouse=lake").Body, planEndpoint)
		require.Equal(t, test.status == http.StatusOK, advertised)
		if advertised {
			require.Len(t, files(reply), 3)
		}
	}
}

func TestFunctionsAreForwarded(t *testing.T) {
	const function = `{"metadata":{"function-uuid":"42fd3f91-bc10-41c1-8a52-92b57dd0a9b2","format-version":1,"definitions":[],"definition-log":[]}}`
	front := startFront(t, scripted(t, map[string]string{
		"GET /v1/config": `{"endpoints":["GET /v1/{prefix}/namespaces/{namespace}/functions","GET /v1/{prefix}/namespaces/{namespace}/functions/{function}"]}`,
		"GET /v1/namespaces/db/functions?pageToken=&pageSize=1": `{"identifiers":[["db","add"]],"next-page-token":"2"}`,
		"GET /v1/namespaces/db/functions/add":                   function,
		"GET /v1/namespaces/db/functions/gone":                  `{"error":{"message":"The requested function does not exist","type":"NoSuchFunctionException","code":404}}`,
	}), "")
	const functions = "all/namespaces/sales/functions"
	require.JSONEq(t, `{"identifiers":[["sales","add"]],"next-page-token":"2"}`, front.Root.Get(functions+"?pageToken=&pageSize=1").Want(http.StatusOK).Body)
	require.Equal(t, function, front.Root.Get(functions+"/add").Want(http.StatusOK).Body)
	front.Root.Get(functions+"/gone").Want(http.StatusNotFound, "NoSuchFunctionException")
	front.As("ana").Get("lake/namespaces/db/functions/add").Want(http.StatusForbidden)
	front.As("ana").Get("lake/namespaces/db/functions").Want(http.StatusForbidden)

	native := startLake(t)
	require.NotContains(t, native.Root.Get("config?warehouse=lake").Body, "functions")
	require.Empty(t, native.Root.Get(functions).Want(http.StatusOK).Strings("identifiers"))
}
