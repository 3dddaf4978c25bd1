package vending

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/settings"
	"icebroker/internal/store/storetest"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// permitWith lets a principal with one privilege on the catalog lake load a table of it.
func permitWith(t *testing.T, config settings.Storage, privilege model.Privilege) policy.Permit {
	keys, err := seal.New("a key that is long enough for a test")
	require.NoError(t, err)
	shared, err := cache.New(cache.Options{})
	require.NoError(t, err)
	authority := policy.New(policy.Options{Store: storetest.New(t), Cache: shared, Keys: keys})
	require.NoError(t, authority.Edit(t.Context(), "", directory.Change{Actor: "test", Operation: "EDIT"}, func(d *model.Directory) error {
		grant := model.NewGrant("role", privilege, model.Securable{Kind: model.KindCatalog, Catalog: "lake"})
		d.Catalogs["lake"] = &model.Catalog{CatalogSettings: model.CatalogSettings{Storage: &config}}
		d.Principals["ann"] = &model.Principal{SecretHash: policy.HashSecret("secret")}
		d.PrincipalRoles["role"], d.CatalogRoles[grant.RoleName] = &model.PrincipalRole{}, &model.CatalogRole{}
		d.Memberships[model.Membership{Principal: "ann", PrincipalRole: "role"}] = ""
		d.Assignments[model.Assignment{PrincipalRole: "role", RoleName: grant.RoleName}] = ""
		d.Grants[grant] = ""
		return nil
	}))
	token, err := authority.IssueToken(t.Context(), "", policy.TokenRequest{GrantType: "client_credentials", ClientID: "ann", ClientSecret: "secret"})
	require.NoError(t, err)
	ann, err := authority.Authenticate(t.Context(), "", token.AccessToken)
	require.NoError(t, err)
	permit, err := ann.Authorize(t.Context(), policy.LoadTable, model.Securable{Kind: model.KindTable, Catalog: "lake", Namespace: []string{"db"}, Name: "orders"})
	require.NoError(t, err)
	return permit
}

func TestThePermitDecidesTheLevel(t *testing.T) {
	sts := startSTS(t)
	config := sts.storage()
	for i, privilege := range []model.Privilege{"TABLE_READ_DATA", "TABLE_WRITE_DATA"} {
		permit, writes := permitWith(t, config, privilege), i == 1
		vendor := New(permit.Catalog())
		_, err := vendor.Vend(t.Context(), permit, forTable(orders))
		require.NoError(t, err)
		assert.Equal(t, "icebroker-ann", sts.seen()[i].Get("RoleSessionName"))
		assert.Equal(t, writes, strings.Contains(sts.seen()[i].Get("Policy"), "s3:PutObject"))
		_, err = vendor.Sign(t.Context(), permit, []string{orders}, nil, signRequest("PUT /wh/orders/f"))
		assert.Equal(t, writes, err == nil)
		_, err = newVendor(t, config).Vend(t.Context(), permit, forTable(orders))
		require.ErrorIs(t, err, fault.Forbidden, "the permit is for another catalog")
	}
	permit := permitWith(t, config, "TABLE_READ_PROPERTIES")
	_, err := New(permit.Catalog()).Vend(t.Context(), permit, forTable(orders))
	require.ErrorIs(t, err, fault.Forbidden)
}
