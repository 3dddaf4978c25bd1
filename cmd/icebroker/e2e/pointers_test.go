//go:build integration

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

// A pointerCatalog is an upstream in which an engine has made the table sales.orders, on local disk.
type pointerCatalog struct {
	// flags lead `icebroker init` to it, and connection a broker.
	flags      []string
	connection string
	// mistype turns either into that of another catalog, and hint is what the user must then be told.
	mistype *strings.Replacer
	hint    string
}

func jdbcCatalog(t *testing.T, database testenv.JDBCDatabase) pointerCatalog {
	_, err := database.Java("V1", "file://"+t.TempDir()).Call(t, "create", "sales.orders")
	require.NoError(t, err)
	return pointerCatalog{
		flags:      []string{"--jdbc", database.URI(), "--remote-catalog", "test", "--upstream-user", database.User},
		connection: fmt.Sprintf("{type: jdbc, uri: %q, remote-catalog: test, auth: {type: plain, user: %s}}", database.URI(), database.User),
		mistype:    strings.NewReplacer("test", "tset"),
		hint:       `no catalog named "tset"; it has ["test"]`,
	}
}

func glueCatalog(t *testing.T) pointerCatalog {
	glue := testenv.StartGlue(t)
	java := glue.Java("file://" + t.TempDir())
	for _, call := range [][2]string{{"create-namespace", "sales"}, {"create", "sales.orders"}} {
		_, err := java.Call(t, call[0], call[1])
		require.NoError(t, err)
	}
	return pointerCatalog{
		flags:      []string{"--glue", testenv.GlueRegion, "--glue-endpoint", glue.Endpoint},
		connection: fmt.Sprintf("{type: glue, uri: %q, auth: {type: sigv4, signing-region: %s}}", glue.Endpoint, testenv.GlueRegion),
		mistype:    strings.NewReplacer(testenv.GlueRegion, "eu-west-2"),
		hint:       "no table in the region eu-west-2",
	}
}

var pointerCatalogs = map[string]func(*testing.T) pointerCatalog{
	"glue":     glueCatalog,
	"postgres": func(t *testing.T) pointerCatalog { return jdbcCatalog(t, testenv.NewPostgresDatabase(t)) },
	"mariadb":  func(t *testing.T) pointerCatalog { return jdbcCatalog(t, testenv.NewMariaDatabase(t)) },
}

func TestIntegrationInitAndCheck(t *testing.T) {
	for name, start := range pointerCatalogs {
		t.Run(name, func(t *testing.T) {
			upstream := start(t)
			initWith := func(flags []string) testenv.Command {
				args := append([]string{testenv.BrokerBinary(t), "init", "--name", "found", "--output", "-"}, flags...)
				return testenv.Command{Name: "init", Args: args, Env: testenv.GlueKeys()}
			}
			file := initWith(upstream.flags).Run(t)
			require.Contains(t, file, "from 1 table in 1 namespace")
			file += fmt.Sprintf("  mistyped: {connection: %s, storage: {warehouse: %q}}\n", upstream.mistype.Replace(upstream.connection), "file://"+t.TempDir())
			b := startBroker(t, file, testenv.GlueKeys()...)
			report := b.Client(t, "root", testenv.RootSecret, "check", "found").Run(t)
			require.Regexp(t, `ok +network +connected to 127.0.0.1`, report)
			require.Regexp(t, `ok +load a table +loaded sales.orders`, report)

			report, _, _ = b.Client(t, "root", testenv.RootSecret, "check", "mistyped").Try(t)
			require.Regexp(t, `(failed|warning) +listing .*`+regexp.QuoteMeta(upstream.hint), report)
			require.Regexp(t, `(ok|skipped) +change a table`, report)
			require.Contains(t, b.Client(t, "root", testenv.RootSecret, "check", "mistyped", "--tables").Run(t), "`icebroker check mistyped`")
			_, complaint, err := initWith(strings.Fields(upstream.mistype.Replace(strings.Join(upstream.flags, " ")))).Try(t)
			require.Error(t, err)
			require.Contains(t, complaint, upstream.hint)
		})
	}
}

// pointerBroker serves one of pointerCatalogs under its name, as testdata/engines.yaml serves the others.
func pointerBroker(t *testing.T, name string) broker {
	return startBroker(t, strings.NewReplacer("NAME", name, "CONNECTION", pointerCatalogs[name](t).connection).Replace(`
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  NAME:
    connection: CONNECTION
    storage:
      {warehouse: "s3://warehouse/NAME", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
       access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
    roles:
      writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}
`), testenv.GlueKeys()...)
}

func TestIntegrationInitNamesItsOwnFlags(t *testing.T) {
	database := testenv.NewPostgresDatabase(t)
	for flags, want := range map[string]string{
		"--glue --glue-endpoint http://127.0.0.1:9":                               "--glue needs a region",
		"--glue EU --glue-endpoint http://127.0.0.1:9":                            "--glue: must be a region",
		"--jdbc " + database.URI() + " --upstream-user nobody":                    "--remote-catalog: is required",
		"--jdbc " + database.URI() + " --upstream-user nobody --remote-catalog c": `"nobody" does not exist.*\nSet UPSTREAM_PASSWORD`,
	} {
		args := append([]string{testenv.BrokerBinary(t), "init", "--output", "-"}, strings.Fields(flags)...)
		_, complaint, err := testenv.Command{Name: "init", Args: args, Env: testenv.GlueKeys()}.Try(t)
		require.Error(t, err)
		require.Regexp(t, want, complaint)
		require.NotContains(t, complaint, "server's log")
	}
}
