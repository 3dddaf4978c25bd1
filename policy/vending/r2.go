package vending

import (
	"context"
	"encoding/base64"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// maxR2Token keeps a session token, which travels in a header of every request, within what proxies accept.
const maxR2Token = 8 << 10

// newR2 signs credentials itself. Cloudflare's API would do so too, but it blocks a user who calls it often.
func newR2(storageSettings *settings.Storage) (minter, error) {
	endpoint, err := url.Parse(storage.Endpoint(storageSettings))
	return func(_ context.Context, _ caller, open places) (*mintedCredential, error) {
		claims, err := r2Access(open)
		if err != nil {
			return nil, err
		}
		now := time.Now().Truncate(time.Second)
		expires := now.Add(lifetime(storageSettings))
		claims["sub"], claims["iss"], claims["aud"] = storageSettings.Vending.AccountID, storageSettings.AccessKeyID, endpoint.Host
		claims["iat"], claims["exp"] = now.Unix(), expires.Unix()
		signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(storageSettings.SecretAccessKey))
		if err != nil {
			return nil, err
		}
		token := base64.StdEncoding.EncodeToString([]byte("jwt/" + signed))
		if len(token) > maxR2Token {
			return nil, tooManyPlaces(open.all())
		}
		return s3Credential(storageSettings.AccessKeyID, sha256Hex(signed), token, expires)
	}, err
}

// r2Access takes directories of one bucket and one level. Cloudflare does not say whether a prefix can hold a pattern.
func r2Access(open places) (jwt.MapClaims, error) {
	claims := jwt.MapClaims{"scope": "object-read-only"}
	if open.writes() {
		claims["scope"] = "object-read-write"
	}
	dirs := open.usable(open.writes())
	for bucket, prefixes := range byBucket(dirs) {
		claims["bucket"], claims["paths"] = bucket, map[string][]string{"prefixPaths": prefixes, "objectPaths": {}}
	}
	return claims, refuseWildcards(dirs)
}
