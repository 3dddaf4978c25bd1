//go:build integration

package console_test

import (
	"testing"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestIntegrationSignOutHoldsOnEveryReplica(t *testing.T) {
	config := "  secret-key: the secret key of this test\n  store: " + testenv.SharedPostgres(t).NewDatabase(t) + "\n"
	first, second := brokertest.Start(t, config), brokertest.Start(t, config)
	user := signIn(t, first, "root")
	copied := user.copyTo(second.URL)
	copied.get("principals").want(200, "Sign out")
	user.post("sign-out").want(200, "Client secret")
	copied.get("principals").want(200, "Client secret").lacks("Sign out")
}
