package vending

import (
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// specialBuckets are the things that AWS lets stand in for a bucket, known by the endings that it reserves for them.
var specialBuckets = []struct {
	suffix, kind, obstacle string
	// signable is set if an ordinary signature from the server's own keys works.
	signable bool
}{
	{"--x-s3", "an S3 Express directory bucket", "which AWS opens only as a whole", false},
	{"--xa-s3", "an S3 Express access point", unnamedInPolicies, false},
	{".mrap", "an S3 Multi-Region Access Point", unnamedInPolicies, false},
	{"--ol-s3", "an S3 Object Lambda access point", unnamedInPolicies, false},
	{"-s3alias", "an S3 access point", unnamedInPolicies, true},
}

const unnamedInPolicies = "whose alias a policy cannot name"

// refuseSpecialBucket names what AWS would only answer with Access Denied, in the engine.
func refuseSpecialBucket(storageSettings *settings.Storage, dir location.Location) error {
	if dir.Scheme != location.S3 || !storage.OnAWS(storageSettings) {
		return nil
	}
	ownKeys := storageSettings.Provider() == settings.ProviderSign && storageSettings.Vending.RoleARN == ""
	for _, special := range specialBuckets {
		if strings.HasSuffix(dir.Host, special.suffix) && (!special.signable || !ownKeys) {
			return fault.BadRequest.New("Location %s is in %s, %s, so no credential can be confined to it. Use a general purpose "+
				"bucket's own name, or set storage.vending.provider to none", dir, special.kind, special.obstacle)
		}
	}
	return nil
}
