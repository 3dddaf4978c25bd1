package admin_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

const (
	management = "/api/management/v1/"
	lake       = `catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}, roles: {r: {members: [team], grants: [{privileges: [TABLE_READ_DATA]}]}}}}` + "\n"
	withAccess = lake + "principals: {etl: {secret: $SECRET, roles: [team]}}"
	noAccess   = lake + "principals: {etl: {secret: $SECRET}}"
	// revocation is noAccess, as a client sends it.
	revocation = `{"declared": {"owner": "default", "principals": {"etl": {"secret": "********"}},
		"catalogs": {"lake": {"storage": {"warehouse": "s3://lake"}}}}}`
)

func TestAGrantThatLeavesTheFileIsRevokedByARestart(t *testing.T) {
	b := brokertest.Start(t, noAccess)
	for range 2 {
		b.RestartWith(withAccess)
		b.As("etl").Get("lake/namespaces").Want(http.StatusOK)
		b.RestartWith(noAccess)
		b.As("etl").Get("lake/namespaces").Want(http.StatusForbidden)
	}
}

func TestARestartDoesNotUndoWhatAClientApplied(t *testing.T) {
	b := brokertest.Start(t, withAccess)
	b.Root.Post(configAPI+"apply", revocation).Want(http.StatusOK, "also the owner of the server's own file")
	b.Restart()
	b.As("etl").Get("lake/namespaces").Want(http.StatusForbidden)
	b.RestartWith(withAccess + "\nrevision: again")
	b.As("etl").Get("lake/namespaces").Want(http.StatusOK)
}

func rotateRoot(b *brokertest.Broker) string {
	return b.Root.Post(management+"principals/root/rotate", nil).Want(http.StatusOK).Get("credentials.clientSecret").Str
}

func requireRootSecret(b *brokertest.Broker, good, bad string) {
	b.Anonymous().SignIn("root", good)
	b.Anonymous().With("Content-Type", "application/x-www-form-urlencoded").
		Post("oauth/tokens", "grant_type=client_credentials&client_id=root&client_secret="+bad).Want(http.StatusUnauthorized)
}

func TestRootsRotatedSecretLastsUntilTheFileGivesAnother(t *testing.T) {
	b := brokertest.Start(t, "")
	rotated := rotateRoot(b)
	b.RestartWith("revision: another")
	requireRootSecret(b, rotated, brokertest.Secret)
	require.NoError(t, b.Server().Apply(t.Context(), ownFile("replacement")))
	requireRootSecret(b, "replacement", rotated)
}

// asRelease010 removes from the store what release 0.1.0 did not record.
func asRelease010(t *testing.T, b *brokertest.Broker) {
	require.NoError(t, b.Server().Broker.Authority().Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
		delete(d.Sources, "(root secret set)")
		delete(d.Sources, "(root secret)")
		for owner, source := range d.Sources {
			d.Sources[owner] = &model.Source{Digests: source.Digests}
		}
		return nil
	}))
}

func TestAnUpgradeKeepsWhatClientsChanged(t *testing.T) {
	b := brokertest.Start(t, withAccess)
	b.Root.Post(configAPI+"apply", revocation).Want(http.StatusOK)
	rotated := rotateRoot(b)
	asRelease010(t, b)
	b.Restart()
	b.As("etl").Get("lake/namespaces").Want(http.StatusForbidden)
	requireRootSecret(b, rotated, brokertest.Secret)
}

func TestAnUpgradeRevokesWhatAnEarlierFileLeftBehind(t *testing.T) {
	b := brokertest.Start(t, noAccess)
	b.RestartWith(withAccess)
	asRelease010(t, b)
	b.RestartWith(noAccess)
	b.As("etl").Get("lake/namespaces").Want(http.StatusForbidden)
}
