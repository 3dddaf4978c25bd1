package rest

import (
	"maps"
	"slices"
	"strings"

	"icebroker/backends"
)

// Only listed keys of an upstream's settings pass. Any other could be the upstream's token, a URL to which a client
// would send its own, or a class for it to load. A key that ends in a dot stands for those that start with it.
var (
	settingKeys = []string{
		"client.region", "s3.region", "s3.endpoint", "s3.path-style-access", "s3.force-virtual-addressing",
		"s3.cross-region-access-enabled", "gcs.project-id", "gcs.service.host", "adls.account-name", "adls.account-host", "oss.endpoint",
	}
	restrictionKeys = []string{"scan-planning-mode", "s3.delete-enabled"}
	// Every credential has one of secretKeys, and may have any of credentialKeys.
	secretKeys     = []string{"s3.secret-access-key", "gcs.oauth2.token", "adls.sas-token", "adls.sas-token.", "client.access-key-secret"}
	credentialKeys = []string{
		"s3.access-key-id", "s3.session-token", "s3.session-token-expires-at-ms", "expiration-time",
		"s3.sse.type", "s3.sse.key", "s3.sse.md5",
		"gcs.oauth2.token-expires-at",
		"adls.sas-token-expires-at-ms", "adls.sas-token-expires-at-ms.",
		"client.access-key-id", "client.security-token",
	}
	relayedKeys = slices.Concat(settingKeys, secretKeys, credentialKeys)
)

// forwardable returns the part of an upstream's storage settings that a caller may have.
func forwardable(config map[string]string, level backends.Access) map[string]string {
	if level == backends.NoAccess {
		return only(config, settingKeys)
	}
	return only(config, relayedKeys)
}

func holdsSecret(config map[string]string) bool { return len(only(config, secretKeys)) > 0 }

func only(config map[string]string, keys []string) map[string]string {
	kept := map[string]string{}
	for key, value := range config {
		if slices.ContainsFunc(keys, func(listed string) bool {
			return key == listed || strings.HasSuffix(listed, ".") && strings.HasPrefix(key, listed)
		}) {
			kept[key] = value
		}
	}
	return kept
}

// merged lets later layers win.
func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
