package vending

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
)

func withReadOnly(own string, readOnly ...string) Request {
	request := forTable(own)
	request.ReadOnly = readOnly
	return request
}

func numbered(prefix string, count int) (dirs []string) {
	for i := range count {
		dirs = append(dirs, fmt.Sprintf("%s%d", prefix, i))
	}
	return dirs
}

func TestReadOnlyPlacesArePartOfTheCachesKey(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage())
	for _, request := range []Request{forTable(orders), forTable(orders, "s3://b/wh/old"), withReadOnly(orders, "s3://b/wh/old"), withReadOnly(orders, "s3://b/wh/old")} {
		grant, err := vendor.vend(t.Context(), writer, request)
		require.NoError(t, err)
		assert.Len(t, grant.Credentials, 1)
	}
	require.Len(t, sts.seen(), 3)
	assert.Contains(t, sts.seen()[2].Get("Policy"), `"Action":["s3:GetObject","s3:GetObjectVersion"],"Resource":["arn:aws:s3:::b/wh/old/*"]`)

	_, err := vendor.vend(t.Context(), writer, withReadOnly(orders, "s3://b/wh"))
	require.ErrorContains(t, err, "holds a whole warehouse")
}

func TestAzureSignsEachPlaceAtItsOwnLevel(t *testing.T) {
	const wh = "abfss://c@account.dfs.core.windows.net/wh"
	vendor := newVendor(t, settings.Storage{Warehouse: wh, AccountKey: azureKey, Vending: &settings.Vending{Provider: settings.ProviderAzure}})
	grant, err := vendor.vend(t.Context(), writer, withReadOnly(wh+"/old/t", wh+"/old/t/data", wh+"/old"))
	require.NoError(t, err)
	var got []string
	for _, credential := range grant.Credentials {
		sas, err := url.ParseQuery(credential.Config["adls.sas-token"])
		require.NoError(t, err)
		got = append(got, credential.Prefix+" "+sas.Get("sp"))
	}
	assert.Equal(t, []string{wh + "/old/t racwdlm", wh + "/old rl"}, got)

	_, err = vendor.vend(t.Context(), writer, withReadOnly(wh+"/t", numbered(wh+"/old", maxPlaces-1)...))
	require.NoError(t, err)
	_, err = vendor.vend(t.Context(), writer, withReadOnly(wh+"/t", numbered(wh+"/old", maxPlaces)...))
	require.ErrorContains(t, err, "too many (65)")
}

func TestGCSBoundarySpreadsPlacesOverItsRules(t *testing.T) {
	dirs, err := location.ParseSet(numbered("gs://b/warehouse/sales.db/orders_", maxPlaces)...)
	require.NoError(t, err)
	boundary, err := accessBoundary(places{dirs[:4], dirs[4:]})
	require.NoError(t, err)
	allows := readBoundary(t, boundary)
	for i, dir := range dirs {
		assert.True(t, allows(access{"get", "b", dir.Path + "/f"}) && allows(access{"list", "b", dir.Path + "/"}), dir)
		assert.Equal(t, i < 4, allows(access{"put", "b", dir.Path + "/f"}), dir)
	}
	dirs, err = location.ParseSet(numbered("gs://b", maxBoundaryRules+1)...)
	require.NoError(t, err)
	_, err = accessBoundary(places{readOnly: dirs})
	require.ErrorContains(t, err, "too many (11)")
}

func TestSigningServesMorePlacesThanAPolicyHolds(t *testing.T) {
	sts := startSTS(t)
	vendor, old := newVendor(t, sts.storage("s3://other")), append(numbered("s3://b/wh/old", 200), "s3://other/t")
	_, err := vendor.vend(t.Context(), writer, withReadOnly(orders, old[:60]...))
	require.ErrorIs(t, err, fault.BadRequest)
	require.ErrorContains(t, err, "remote signing")

	sign := func(text string) error {
		return errorOf(vendor.sign(t.Context(), writer, []string{orders}, old, signRequest(text)))
	}
	for _, text := range []string{
		"GET /wh/old199/f", "GET /?prefix=wh/old7/", "POST /?delete", "PUT /wh/orders/f", "PUT /wh/orders/f x-amz-copy-source:b/wh/old7/f",
	} {
		require.NoError(t, sign(text), text)
	}
	require.Len(t, sts.seen(), 4)
	assert.NotContains(t, sts.seen()[2].Get("Policy"), "old", "the keys of a delete whose body is not shown")
	assert.Contains(t, sts.seen()[3].Get("Policy"), `"s3:GetObjectVersion"],"Resource":["arn:aws:s3:::b/wh/old7/*"]`)
	for _, text := range []string{
		"PUT /wh/old7/f", "DELETE /wh/old7/f", "POST /wh/old7/f?uploads", "POST https://other.s3.amazonaws.com/?delete",
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key>", "<Key>wh/old7/a</Key>"),
	} {
		require.ErrorIs(t, sign(text), fault.Forbidden, text)
	}
}
