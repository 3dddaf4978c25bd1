package vending

import (
	"cmp"
	"context"
	"strings"
	"time"

	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

func newR2(storageSettings *settings.Storage) (minter, error) {
	client, err := storage.HTTPClient(storageSettings)
	vending := storageSettings.Vending
	address := strings.TrimRight(cmp.Or(vending.Endpoint, "https://api.cloudflare.com/client/v4"), "/") +
		"/accounts/" + vending.AccountID + "/r2/temp-access-credentials"
	header := []string{"Content-Type", "application/json", "Authorization", "Bearer " + string(vending.APIToken)}
	if vending.Jurisdiction != "" {
		header = append(header, "cf-r2-jurisdiction", vending.Jurisdiction)
	}
	return func(ctx context.Context, _ caller, open places) (*mintedCredential, error) {
		body, err := r2Request(storageSettings, open.all(), open.writes())
		if err != nil {
			return nil, err
		}
		expires := time.Now().Add(lifetime(storageSettings)) // the answer has none
		var answer struct {
			Result struct{ AccessKeyID, SecretAccessKey, SessionToken string }
		}
		if err := storage.Post(ctx, client, address, body, &answer, header...); err != nil {
			return nil, err
		}
		return s3Credential(answer.Result.AccessKeyID, answer.Result.SecretAccessKey, answer.Result.SessionToken, expires)
	}, err
}

// r2Request takes directories of one bucket. Cloudflare does not say whether a prefix can hold a pattern.
func r2Request(storageSettings *settings.Storage, dirs location.Set, write bool) (string, error) {
	if err := refuseWildcards(dirs); err != nil {
		return "", err
	}
	request := map[string]any{
		"parentAccessKeyId": storageSettings.AccessKeyID, "permission": "object-read-only", "ttlSeconds": int(lifetime(storageSettings).Seconds()),
	}
	if write {
		request["permission"] = "object-read-write"
	}
	for bucket, prefixes := range byBucket(dirs) {
		request["bucket"], request["prefixes"] = bucket, prefixes
	}
	body, err := marshal(request)
	return string(body), err
}
