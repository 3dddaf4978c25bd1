//go:build integration

package console_test

import (
	"testing"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestIntegrationSignOutAndHistoryHoldOnEveryReplica(t *testing.T) {
	config := "  secret-key: the secret key of this test\n  store: " + testenv.SharedPostgres(t).NewDatabase(t) + "\n"
	first, second := brokertest.Start(t, config), brokertest.Start(t, config)
	user := signIn(t, first, "root")
	copied := user.copyTo(second.URL)
	copied.get("principals").want(200, "Sign out")
	second.Root.Post("/api/management/v1/principal-roles", `{"principalRole":{"name":"made_elsewhere"}}`).Want(201)
	user.await("requests?operation=create_principal_role", "made_elsewhere").want(200, "The history is complete since")
	user.post("sign-out").want(200, "Client secret")
	copied.get("principals").want(200, "Client secret").lacks("Sign out")
}
