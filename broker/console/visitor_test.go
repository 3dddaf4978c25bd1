package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

const lake = `  file-roots: [$DIR/files]
principals:
  reader: {secret: $SECRET, roles: [analysts]}
  nobody: {secret: $SECRET}
catalogs:
  lake:
    storage: {warehouse: "file://$DIR/lake"}
`

// visitor is a browser without JavaScript.
type visitor struct {
	t      *testing.T
	base   string
	client *http.Client
	header http.Header
}

type answer struct {
	*http.Response
	t    *testing.T
	html string
}

func newVisitor(t *testing.T, b *brokertest.Broker) *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &visitor{t, b.URL, &http.Client{Jar: jar}, http.Header{}}
}

func signIn(t *testing.T, b *brokertest.Broker, principal string) *visitor {
	v := newVisitor(t, b)
	v.post("sign-in", "client-id", principal, "client-secret", brokertest.Secret).want(200, "Sign out")
	return v
}

// copyTo returns a visitor who sends this one's present cookies to a server, whatever becomes of the originals.
func (v *visitor) copyTo(base string) *visitor {
	address, err := url.Parse(v.base + "/console/")
	require.NoError(v.t, err)
	other := &visitor{v.t, base, &http.Client{}, http.Header{}}
	for _, cookie := range v.client.Jar.Cookies(address) {
		other.header.Add("Cookie", cookie.String())
	}
	return other
}

func (v *visitor) stopAtRedirects() *visitor {
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return v
}

func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

func (v *visitor) get(path string) answer { v.t.Helper(); return v.do(http.MethodGet, path, "") }

func (v *visitor) post(path string, pairs ...string) answer {
	v.t.Helper()
	return v.do(http.MethodPost, path, form(pairs...))
}

func (v *visitor) do(method, path, body string) answer {
	v.t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/console/" + path
	}
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(body))
	require.NoError(v.t, err)
	request.Header = v.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response, v.t, string(text)}
}

func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	require.Equal(a.t, status, a.StatusCode, "%s: %s", a.Request.URL, a.text())
	for _, text := range texts {
		require.Contains(a.t, a.text(), text, "%s", a.Request.URL)
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		require.False(a.t, strings.Contains(a.html, text), "%s shows %q: %s", a.Request.URL, text, a.text())
	}
	return a
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads on the page.
func (a answer) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tags.ReplaceAllString(a.html, " ")), " "))
}

// all returns what the group of a pattern matches in the HTML.
func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.html, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// errorAt returns the message beside a field.
func (a answer) errorAt(name string) string {
	return strings.Join(a.all(`name="`+regexp.QuoteMeta(name)+`"[^>]*aria-invalid(?s:.*?)<p class="error"[^>]*>([^<]*)`), "")
}

// fill gives lake a namespace with one object of each kind, all of one name.
func fill(b *brokertest.Broker, namespace, name, comment string) {
	b.Root.CreateNamespace("lake", namespace)
	within := "lake/namespaces/" + strings.ReplaceAll(url.PathEscape(namespace), "+", "%2B")
	column := map[string]any{"id": 1, "name": name, "type": "long", "required": false, "doc": comment}
	b.Root.Post(within+"/tables", map[string]any{
		"name": name, "schema": map[string]any{"type": "struct", "fields": []any{column}}, "properties": map[string]string{"comment": comment, name: comment},
	}).Want(200)
	b.Root.Post(within+"/views", brokertest.View(name+"_view")).Want(200)
	polaris := "/api/catalog/polaris/v1/" + within
	b.Root.Post(polaris+"/generic-tables", map[string]any{"name": name + "_delta", "format": "delta", "doc": comment}).Want(200)
	b.Root.Post(polaris+"/policies", map[string]any{
		"name": "expiry", "type": "system.snapshot-expiry", "description": comment, "content": `{"enable": true}`,
	}).Want(200)
}
