package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/conf"
	"icebroker/internal/settings"
)

func TestMistakesAppearBesideTheirFields(t *testing.T) {
	root := signIn(t, brokertest.Start(t, lake), "root")
	got := root.post("new-catalog", "do", "save-catalog", "name", "lake", "backend", "hive", "connection.uri", "metastore",
		"connection.timeout", "soon", "cloud", "s3", "storage.warehouse", "s3://b/w", "storage.secret-access-key", "typed-secret",
		"storage.allowed-locations", "s3://b/x\r\nnowhere").want(400, "Nothing was saved").lacks("typed-secret")
	for field, message := range map[string]string{
		"name": "exists", "connection.uri": "thrift://host:9083", "connection.timeout": "soon", "storage.access-key-id": "required",
		"storage.allowed-locations": "nowhere",
	} {
		assert.Contains(t, got.errorAt(field), message, field)
	}
	assert.Contains(t, got.html, `value="s3://b/w"`)
}

func TestSecretsAreWriteOnlyAndOtherSettingsSurviveAnEdit(t *testing.T) {
	var authorization atomic.Value
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization") + r.Header.Get("X-Team"))
		_, _ = w.Write([]byte(`{"defaults":{},"overrides":{},"namespaces":[]}`))
	}))
	defer upstream.Close()
	b := brokertest.Start(t, lake)
	b.Root.Post("/api/icebroker/v1/catalogs", `{"name":"partner","connection":{"type":"rest","uri":"`+upstream.URL+`",
		"auth":{"type":"bearer","token":"typed-secret"},"headers":{"X-Team":"+header"},"tls":{}}}`).Want(201)
	root, page := signIn(t, b, "root"), "browse?catalog=partner&tab=settings"
	root.get(page).want(200, "Remove the stored secret").lacks("typed-secret", "+header")
	edit := func(version, uri string, more ...string) answer {
		return root.post(page, slices.Concat(more, []string{"do", "save-catalog", "version", version, "connection.uri", uri,
			"connection.auth.type", "bearer", "connection.timeout", "7s", "connection.tls", "on"})...).lacks("typed-secret")
	}

	edit("1", upstream.URL, "do", "test-catalog").want(200, "The test passed")
	edit("1", upstream.URL).want(200, "The catalog is saved")
	authorization.Store("")
	root.get("browse?catalog=partner").want(200)
	assert.Equal(t, "Bearer typed-secret+header", authorization.Load())
	saved := b.Root.Get("/api/icebroker/v1/catalogs/partner")
	assert.Equal(t, "7s", saved.Get("connection.timeout").String())
	assert.True(t, saved.Get("connection.tls").Exists())

	overtaken := edit("1", upstream.URL, "connection.timeout", "9s").want(409, "Someone else has saved")
	assert.Equal(t, "Stored now: 7s", overtaken.errorAt("connection.timeout"))
	assert.Equal(t, []string{"2", "9s"}, overtaken.all(`name="(?:version|connection.timeout)"[^>]* value="([^"]*)`))
	assert.Empty(t, overtaken.errorAt("connection.uri"))
	assert.Contains(t, edit("2", upstream.URL+"/elsewhere").want(400).errorAt("connection.auth.token"), "give the secret again")
	assert.Contains(t, edit("2", upstream.URL, "clear", "connection.auth.token").want(400).errorAt("connection.auth.token"), "required")

	path := filepath.Join(t.TempDir(), "copied.yaml")
	require.NoError(t, os.WriteFile(path, []byte(root.get("browse?catalog=partner&tab=yaml").lacks("typed-secret").all(`(?s)<pre[^>]*>(.*)</pre>`)[0]), 0o600))
	t.Setenv("CATALOG_PARTNER_CONNECTION_AUTH_TOKEN", "from-the-environment")
	t.Setenv("CATALOG_PARTNER_CONNECTION_HEADERS_X_TEAM", "x")
	file, err := conf.Load(path)
	require.NoError(t, err)
	assert.EqualValues(t, "from-the-environment", file.Catalogs["partner"].Connection.Auth.Token)
}

func TestNativeAndMountedCatalogs(t *testing.T) {
	b := brokertest.Start(t, lake)
	fill(b, "a.b", "orders", "")
	root := signIn(t, b, "root")
	native := []string{"name", "own", "backend", "native", "cloud", "file", "storage.warehouse", "file://" + b.Dir + "/files/own", "connection.uri", "ignored"}
	root.post("new-catalog", append(native, "do", "test-catalog")...).want(200, "The test passed", "write a probe")
	b.Root.Get("/api/icebroker/v1/catalogs/own").Want(404)
	root.post("new-catalog", append(native, "do", "save-catalog")...).want(200, "The catalog is saved", "Nothing here yet")
	root.get("connect?catalog=own").want(200, "gives no access to its data")
	root.grant("catalog=own", "CATALOG_MANAGE_CONTENT", "role", "service_admin", "confirmed", "yes").want(200)
	root.get("connect?catalog=own").want(200).lacks("gives no access")
	root.post("browse?catalog=own&tab=settings", "do", "delete-catalog", "confirmed", "yes").want(200, "The catalog is deleted")

	root.post("new-catalog", "do", "save-catalog", "name", "all", "backend", "mounts",
		"mount.0.name", "sales", "mount.0.catalog", "lake", "mount.0.namespace", `"a.b"`).want(200, "sales")
	root.get("browse?catalog=all&namespace=sales").want(200, "orders_view", "orders_delta", "expiry")
	root.get("browse?catalog=all&namespace=sales&table=orders&tab=access").want(200, "This is a mount of")
	assert.Equal(t, `"a.b"`, root.get("browse?catalog=all&tab=settings").all(`name="mount.0.namespace"[^>]* value="([^"]*)`)[0])
	path := filepath.Join(t.TempDir(), "copied.yaml")
	require.NoError(t, os.WriteFile(path, []byte(root.get("browse?catalog=all&tab=yaml").all(`(?s)<pre[^>]*>(.*)</pre>`)[0]), 0o600))
	file, err := conf.Load(path)
	require.NoError(t, err)
	file.Owner = "copy"
	b.Root.Post("/api/icebroker/v1/plan", `{"take-over":true,"declared":`+string(settings.Encode(file.Realm))+`}`).Want(200)

	root.get("browse?catalog=lake&tab=storage").want(200, "Declared in the file").lacks("save-catalog")
	root.post("browse?catalog=lake&tab=storage", "do", "check-catalog").want(200, "The test passed")
}

func TestStrandingTablesTakesATick(t *testing.T) {
	b := brokertest.Start(t, "  file-roots: [$DIR]\n")
	b.Root.Post("/api/icebroker/v1/catalogs", `{"name":"c","storage":{"warehouse":"file://`+b.Dir+`/old"}}`).Want(201)
	b.Root.Do(http.MethodPut, "/api/management/v1/catalogs/c/catalog-roles/catalog_admin/grants", `{"grant":{"type":"catalog","privilege":"CATALOG_MANAGE_CONTENT"}}`).Want(201)
	b.Root.CreateNamespace("c", "db")
	b.Root.Post("c/namespaces/db/tables", brokertest.Table("orders")).Want(200)
	root, page := signIn(t, b, "root"), "browse?catalog=c&tab=storage"
	form := []string{"do", "save-catalog", "version", "1", "backend", "native", "cloud", "file", "storage.warehouse", "file://" + b.Dir + "/new"}
	root.get(page).want(200).lacks("Strand those tables")
	root.post(page, append([]string{"do", "save-anyway"}, form...)...).want(400, "c.db.orders", "Strand those tables")
	root.post(page, append(form, "strand-tables", "true")...).want(200, "The catalog is saved")
}

func TestGlueAndJDBCCatalogsAreMadeInTheForm(t *testing.T) {
	b := brokertest.Start(t, lake)
	root := signIn(t, b, "root")
	upstream := httptest.NewServer(http.NotFoundHandler())
	upstream.Close()
	for backend, connection := range map[string]map[string]string{
		"glue": {
			"uri": upstream.URL, "remote-catalog": "111122223333",
			"auth.type": "sigv4", "auth.signing-region": "eu-west-1", "auth.access-key-id": "key", "auth.secret-access-key": "********",
		},
		"jdbc": {"uri": "postgres://" + upstream.Listener.Addr().String() + "/ice", "remote-catalog": "prod", "auth.type": "plain", "auth.user": "broker"},
	} {
		form := []string{"do", "save-catalog", "name", backend, "backend", backend, "cloud", "file", "storage.warehouse", "file://" + b.Dir + "/files/" + backend}
		for key, value := range connection {
			form = append(form, "connection."+key, strings.ReplaceAll(value, "********", "typed-secret"))
		}
		root.post("new-catalog", form...).want(400, "fail their test", "Save anyway")
		b.Root.Get("/api/icebroker/v1/catalogs/" + backend).Want(404)
		form[1] = "save-anyway"
		root.post("new-catalog", form...).lacks("Nothing was saved", "typed-secret")
		saved := b.Root.Get("/api/icebroker/v1/catalogs/" + backend).Want(200)
		for key, value := range connection {
			assert.Equal(t, value, saved.Get("connection."+key).String(), key)
		}
	}
}

// asShown returns what a browser would send for the catalog form of a page, if nothing were typed.
func (a answer) asShown() url.Values {
	values := url.Values{}
	for _, control := range regexp.MustCompile(`(?s)<input [^>]*>|<select .*?</select>|<textarea .*?</textarea>`).FindAllString(a.html, -1) {
		one := answer{html: control}
		name, value := one.all(` name="([^"]*)`), one.all(`^<input[^>]* value="([^"]*)`)
		value = slices.Concat(value, one.all(`value="([^"]*)" selected`), one.all(`(?s)>\n(.*)</textarea>`))
		if strings.Contains(control, `"checkbox"`) && strings.Contains(control, " checked") {
			value = []string{"on"}
		} else if strings.Contains(control, `"checkbox"`) || strings.Contains(control, " disabled") {
			continue
		}
		if len(name) > 0 && len(value) > 0 {
			values.Set(name[0], value[0])
		}
	}
	return values
}

func TestEverySettingSurvivesAnEditAndCanBeChanged(t *testing.T) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	b, stored := brokertest.Start(t, ""), "/api/icebroker/v1/catalogs/partner"
	bucket := func(name string) string {
		return `{"warehouse":"s3://` + name + `/w","endpoint":"` + upstream.URL + `","access-key-id":"` + name + `","secret-access-key":"s","notes":{"a":"b"}}`
	}
	before := b.Root.Post("/api/icebroker/v1/catalogs", `{"name":"partner","connection":{"type":"rest","uri":"`+upstream.URL+`",
		"reader-auth":{"type":"bearer","token":"r"},"headers":{"X-A.b":"h"}},"keep-dropped":"0s","scan-planning":"server",
		"storage":`+bucket("main")+`,"more-storage":[`+bucket("one")+`,`+bucket("two")+`],"protected":[{"namespace":["a.b","c"],"table":"t"},{}],
		"namespaces":[{"namespace":["hr"],"storage":{"warehouse":"hdfs://prod/hr","hdfs":{"name-services":{"prod":["a:1","b:2"]}}}}]}`).Want(201)
	root := signIn(t, b, "root")
	save := func(tab string, changes ...string) answer {
		page := "browse?catalog=partner&tab=" + tab
		values := root.get(page).want(200).asShown()
		for pair := range slices.Chunk(append(changes, "do", "save-anyway"), 2) {
			values.Set(pair[0], pair[1])
		}
		return root.stopAtRedirects().do(http.MethodPost, page, values.Encode())
	}
	save("settings").want(303)
	save("storage").want(303)
	assert.JSONEq(t, before.Body, b.Root.Get(stored).Body)

	secrets := []string{"connection.reader-auth.token", "r2", "connection.headers.X-A.b", "h2"}
	assert.Contains(t, save("settings", "connection.uri", upstream.URL+"/moved").want(400).errorAt("connection.headers.X-A.b"), "again")
	save("settings", append(secrets, "connection.uri", upstream.URL+"/moved", "header.0.name", "X-New", "header.0.value", "v", "protected.0", "")...).want(303)
	assert.Contains(t, save("storage", "more-storage.0", "").want(400).errorAt("more-storage.1.secret-access-key"), "again")
	save("storage", "more-storage.0", "", "more-storage.1.secret-access-key", "s", "strand-tables", "true",
		"namespaces.1", "on", "namespaces.1.namespace", "sales.eu", "namespaces.1.locations", "s3://main/w/eu").want(303)
	after := b.Root.Get(stored)
	assert.Equal(t, upstream.URL+"/moved", after.Get("connection.uri").String())
	assert.Len(t, after.Get("connection.headers").Map(), 2)
	assert.Equal(t, "[{}]", after.Get("protected").Raw)
	assert.Equal(t, []string{"two"}, after.Strings("more-storage.#.access-key-id"))
	assert.JSONEq(t, `{"namespace":["sales","eu"],"locations":["s3://main/w/eu"]}`, after.Get("namespaces.1").Raw)
}
