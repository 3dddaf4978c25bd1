package vending

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/settings"
)

func TestAnUpstreamSignsWritesOnlyOnAStrictStore(t *testing.T) {
	for overlooks, writes := range map[string]error{"": nil, "copy": errLaxRelay, "delete": errLaxRelay} {
		endpoint, files := storeWithoutSTS(t, 400, overlooks)
		vendor := newVendor(t, awsStorage("s3://b/wh", settings.ProviderRelay))
		upstream := UpstreamSigner{
			Location: orders, Write: true, Config: map[string]string{"s3.endpoint": endpoint, "s3.path-style-access": "true"},
			// A request has the members of an answer, so this signs the headers that it was given.
			Send: func(_ context.Context, request []byte) ([]byte, error) { return request, nil },
		}
		for text, want := range map[string]error{
			"GET " + endpoint + "/b/wh/orders/f":                                                      nil,
			"PUT " + endpoint + "/b/wh/orders/f":                                                      writes,
			"POST " + endpoint + "/b?delete <Delete><Object><Key>wh/orders/f</Key></Object></Delete>": writes,
			"POST " + endpoint + "/b?delete":                                                          errUnboundDelete,
		} {
			_, err := vendor.SignRelayed(t.Context(), upstream, signRequest(text))
			require.ErrorIs(t, err, want, "a store that overlooks %q: %s", overlooks, text)
		}
		for name := range files.Range {
			t.Errorf("%s was left behind", name)
		}
	}
}
