package settings

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckHive(t *testing.T) {
	const kerberos = `"type":"kerberos","principal":"p","keytab":"k"`
	for settings, want := range map[string]string{
		`"uri":" thrift://a:9083, thrift://b,"`:                      "",
		`"uri":"https://a/hms","auth":{"type":"bearer","token":"t"}`: "",
		`"hive-site":"f","auth":{` + kerberos + `}`:                  "",
		`"uri":"a:9083"`:                                              "uri",
		`"uri":"thrift://a,http://b"`:                                 "uri",
		`"uri":"http://a","transport":"framed"`:                       "transport",
		`"uri":"http://a","tls":{}`:                                   "tls",
		`"uri":"thrift://a","remote-catalog":"a#b"`:                   "remote-catalog",
		`"uri":"thrift://a","auth":{"type":"plain","user":"u"}`:       "auth",
		`"uri":"thrift://a","auth":{"type":"bearer","token":"t"}`:     "auth.type",
		`"uri":"thrift://a","auth":{` + kerberos + `}`:                "auth.service-principal",
		`"hive-site":"f","auth":{` + kerberos + `,"protection":"no"}`: "auth.protection",
	} {
		var connection Connection
		require.NoError(t, json.Unmarshal([]byte("{"+settings+"}"), &connection))
		var paths []string
		for _, problem := range connection.checkHive() {
			paths = append(paths, strings.Join(problem.Path, "."))
		}
		require.Equal(t, want, strings.Join(paths, " "), settings)
		require.Equal(t, strings.Contains(settings, "hive-site") || strings.Contains(settings, "keytab"), connection.hiveUsesServerIdentity(), settings)
	}
}
