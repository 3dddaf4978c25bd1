//go:build integration

package upgradetest

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// createPrincipal returns the secret that the broker generated.
func createPrincipal(root *brokertest.Client, name string) string {
	return root.Post(management+"/principals", `{"principal":{"name":"`+name+`","properties":{"team":"data"}}}`).
		Want(http.StatusCreated).Get("credentials.clientSecret").Str
}

func requestToken(anonymous *brokertest.Client, id, secret string) *brokertest.Reply {
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}, "scope": {"catalog"}}
	return anonymous.With("Content-Type", "application/x-www-form-urlencoded").Post("oauth/tokens", form.Encode())
}

func storePrincipals(t *testing.T, old *installation) check {
	const principals = management + "/principals"
	root := old.root(t)
	firstSecret, leaversSecret := createPrincipal(root, "ann"), createPrincipal(root, "leaver")
	beforeRotation, leaver := old.anonymous(t).SignIn("ann", firstSecret), old.anonymous(t).SignIn("leaver", leaversSecret)
	secret := beforeRotation.Post(principals+"/ann/rotate", nil).Want(http.StatusOK).Get("credentials.clientSecret").Str
	ann := old.anonymous(t).SignIn("ann", secret)
	root.Delete(principals + "/leaver").Want(http.StatusNoContent)
	old.watch(t, principals, "ann", "data")

	return func(t *testing.T, upgraded *installation) {
		upgraded.anonymous(t).SignIn("root", testenv.RootSecret).Get(principals).Want(http.StatusOK)
		// Forbidden, unlike unauthorized, says that the broker knows who is calling.
		upgraded.anonymous(t).SignIn("ann", secret).Get(principals).Want(http.StatusForbidden)
		ann.In(t).Get(principals).Want(http.StatusForbidden)

		requestToken(upgraded.anonymous(t), "ann", firstSecret).Want(http.StatusUnauthorized)
		requestToken(upgraded.anonymous(t), "leaver", leaversSecret).Want(http.StatusUnauthorized)
		beforeRotation.In(t).Get(principals).Want(http.StatusUnauthorized)
		leaver.In(t).Get(principals).Want(http.StatusUnauthorized)
	}
}

func storeGrants(t *testing.T, old *installation) check {
	const (
		namespace = "lake/namespaces/granted"
		role      = management + "/catalogs/lake/catalog-roles/readers"
	)
	root := old.root(t)
	root.CreateNamespace("lake", "granted")
	root.Post(namespace+"/tables", brokertest.Table("open")).Want(http.StatusOK)
	root.Post(namespace+"/tables", brokertest.Table("revoked")).Want(http.StatusOK)
	root.Post(namespace+"/views", brokertest.View("report")).Want(http.StatusOK)
	root.Post(polarisLake+"/namespaces/granted/policies",
		map[string]string{"name": "expiry", "type": "system.snapshot-expiry", "content": `{"enable":true}`}).Want(http.StatusOK)

	secret := createPrincipal(root, "analyst")
	root.Post(management+"/principal-roles", `{"principalRole":{"name":"analysts"}}`).Want(http.StatusCreated)
	root.Do(http.MethodPut, management+"/principals/analyst/principal-roles", `{"principalRole":{"name":"analysts"}}`).Want(http.StatusCreated)
	root.Post(management+"/catalogs/lake/catalog-roles", `{"catalogRole":{"name":"readers"}}`).Want(http.StatusCreated)
	root.Do(http.MethodPut, management+"/principal-roles/analysts/catalog-roles/lake", `{"catalogRole":{"name":"readers"}}`).Want(http.StatusCreated)
	const revoked = `{"type":"table","namespace":["granted"],"tableName":"revoked","privilege":"TABLE_READ_DATA"}`
	for _, grant := range []string{
		`{"type":"catalog","privilege":"CATALOG_READ_PROPERTIES"}`,
		`{"type":"namespace","namespace":["granted"],"privilege":"NAMESPACE_READ_PROPERTIES"}`,
		`{"type":"table","namespace":["granted"],"tableName":"open","privilege":"TABLE_READ_DATA"}`,
		`{"type":"view","namespace":["granted"],"viewName":"report","privilege":"VIEW_READ_PROPERTIES"}`,
		`{"type":"policy","namespace":["granted"],"policyName":"expiry","privilege":"POLICY_READ"}`,
		revoked,
	} {
		root.Do(http.MethodPut, role+"/grants", `{"grant":`+grant+`}`).Want(http.StatusCreated)
	}
	root.Post(role+"/grants", `{"grant":`+revoked+`}`).Want(http.StatusCreated)
	old.watch(t, role+"/grants", "CATALOG_READ_PROPERTIES", "NAMESPACE_READ_PROPERTIES", "open", "report", "expiry")
	old.watch(t, role+"/principal-roles", "analysts")
	old.watch(t, management+"/catalogs/lake/catalog-roles", "readers")
	old.watch(t, management+"/principal-roles", "analysts")
	old.watch(t, management+"/principals/analyst/principal-roles", "analysts")
	withOldToken := old.anonymous(t).SignIn("analyst", secret)

	return func(t *testing.T, upgraded *installation) {
		for _, analyst := range []*brokertest.Client{withOldToken.In(t), upgraded.anonymous(t).SignIn("analyst", secret)} {
			for _, path := range []string{
				management + "/catalogs/lake", namespace, namespace + "/tables/open", namespace + "/views/report",
				polarisLake + "/namespaces/granted/policies/expiry",
			} {
				analyst.Get(path).Want(http.StatusOK)
			}
			analyst.Get(namespace + "/tables/revoked").Want(http.StatusNotFound)
			analyst.Post(namespace+"/tables/open", brokertest.Append("main", 0, 1, 1)).Want(http.StatusForbidden)
		}
		upgraded.root(t).Delete(role).Want(http.StatusNoContent)
		withOldToken.In(t).Get(namespace + "/tables/open").Want(http.StatusForbidden)
	}
}

func storeDeclaredObjects(t *testing.T, old *installation) check {
	const declared = management + "/principals/declared"
	old.watch(t, declared+"/principal-roles", "declared_role")
	withOldToken := old.anonymous(t).SignIn("declared", testenv.RootSecret)

	return func(t *testing.T, upgraded *installation) {
		withOldToken.In(t).Get(management + "/principals").Want(http.StatusForbidden)
		upgraded.root(t).Delete(declared).Want(http.StatusConflict)
	}
}

func storeAnotherRealm(t *testing.T, old *installation) check {
	inRealm := old.anonymous(t).With("Polaris-Realm", "other")
	root := inRealm.SignIn("root", testenv.RootSecret)
	secret := createPrincipal(root, "tenant")

	return func(t *testing.T, upgraded *installation) {
		root.In(t).Get(management+"/principals").Want(http.StatusOK, "tenant")
		requestToken(inRealm.In(t), "tenant", secret).Want(http.StatusOK)
		requestToken(upgraded.anonymous(t), "tenant", secret).Want(http.StatusUnauthorized)
	}
}

// The API never shows a secret, so the proof that it is kept is that an upstream which demands it still answers.
func storeConnectionSecret(t *testing.T, old *installation) check {
	upstream := brokertest.Start(t, `catalogs: {remote: {storage: {warehouse: "file://$DIR/warehouse"}}}`)
	upstream.Root.CreateNamespace("remote", "shared")
	old.root(t).Post(ownAPI+"/catalogs", fmt.Sprintf(`{"name":"partner","connection":{"type":"rest","uri":"%s/api/catalog",
		"remote-catalog":"remote","auth":{"type":"oauth2","client-id":"root","client-secret":%q}}}`,
		upstream.URL, brokertest.Secret)).Want(http.StatusCreated)
	old.grantAllContent(old.root(t), "partner")
	old.watch(t, ownAPI+"/catalogs/partner", "********")
	old.watch(t, "partner/namespaces", "shared")

	return func(t *testing.T, upgraded *installation) {
		upgraded.root(t).CreateNamespace("partner", "later")
		upstream.Root.In(t).Get("remote/namespaces/later").Want(http.StatusOK)
	}
}
