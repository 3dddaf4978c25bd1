package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker"
	"icebroker/broker/brokertest"
)

const config = `principals: {nobody: {secret: $SECRET}}
catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}}}`

func send(b *brokertest.Broker, caller *brokertest.Client, method, path string, length int64, body io.Reader) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	request.Header, request.ContentLength = caller.Header, length
	b.Server().ServeHTTP(answer, request)
	return answer
}

type watchedReader struct{ read bool }

func (r *watchedReader) Read([]byte) (int, error) {
	r.read = true
	return 0, io.EOF
}

func TestNoRouteReadsAStrangersLargeBody(t *testing.T) {
	b := brokertest.Start(t, config)
	nobody, wildcard := b.As("nobody").With("Expect", "100-continue"), regexp.MustCompile(`\{\w+\}`)
	for _, route := range b.Server().Routes() {
		if route.Method == http.MethodPost || route.Method == http.MethodPut {
			body := new(watchedReader)
			answer := send(b, nobody, route.Method, wildcard.ReplaceAllString(route.Path, "lake"), 1<<20, body)
			assert.Equal(t, http.StatusForbidden, answer.Code, "%s: %s", route.Path, answer.Body)
			assert.False(t, body.read, route.Path)
		}
	}
}

func TestBodiesOfKnownAndUnknownLength(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.CreateNamespace("lake", "db")
	const path, change = "/api/catalog/v1/lake/namespaces/db/properties", `{"updates":{"k":"v"}}`
	for size, status := range map[int]int{
		100: http.StatusOK, 64<<10 - 1: http.StatusOK, 64 << 10: http.StatusOK, 64<<10 + 1: http.StatusOK,
		broker.MaxBodySize: http.StatusOK, broker.MaxBodySize + 1: http.StatusRequestEntityTooLarge,
	} {
		body := strings.Repeat(" ", size-len(change)) + change
		for _, length := range []int64{int64(size), -1} {
			answer := send(b, b.Root, http.MethodPost, path, length, strings.NewReader(body))
			require.Equal(t, status, answer.Code, "%d bytes, announced as %d: %s", size, length, answer.Body)
		}
	}
	cut := io.MultiReader(strings.NewReader(change), iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.Contains(t, send(b, b.Root, http.MethodPost, path, 100, cut).Body.String(), "did not arrive whole")
	b.Root.Post(path, `{"removals":[`+strings.Repeat(`"",`, broker.MaxBodyValues)+`""]}`).Want(http.StatusRequestEntityTooLarge, "500000 JSON values")
}
