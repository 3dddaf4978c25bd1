package console_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/broker/console"
)

const markup = `<img src=x onerror=alert(1)>"'&amp;</title><script>alert(2)</script> a+b/../c?d#e%2F ü`

func TestEveryLinkedPageShowsNamesAsText(t *testing.T) {
	b := brokertest.Start(t, lake)
	fill(b, markup, markup, markup)
	root := signIn(t, b, "root")
	root.grant("catalog=lake", "CATALOG_MANAGE_CONTENT", "role", "service_admin", "confirmed", "yes").want(200)
	root.post("principals", "do", "create-principal", "principal", markup, "role", markup).want(200, "The secret of "+markup)
	table := form("catalog", "lake", "namespace", markup, "table", markup)
	root.post("browse?tab=access&"+table, "do", "grant", "on", table, "privilege", "TABLE_READ_DATA", "role", markup, "confirmed", "yes").
		want(200, "Access is granted", markup+" → "+markup+"_grants → TABLE_READ_DATA")
	root.get("browse?"+table).want(200, markup+" long "+markup)

	inline := regexp.MustCompile(`<script>|<style|<img src=x|<\w+[^<>]* style=`)
	queue, seen := []string{"/console/", "/console/search?q=img"}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		page := root.get(queue[0]).want(200)
		require.Empty(t, inline.FindString(page.html), queue[0])
		require.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';")
		require.Len(t, page.all(`name="(once)"`), len(page.all(`(method)="post"`))-len(page.all(`post" action="/console/(sign-\w+)"`)), "every action is safe to send twice: %s", queue[0])
		for _, address := range page.all(`(?:href|src)="([^"#][^"]*)`) {
			require.True(t, strings.HasPrefix(address, "/console/"), address)
			if !seen[address] && !strings.Contains(address, "from=") {
				seen[address], queue = true, append(queue, address)
			}
		}
	}
	var visited string
	for address := range seen {
		visited += address + "\n"
	}
	for _, tab := range console.Tabs() {
		assert.Contains(t, visited, "tab="+tab)
	}
	assert.Contains(t, visited, "generic=")
}

func TestEveryRouteNeedsASessionAndShowsNothingWithoutGrants(t *testing.T) {
	b := brokertest.Start(t, lake)
	fill(b, "hidden_ns", "hidden_table", "hidden_comment")
	root := signIn(t, b, "root")
	root.post("principals", "do", "create-principal", "principal", "victim", "role", "team").want(200)
	root.post("browse?catalog=lake", "do", "create-catalog-role", "catalog-role", "spare").want(200)
	before := b.Root.Get("/api/icebroker/v1/changes").Body
	stranger, forger, nobody := newVisitor(t, b).stopAtRedirects(), newVisitor(t, b).stopAtRedirects(), signIn(t, b, "nobody")
	forger.header.Set("Cookie", "icebroker-session=eyJSZWFsbSI6IiJ9")
	target := "?" + form("catalog", "lake", "principal", "victim", "role", "team", "catalog-role", "spare", "q", "hidden")

	for _, page := range console.Pages() {
		for _, v := range []*visitor{stranger, forger} {
			for _, got := range []answer{v.get(page + target), v.post(page+target, "do", "delete-principal", "confirmed", "yes")} {
				assert.Contains(t, got.want(http.StatusSeeOther).Header.Get("Location"), "/console/sign-in?")
			}
		}
		got := nobody.get(page+target).lacks("hidden_", "file://", "analysts", "catalog_admin", "service_admin", "New catalog</a>")
		assert.Contains(t, []int{200, 403}, got.StatusCode, page)
	}
	nobody.get("").want(200, "No catalog is shared with you").lacks("lake")
	for _, tab := range console.Tabs() {
		for _, object := range []string{"", "&namespace=n", "&namespace=n&table=t", "&namespace=n&view=v", "&namespace=n&generic=g", "&namespace=n&policy=p"} {
			nobody.get("browse?catalog=lake&tab=" + tab + object).want(403)
		}
	}
	for _, action := range console.Actions() {
		nobody.post(target, "do", action, "confirmed", "yes", "on", "catalog=lake", "privilege", "TABLE_READ_DATA", "role", "team", "catalog-role", "",
			"from", "lake", "to", "other", "as", "t").want(403)
	}
	assert.Equal(t, before, b.Root.Get("/api/icebroker/v1/changes").Body)
}

func TestFormsFromOtherSitesAreRefused(t *testing.T) {
	b := brokertest.Start(t, lake)
	root := signIn(t, b, "root")
	for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://other.example"}}} {
		root.header = header
		root.post("roles", "do", "create-role", "role", "forged").want(403)
		root.post("sign-in", "client-id", "root", "client-secret", brokertest.Secret).want(403)
	}
	root.header = http.Header{}
	root.get("roles?do=create-role&role=forged").want(200)
	b.Root.Get("/api/management/v1/principal-roles/forged").Want(404)
	root.post("roles", "do", "create-role", "role", strings.Repeat("x", 2<<20)).want(400, "larger than 1024 KiB")
}
