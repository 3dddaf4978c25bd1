package reconcile

import (
	"fmt"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// setSecrets keeps the hash of a secret that the principal has already, in either place, since tokens are bound to it.
func (r *reconciliation) setSecrets(name string, principal *model.Principal, declared conf.Principal) {
	current, previous := principal.SecretHash, principal.PreviousSecretHash
	hashOf := func(key string, secret settings.Secret, stored string) string {
		switch {
		case secret == "":
			return ""
		case secret == settings.Masked && stored != "":
			return stored
		case secret == settings.Masked:
			if !r.WithoutSecrets {
				r.conflict("principal %s has no stored %s to keep; give one", name, key)
			}
			return settings.Masked
		}
		for _, hash := range []string{current, previous} {
			if hash != "" && policy.VerifySecret(hash, string(secret)) {
				return hash
			}
		}
		return policy.HashSecret(string(secret))
	}
	principal.SecretHash = hashOf("secret", declared.Secret, current)
	principal.PreviousSecretHash = hashOf("previous-secret", declared.PreviousSecret, previous)
	principal.MustRotate = principal.MustRotate && (principal.SecretHash == current || principal.SecretHash == "")
}

// awaitsSecrets reports whether a plan without secrets lacks some that an object's checks would need, and warns if so.
func (r *reconciliation) awaitsSecrets(kind, name string, notStored settings.Problems) bool {
	if !r.WithoutSecrets || len(notStored) == 0 {
		return false
	}
	r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("%s %s: the broker checks the settings only when it gets their new secrets", kind, name))
	return true
}
