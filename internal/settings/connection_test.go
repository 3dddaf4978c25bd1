package settings

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func connectionOf(t *testing.T, members string) *Connection {
	var connection Connection
	require.NoError(t, json.Unmarshal([]byte(`{"type":"rest","uri":"https://c.example",`+members+`}`), &connection))
	return &connection
}

func TestConnectionMistakesAreFoundAtTheirKeys(t *testing.T) {
	for members, want := range map[string]string{
		`"prefix":"a/b%2Fc","headers":{"X-Realm":"r\n"},"auth":{"type":"oauth2","client-secret":"s"}`: "",
		`"type":"hive","uri":"https://h/metastore","auth":{"type":"bearer","token":"t"}`:              "",

		`"type":"glue","remote-catalog":"1:s3tablescatalog/b"`:          "remote-catalog auth",
		`"type":"glue","auth":{"type":"sigv4","signing-region":"a.b/"}`: "auth.signing-region",

		`"type":"jdbc"`:                           "uri remote-catalog auth",
		`"type":"oracle"`:                         "type",
		`"type":"hadoop","read-only":true`:        "uri",
		`"uri":"https://me:hunter2@c.example"`:    "uri",
		`"uri":"https://me:hunter2%@c.example"`:   "uri",
		`"uri":"c.example"`:                       "uri",
		`"uri":"https://c.example?warehouse=w"`:   "uri",
		`"lock-free":true,"max-concurrency":-1`:   "lock-free max-concurrency",
		`"tls":{"ca":"/etc/ca.pem"}`:              "tls",
		`"proxy":{"uri":"http://me:hunter2@p"}`:   "proxy.uri",
		`"auth":{"type":"kerberos"}`:              "auth.type",
		`"auth":{"type":"bearer","user":"u"}`:     "auth.user auth.token",
		`"headers":{"Host":"h","X":"hunter2\nY"}`: "headers.Host headers.X",

		`"type":"hive","uri":"thrift://h:9083","prefix":"p"`:                               "prefix",
		`"reader-auth":{"type":"sigv4","external-id":"x"}`:                                 "reader-auth.signing-region reader-auth.external-id",
		`"auth":{"type":"google","service-account-key":"{\"type\":\"external_account\"}"}`: "auth.service-account-key",
	} {
		var keys []string
		for _, problem := range connectionOf(t, members).Check() {
			keys = append(keys, strings.Join(problem.Path, "."))
			require.NotContains(t, problem.Message, "hunter2")
		}
		require.Equal(t, want, strings.Join(keys, " "), members)
	}
}

func TestConnectionsThatUseTheServersIdentity(t *testing.T) {
	for members, want := range map[string]bool{
		`"auth":null`: false,
		`"auth":{"type":"sigv4","access-key-id":"k","role-arn":"r"}`: false,
		`"auth":{"type":"sigv4","role-arn":"r"}`:                     true,
		`"reader-auth":{"type":"google"}`:                            true,
		`"type":"hive","hive-site":"/etc/hive-site.xml"`:             true,
	} {
		require.Equal(t, want, connectionOf(t, members).UsesServerIdentity(), members)
	}
}
