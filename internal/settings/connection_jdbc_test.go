package settings

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDatabaseURIs(t *testing.T) {
	for uri, want := range map[string]Database{
		"postgres://db/ice": {Host: "db", Port: 5432, Name: "ice", SSLMode: SSLPrefer},
		"jdbc:postgresql://[::1]:6/ice?currentSchema=s&sslmode=require": {Host: "::1", Port: 6, Name: "ice", Schema: "s", SSLMode: SSLRequire},
		"jdbc:mysql://db/ice?sslMode=VERIFY_IDENTITY":                   {MySQL: true, Host: "db", Port: 3306, Name: "ice", SSLMode: SSLVerifyFull},

		"jdbc:sqlite:ice.db": {}, "postgres://db": {}, "postgres:///ice?host=/run": {}, "postgres://a,b/ice": {}, "mysql://db:99999/ice": {},
		"mysql://me:hunter2@db/ice": {}, "mysql://db/ice?password=hunter2": {}, "mysql://db/ice?allowAllFiles=true": {},
		"postgres://db/ice?sslmode=hunter2": {}, "postgres://db/ice?sslmode=require&sslMode=disable": {},
	} {
		database, err := (&Connection{URI: uri}).Database()
		require.Equal(t, want, database, uri)
		if want == (Database{}) {
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestTLSSettingsAlwaysVerifyADatabase(t *testing.T) {
	database, err := (&Connection{URI: "postgres://db/ice", TLS: &TLS{}}).Database()
	require.NoError(t, err)
	require.Equal(t, SSLVerifyFull, database.SSLMode)
	_, err = (&Connection{URI: "postgres://db/ice?sslmode=prefer", TLS: &TLS{}}).Database()
	require.Error(t, err)
}
