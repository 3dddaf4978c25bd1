//go:build integration

package hive

import (
	"fmt"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func uriOf(server *testenv.Metastore4, listener string) string {
	return "thrift://" + testenv.Loopback(server.Ports[listener])
}

func kerberized(server *testenv.Metastore4, level, principal, keytab string) settings.Connection {
	auth := &settings.Auth{Type: settings.AuthKerberos}
	auth.Kerberos = settings.Kerberos{
		Principal: principal, Keytab: keytab, Krb5Conf: server.KDC.Krb5Conf, ServicePrincipal: "hive/_HOST@" + testenv.Realm, Protection: level,
	}
	return settings.Connection{URI: "thrift://localhost:" + server.Ports[level], Auth: auth}
}

func plainAuth(server *testenv.Metastore4, password string) settings.Connection {
	auth := &settings.Auth{Type: settings.AuthPlain, HiveAuth: settings.HiveAuth{User: server.User, Password: settings.Secret(password)}}
	return settings.Connection{URI: uriOf(server, "plain"), Auth: auth}
}

// reach returns the error of one read on a new connection.
func reach(t *testing.T, connection settings.Connection) error {
	_, err := connect(t, connection, "file://"+t.TempDir()).ListNamespaces(t.Context(), nil, backends.Page{})
	return err
}

func TestIntegrationTransports(t *testing.T) {
	server := testenv.SharedMetastore4(t)
	keytab := server.KDC.Keytab(t, "transports")
	viaSite := kerberized(server, "privacy", "transports", keytab)
	viaSite.HiveSite = testenv.WriteFile(t, t.TempDir(), "hive-site.xml", fmt.Sprintf(`<configuration>
		<property><name>hive.metastore.uris</name><value>%s</value></property>
		<property><name>hive.metastore.sasl.enabled</name><value>true</value></property>
		<property><name>hive.metastore.kerberos.principal</name><value>%s</value></property></configuration>`, viaSite.URI, viaSite.Auth.ServicePrincipal))
	viaSite.URI, viaSite.Auth.ServicePrincipal = "", ""

	wide, updates := map[string]string{}, []string{} // many TLS records and buffers long
	for _, key := range numbered("wide%d", 10) {
		wide[key] = strings.Repeat(key, 600)
		updates = append(updates, setProperty(key, wide[key]))
	}
	for name, test := range map[string]struct {
		connection settings.Connection
		owner      string
	}{
		"act-as":         {settings.Connection{URI: server.URI, HiveOptions: settings.HiveOptions{ActAs: "etl"}}, "etl"},
		"framed":         {settings.Connection{URI: uriOf(server, "framed"), HiveOptions: settings.HiveOptions{Transport: "framed"}}, "icebroker"},
		"http":           {settings.Connection{URI: "http://" + testenv.Loopback(server.Ports["http"])}, "icebroker"},
		"tls":            {settings.Connection{URI: uriOf(server, "tls"), TLS: &settings.TLS{CA: server.CA}}, "icebroker"},
		"plain":          {plainAuth(server, server.Password), server.User},
		"authentication": {kerberized(server, "authentication", "transports@"+testenv.Realm, keytab), "transports"},
		"integrity":      {kerberized(server, "integrity", "transports", keytab), "transports"},
		"hive-site":      {viaSite, "transports"},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, test.connection)
			id := b.create("t")
			b.NoError(b.update(id, strings.Join(updates, ",")))
			b.Subset(b.stored(id).Parameters, wide)
			b.Equal(test.owner, b.stored(id).Owner)
		})
	}
}

func TestIntegrationKerberizedConformance(t *testing.T) {
	server := testenv.SharedMetastore4(t)
	connection := kerberized(server, "privacy", "conformance", server.KDC.Keytab(t, "conformance"))
	backendtest.Run(t, open(t, connection).Backend, lacks...)
}

func TestIntegrationRefusedConnections(t *testing.T) {
	server := testenv.SharedMetastore4(t)
	keytab := server.KDC.Keytab(t, "refused")
	tooWeak := kerberized(server, "integrity", "refused", keytab)
	tooWeak.Auth.Protection = "privacy"
	wrongService := kerberized(server, "privacy", "refused", keytab)
	wrongService.Auth.ServicePrincipal = "refused"
	for cause, connection := range map[string]settings.Connection{
		"offers at most integrity":   tooWeak,
		"GSS initiate failed":        wrongService,
		"signing in as stranger":     kerberized(server, "privacy", "stranger", keytab),
		"not a keytab":               kerberized(server, "privacy", "refused", server.KDC.Krb5Conf),
		"Error validating the login": plainAuth(server, "wrong"),
		"certificate":                {URI: uriOf(server, "tls"), TLS: &settings.TLS{}},
		"has no catalog":             {URI: server.URI, RemoteCatalog: "absent"},
		"Hive 3 or later":            {URI: testenv.SharedMetastore(t).URI, RemoteCatalog: "hive"},
	} {
		err := reach(t, connection)
		require.ErrorIs(t, err, fault.Unavailable, cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestIntegrationKerberosOutlivesItsTickets(t *testing.T) {
	server := testenv.SharedMetastore4(t)
	proxy := testenv.StartProxy(t, testenv.Loopback(server.Ports["integrity"]))
	connection := kerberized(server, "integrity", "brief", server.KDC.Keytab(t, "brief", "-maxlife", `"3 seconds"`))
	connection.URI, connection.Auth.ServicePrincipal = "thrift://"+proxy.Addr, "hive/localhost"
	b := open(t, connection)
	id := b.create("t")

	server.KDC.Keytab(t, "brief") // and its keys
	time.Sleep(4 * time.Second)
	before := len(server.KDC.Log())
	proxy.CutAll()
	b.NoError(b.update(id, setProperty("k", "v")))
	b.Regexp(`TGS_REQ.*ISSUE.*brief@\S+ for hive/localhost`, server.KDC.Log()[before:])
}

func TestIntegrationNamedCatalogs(t *testing.T) {
	for _, server := range []*testenv.Metastore{testenv.SharedMetastore3(t), &testenv.SharedMetastore4(t).Metastore} {
		usual, ctx := open(t, settings.Connection{URI: server.URI}), t.Context()
		name := usual.namespace[0]
		usual.NoError(usual.driver.stub().CreateCatalog(ctx, &hms.CreateCatalogRequest{Catalog: &hms.Catalog{Name: name, LocationUri: usual.warehouse + "/named"}}))
		named := usual.another(settings.Connection{URI: server.URI, RemoteCatalog: name})
		backendtest.Run(t, named.Backend, lacks...)

		id := usual.create("t")
		_, err := named.CreateNamespace(ctx, usual.namespace, nil)
		usual.NoError(err)
		usual.ErrorIs(named.Exists(ctx, model.KindTable, id), fault.NoSuchTable)
		usual.NoError(named.Drop(ctx, model.KindTable, named.create("t"), false))
		usual.NoError(usual.Exists(ctx, model.KindTable, id))
	}
}

func TestIntegrationFailover(t *testing.T) {
	server := testenv.SharedMetastore(t)
	first, second := testenv.StartProxy(t, server.Addr), testenv.StartProxy(t, server.Addr)
	down := func([]byte) testenv.Fault { return testenv.CutBefore }
	b := open(t, settings.Connection{URI: fmt.Sprintf("thrift://%s, thrift://%s,thrift://%s", testenv.Loopback(testenv.FreePort(t)), first.Addr, second.Addr)})
	id := b.create("t")

	first.Inject(down)
	b.NoError(b.update(id, setProperty("k", "second")))
	second.Inject(down)
	b.ErrorIs(b.Exists(t.Context(), model.KindTable, id), fault.Unavailable)
	_, err := b.List(t.Context(), model.KindTable, b.namespace, backends.Page{})
	b.ErrorIs(err, fault.Unavailable)
	first.Inject(nil)
	b.Equal("second", b.property(id, "k"))

	first.CutAll() // a mutation is now the first to meet a stale socket
	creates := onMethod(first, "create_database", testenv.Pass)
	_, err = b.CreateNamespace(t.Context(), model.Namespace{b.namespace[0] + "x"}, nil)
	b.NoError(err)
	b.Equal(int64(1), creates.Load())
}
