package suite

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
)

// access is what a client is told about a catalog.
type access struct{ name, uri, warehouse, prefix, credential, token string }

// catalog is a signed-in client's view of an Iceberg REST catalog.
type catalog struct {
	access
	// base ends with the prefix.
	base    string
	headers []string
	warmUp  int
}

func (b *bench) connect(a access) catalog {
	c := catalog{access: a, base: strings.TrimRight(a.uri, "/") + "/v1"}
	if a.credential != "" {
		c.token = gjson.GetBytes(b.do(c.tokenRequest()).Body, "access_token").String()
	}
	if c.token != "" {
		c.headers = []string{"Authorization: Bearer " + c.token}
	}
	config := b.do(c.request("GET /config?warehouse="+url.QueryEscape(a.warehouse), "")).Body
	if prefix := cmp.Or(a.prefix, gjson.GetBytes(config, "overrides.prefix").Str, gjson.GetBytes(config, "defaults.prefix").Str); prefix != "" {
		c.base += "/" + prefix
	}
	return c
}

func (c catalog) tokenRequest() measure.Request {
	id, secret, _ := strings.Cut(c.credential, ":")
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}, "scope": {"PRINCIPAL_ROLE:ALL"}}
	return measure.NewRequest(http.MethodPost, strings.TrimRight(c.uri, "/")+"/v1/oauth/tokens", form.Encode(), "Content-Type: application/x-www-form-urlencoded")
}

// request takes a method and a path beneath the base, as in "GET /namespaces".
func (c catalog) request(route, body string, headers ...string) measure.Request {
	method, path, _ := strings.Cut(route, " ")
	return measure.NewRequest(method, c.base+path, body, slices.Concat(c.headers, headers)...)
}

func (c catalog) named(name string) catalog {
	c.name = name
	return c
}

func (c catalog) with(header string) catalog {
	c.headers = append(slices.Clone(c.headers), header)
	return c
}

func (c catalog) contender(operation func(*measure.Client) error) measure.Contender {
	return measure.Contender{Name: c.name, Operation: operation, WarmUp: c.warmUp}
}

// do makes an untimed request, which must succeed.
func (b *bench) do(request measure.Request) measure.Answer {
	var client measure.Client
	defer client.Close()
	answer, err := client.Do(request)
	b.must(err)
	return answer
}

// newNamespace makes a namespace, and returns its path. In a catalog that outlives the run, it is removed afterwards.
func (b *bench) newNamespace(c catalog) string {
	name := "icebench_" + strings.ToLower(rand.Text()[:8])
	b.do(c.request("POST /namespaces", `{"namespace":["`+name+`"],"properties":{}}`))
	path := "/namespaces/" + name
	if b.Broker == "" {
		b.Cleanup(func() { c.remove(path) })
	}
	return path
}

// remove does what it can: a failure leaves a namespace whose name says where it came from.
func (c catalog) remove(namespace string) {
	var client measure.Client
	defer client.Close()
	listing, _ := client.Send(c.request("GET "+namespace+"/tables", ""))
	for _, name := range gjson.Get(string(listing.Body), "identifiers.#.name").Array() {
		_, _ = client.Send(c.request("DELETE "+namespace+"/tables/"+name.Str, ""))
	}
	_, _ = client.Send(c.request("DELETE "+namespace, ""))
}

// reader has its clients get the paths in turn. It first reads each one, and then wants the same answer every time:
// by length, and for one answer in 64 by content.
func (b *bench) reader(c catalog, paths ...string) measure.Contender {
	requests := each(paths, func(path string) measure.Request { return c.request("GET "+path, "") })
	expected := each(requests, func(request measure.Request) []byte { return b.do(request).Body })
	return c.contender(func(client *measure.Client) error {
		i, start := (client.ID+client.Turn)%len(paths), time.Now()
		answer, err := client.Do(requests[i])
		if err != nil {
			return err
		}
		client.Record("", start)
		if (len(answer.Body) != len(expected[i]) || client.Turn%64 == 0) && !sameAnswer(answer.Body, expected[i]) {
			return fmt.Errorf("the answer to GET %s changed to %.300s", paths[i], answer.Body)
		}
		return nil
	})
}

// floor is a reader of the bare server, which gets the same request as c and returns the same bytes.
func (b *bench) floor(c catalog, path string) measure.Contender {
	bare := c.named("floor")
	address, err := url.Parse(c.base)
	b.must(err)
	bare.base, bare.warmUp = b.floorURL()+address.EscapedPath(), 0
	b.do(bare.request("PUT "+path, string(b.do(c.request("GET "+path, "")).Body)))
	return b.reader(bare, path)
}

// sameAnswer allows for a server that mints a credential for each answer, or writes keys and lists in any order.
func sameAnswer(got, want []byte) bool {
	content := func(answer []byte) string {
		value := gjson.ParseBytes(answer).Value()
		if members, isObject := value.(map[string]any); isObject {
			delete(members, "config")
			delete(members, "storage-credentials")
		}
		return unordered(value)
	}
	return bytes.Equal(got, want) || gjson.ValidBytes(got) && content(got) == content(want)
}

func unordered(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			parts = append(parts, key+":"+unordered(member))
		}
	case []any:
		parts = each(value, unordered)
	default:
		return fmt.Sprint(value)
	}
	slices.Sort(parts)
	return fmt.Sprint(parts)
}
