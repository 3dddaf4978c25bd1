package vending

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Grant is access to one table, ready to send.
type Grant struct {
	Config      map[string]string
	Credentials []Credential
	// JSON holds the members "config":{…},"storage-credentials":[…] of a response.
	JSON []byte
	// Tag changes whenever JSON does, so an ETag that includes it keeps no old credential alive.
	Tag string
	// KeyID is the access key's id, by which the cloud's own logs know the credential, if it has one.
	KeyID string
	// Expires is when the first credential does, or zero if there is none.
	Expires time.Time
	Write   bool
}

// Credential is the specification's StorageCredential.
type Credential struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}

// refreshKeys gives, for the key of each credential's expiry, the key of the route at which Java renews it.
var refreshKeys = map[string]string{
	"s3.session-token-expires-at-ms": "client.refresh-credentials-endpoint",
	"gcs.oauth2.token-expires-at":    "gcs.oauth2.refresh-credentials-endpoint",
	"adls.sas-token-expires-at-ms":   "adls.refresh-credentials-endpoint",
}

// With returns the grant with further client settings.
func (g *Grant) With(config map[string]string) *Grant {
	if len(config) == 0 {
		return g
	}
	changed := *g
	changed.Config, changed.Credentials = merged(g.Config, config), slices.Clone(g.Credentials)
	changed.encode("")
	return &changed
}

// credentialGrant also puts the first credential in the table's settings, where older clients look.
func credentialGrant(config map[string]string, credentials []*mintedCredential, who caller, request Request) *Grant {
	grant := &Grant{Config: merged(config), Write: who.write}
	for _, minted := range slices.Backward(credentials) {
		if minted.config == nil {
			continue
		}
		maps.Copy(grant.Config, minted.config)
		listed := []*scope{minted.scope}
		if request.EachDirectory && len(minted.scope.parts) > 1 {
			listed = minted.scope.parts
		}
		for _, part := range slices.Backward(listed) {
			grant.Credentials = slices.Insert(grant.Credentials, 0, Credential{part.prefix, merged(minted.scope.config, minted.config)})
		}
		grant.KeyID = cmp.Or(minted.keys.AccessKeyID, grant.KeyID)
		if grant.Expires.IsZero() || minted.expires.Before(grant.Expires) {
			grant.Expires = minted.expires
		}
	}
	grant.encode(request.CredentialsPath)
	return grant
}

func signingGrant(config map[string]string, who caller, request Request) *Grant {
	grant := &Grant{Write: who.write, Config: merged(config, map[string]string{
		"s3.remote-signing-enabled": "true",
		"s3.signer.endpoint":        request.SignPath, "signer.endpoint": request.SignPath,
		// PyIceberg signs only with this FileIO.
		"s3.signer": "S3V4RestSigner", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO",
	})}
	if request.BaseURI != "" {
		grant.Config["s3.signer.uri"], grant.Config["signer.uri"] = request.BaseURI, request.BaseURI
	}
	grant.encode("")
	return grant
}

// encode adds the refresh routes, and sets JSON and Tag.
func (g *Grant) encode(credentialsPath string) {
	maps.Copy(g.Config, refreshRoutes(g.Config, credentialsPath))
	for i, credential := range g.Credentials {
		routes := refreshRoutes(credential.Config, credentialsPath)
		maps.Copy(g.Config, routes)
		g.Credentials[i].Config = merged(credential.Config, routes)
	}
	if g.Credentials == nil {
		g.Credentials = []Credential{}
	}
	object, _ := marshal(map[string]any{"config": g.Config, "storage-credentials": g.Credentials}) // only strings
	sum := sha256.Sum256(object)
	g.JSON, g.Tag = object[1:len(object)-1], hex.EncodeToString(sum[:8])
}

// refreshRoutes offers a route only for a credential with an expiry, since Java refuses a renewed one without.
func refreshRoutes(config map[string]string, credentialsPath string) map[string]string {
	routes := map[string]string{}
	for key := range config {
		for expiry, refresh := range refreshKeys {
			if credentialsPath != "" && strings.HasPrefix(key, expiry) {
				routes[refresh] = credentialsPath
			}
		}
	}
	return routes
}

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }
