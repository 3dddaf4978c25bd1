package rest

import (
	"context"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
)

// Only listed keys pass. Any other could be the upstream's token, a URL to which a client would send its own, or a
// class for it to load. A key that ends in a dot stands for those that start with it.
var (
	settingKeys = []string{
		"client.region", "s3.region", "s3.endpoint", "s3.path-style-access", "s3.force-virtual-addressing",
		"s3.cross-region-access-enabled", "gcs.project-id", "gcs.service.host", "adls.account-name", "adls.account-host", "oss.endpoint",
	}
	credentialKeys = []string{
		"s3.access-key-id", "s3.secret-access-key", "s3.session-token", "s3.session-token-expires-at-ms", "expiration-time",
		"s3.sse.type", "s3.sse.key", "s3.sse.md5",
		"gcs.oauth2.token", "gcs.oauth2.token-expires-at",
		"adls.sas-token", "adls.sas-token.", "adls.sas-token-expires-at-ms", "adls.sas-token-expires-at-ms.",
		"client.access-key-id", "client.access-key-secret", "client.security-token",
	}
)

// forwardable returns the part of an upstream's configuration that a caller may have.
func forwardable(config map[string]string, level backends.Access) map[string]string {
	passed := map[string]string{}
	for key, value := range config {
		if isListed(key, settingKeys) || level != backends.NoAccess && isListed(key, credentialKeys) {
			passed[key] = value
		}
	}
	return passed
}

func isListed(key string, list []string) bool {
	return slices.ContainsFunc(list, func(listed string) bool {
		return key == listed || strings.HasSuffix(listed, ".") && strings.HasPrefix(key, listed)
	})
}

func (e *envelope) forwardableCredentials(level backends.Access) (passed []backends.StorageCredential) {
	if level == backends.NoAccess {
		return nil
	}
	for _, credential := range e.Credentials {
		// Java rejects an entry with an empty prefix or configuration.
		if config := forwardable(credential.Config, level); credential.Prefix != "" && len(config) > 0 {
			passed = append(passed, backends.StorageCredential{Prefix: credential.Prefix, Config: config})
		}
	}
	return passed
}

// sessionFor chooses the identity. The upstream vends at the level of whoever asks, so readers need one of their own.
func (b *backend) sessionFor(relay backends.Access) (*session, error) {
	if relay != backends.ReadAccess {
		return b.writer, nil
	}
	if b.reader == nil {
		return nil, fault.BadRequest.New(
			"Catalog %q cannot relay storage credentials to a caller who may only read: set connection.reader-auth to a read-only identity at its upstream",
			b.catalog.Name)
	}
	return b.reader, nil
}

// loadWithCredentials bypasses the cache, because a 304 would keep expired credentials alive.
func (b *backend) loadWithCredentials(ctx context.Context, op *operation, credentialsOnly bool) (*backends.Object, error) {
	config, err := b.loadConfig(ctx)
	if err != nil {
		return nil, err
	}
	if credentialsOnly && config.offered.Has(backends.EndpointCredentials) {
		op.endpoint, op.query = backends.EndpointCredentials, ""
	}
	reply, config, err := b.sendRead(ctx, op)
	if err != nil {
		return nil, err
	}
	return b.parseObject(op, reply, config)
}
