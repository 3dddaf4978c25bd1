package model

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/settings"
)

func TestRealmSettingsNameEachMistake(t *testing.T) {
	config := RealmSettings{
		OIDC: map[string]OIDCProvider{
			"a:b":   {Issuer: "https://login.test", Audience: "x"},
			"corp":  {Issuer: "https://login.test", ClientSecret: "s", Principals: map[string]string{"ann": "root"}},
			"local": {Issuer: "http://127.0.0.1:9000", Audience: "x"},
			"plain": {Issuer: "http://login.test", Audience: "x", TLS: &settings.TLS{CA: "ca.pem"}},
			"typo":  {Issuer: "://", Audience: "x"},
		},
		OPA: &OPA{URL: "https://user:password@opa.test", Mode: "instead"},
	}
	var paths []string
	for _, problem := range config.Check() {
		paths = append(paths, strings.Join(problem.Path, "."))
	}
	assert.ElementsMatch(t, []string{
		"oidc.a:b", "oidc.corp.issuer", "oidc.corp.audience", "oidc.corp.client-id", "oidc.corp.principals.ann",
		"oidc.plain.issuer", "oidc.plain.tls", "oidc.typo.issuer", "opa.url", "opa.mode",
	}, paths)
}
