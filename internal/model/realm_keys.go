package model

import (
	"crypto"
	"errors"
	"net"

	"github.com/go-jose/go-jose/v4"

	"icebroker/internal/settings"
)

// OwnIssuer is the issuer of the broker's own tokens.
const OwnIssuer = "icebroker"

// PublicKeys parses Keys.
func (p OIDCProvider) PublicKeys() (keys []crypto.PublicKey, _ error) {
	var set jose.JSONWebKeySet
	if settings.Decode([]byte(p.Keys), &set) != nil || len(set.Keys) == 0 {
		return nil, errors.New(`must hold a JSON Web Key Set, {"keys": [...]}; a configuration file can read one with ${file:PATH}`)
	}
	for _, key := range set.Keys {
		if !key.IsPublic() {
			return nil, errors.New("must hold public keys only")
		}
		keys = append(keys, key.Key)
	}
	return keys, nil
}

func (p OIDCProvider) checkKeySource() (problems settings.Problems) {
	if p.Keys == "" && !p.InCluster {
		issuer, ok := serviceURL(p.Issuer)
		if !ok || issuer.Scheme != "https" && issuer.Hostname() != "localhost" && !net.ParseIP(issuer.Hostname()).IsLoopback() {
			problems.Add("issuer", "must be an https:// URL; http:// is for loopback only")
		}
		return problems
	}
	// Nothing is fetched from the issuer, so it need not be a URL.
	if p.Issuer == "" || p.Issuer == OwnIssuer {
		problems.Add("issuer", "must be the iss claim of the provider's tokens, and not %q", OwnIssuer)
	}
	if p.ClientID != "" || p.TLS != nil {
		problems.Add("", "client-id and tls need discovery, so they cannot stand beside keys or in-cluster")
	}
	if p.Keys != "" && p.InCluster {
		problems.Add("keys", "give either keys or in-cluster")
	} else if _, err := p.PublicKeys(); p.Keys != "" && err != nil {
		problems.Add("keys", "%v", err)
	}
	return problems
}
