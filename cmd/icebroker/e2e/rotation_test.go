//go:build integration

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

func TestIntegrationSparkWritesThroughARotationOfItsSecret(t *testing.T) {
	config := strings.Replace(shortTokensConfig, "warehouse/tokens", "warehouse/rotation", 1)
	b, sql := startBroker(t, config), console{t, sharedSpark(t), "rotating.jobs"}
	for key, value := range b.connect(t, "spark", "native", "etl", "--name", "rotating").Properties {
		if key != "spark.sql.extensions" { // cannot change in a running session
			sql.run(fmt.Sprintf("SET `%s`=%s", key, value))
		}
	}
	sql.run("CREATE NAMESPACE " + sql.scope)
	sql.run("CREATE TABLE $.rows (n int) USING iceberg")
	rows := 0
	insertUntil := func(done func() bool) {
		for deadline := time.Now().Add(2 * time.Minute); !done(); rows++ {
			require.True(t, time.Now().Before(deadline))
			sql.run(fmt.Sprintf("INSERT INTO $.rows VALUES (%d)", rows))
		}
	}
	setSecrets := func(secrets string) {
		changed := strings.Replace(config, "secret: "+secretOf("etl"), secrets, 1)
		require.NoError(t, os.WriteFile(b.Config, []byte(testenv.ServerSection+changed), 0o600))
	}
	signsIn := func(secret string) bool {
		_, _, err := b.Client(t, "etl", secret, "whoami").Try(t)
		return err == nil
	}
	insertUntil(func() bool { return rows > 0 })

	setSecrets("secret: the-new-secret, previous-secret: " + secretOf("etl"))
	insertUntil(func() bool { return signsIn("the-new-secret") })
	tokenExpired := time.Now().Add(12 * time.Second)
	insertUntil(func() bool { return time.Now().After(tokenExpired) })
	sql.expect("SELECT count(*) FROM $.rows", strconv.Itoa(rows))

	setSecrets("secret: the-new-secret")
	require.Eventually(t, func() bool { return !signsIn(secretOf("etl")) }, time.Minute, 200*time.Millisecond)
	sql.refuse("INSERT INTO $.rows VALUES (-1)", "Not authorized")
}
