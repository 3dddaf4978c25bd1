package brokertest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// Client calls a broker. It checks every answer against the OpenAPI documents, if ICEBROKER_SPEC_DIR names them.
type Client struct {
	T      testing.TB
	URL    string
	Header http.Header
}

// In returns a client that reports to another test.
func (c *Client) In(t testing.TB) *Client { return &Client{t, c.URL, c.Header} }

// With returns a client that also sends a header.
func (c *Client) With(name, value string) *Client {
	other := &Client{c.T, c.URL, c.Header.Clone()}
	other.Header.Set(name, value)
	return other
}

// Get is Do for GET.
func (c *Client) Get(path string) *Reply { c.T.Helper(); return c.Do(http.MethodGet, path, nil) }

// Post is Do for POST.
func (c *Client) Post(path string, body any) *Reply {
	c.T.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Delete is Do for DELETE.
func (c *Client) Delete(path string) *Reply { c.T.Helper(); return c.Do(http.MethodDelete, path, nil) }

// Do is DoOnce, but asks again, as the answer tells it to, while a pass over a busy upstream outlasts a request's wait.
func (c *Client) Do(method, path string, body any) *Reply {
	c.T.Helper()
	for tries := 1; ; tries++ {
		reply := c.DoOnce(method, path, body)
		if reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Body, "is being taken") || tries == 8 {
			return reply
		}
	}
}

// DoOnce sends a body that is a string as it is, and any other as JSON. A path without a leading slash is relative to
// the Iceberg API's /v1/.
func (c *Client) DoOnce(method, path string, body any) *Reply {
	c.T.Helper()
	text, literal := body.(string)
	if !literal && body != nil {
		encoded, err := json.Marshal(body)
		require.NoError(c.T, err)
		text = string(encoded)
	}
	if !strings.HasPrefix(path, "/") {
		path = "/api/catalog/v1/" + path
	}
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(text))
	require.NoError(c.T, err)
	if request.Header = c.Header.Clone(); request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.T, err)
	defer func() { _ = response.Body.Close() }()
	read, err := io.ReadAll(response.Body)
	require.NoError(c.T, err)
	reply := &Reply{t: c.T, what: method + " " + path, Status: response.StatusCode, Header: response.Header, Body: string(read), Gzipped: response.Uncompressed}
	require.NoError(c.T, checkAgainstSpec(request, reply), "%s: %.2000s", reply.what, reply.Body)
	return reply
}

// Reply is a whole answer.
type Reply struct {
	Status  int
	Header  http.Header
	Body    string
	Gzipped bool

	t    testing.TB
	what string
}

// Want fails the test unless the answer has a status, and contains each text.
func (r *Reply) Want(status int, texts ...string) *Reply {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%s: %.2000s", r.what, r.Body)
	for _, text := range texts {
		require.Contains(r.t, r.Body, text, r.what)
	}
	return r
}

// Get reads the body by a gjson path.
func (r *Reply) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Strings reads a list from the body by a gjson path.
func (r *Reply) Strings(path string) []string {
	var texts []string
	for _, item := range r.Get(path).Array() {
		texts = append(texts, item.String())
	}
	return texts
}
