package settings

import (
	"log/slog"
	"maps"
	"strings"
)

// Masked stands for a secret wherever one would be shown.
const Masked = "********"

// Secret is a setting that is stored encrypted and never shown. It prints and logs as Masked; JSON holds its value.
type Secret string

func (Secret) String() string { return Masked }

// GoString hides the value from %#v.
func (Secret) GoString() string { return Masked }

// LogValue hides the value from log/slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(Masked) }

// MaskSecrets returns a deep copy of some settings in which each secret that is set is Masked.
func MaskSecrets[T any](group *T) *T {
	masked := Clone(group)
	Walk(masked, func(node Node) {
		if node.IsSecret() && node.Text() != "" {
			node.SetText(Masked)
		}
	})
	return masked
}

// KeepSecrets replaces each Masked in next with the secret that old has at the same path. It does so only if the two
// have the same bindings, since whoever points a secret at a new endpoint could read it there. Either may be nil.
func KeepSecrets[T any](old, next *T) (problems Problems) {
	storedSecrets, oldBindings := secretsAndBindings(old)
	_, newBindings := secretsAndBindings(next)
	sameBindings := maps.Equal(oldBindings, newBindings)
	Walk(next, func(node Node) {
		if !node.IsSecret() || node.Text() != Masked {
			return
		}
		if stored := storedSecrets[strings.Join(node.Path, "/")]; stored != "" && sameBindings {
			node.SetText(stored)
		} else {
			problems = append(problems, Problem{node.Path, "give the secret again: none is stored for this endpoint and identity"})
		}
	})
	return problems
}

func secretsAndBindings(group any) (secrets, bindings map[string]string) {
	secrets, bindings = map[string]string{}, map[string]string{}
	Walk(group, func(node Node) {
		if node.IsSecret() {
			secrets[strings.Join(node.Path, "/")] = node.Text()
		} else if node.Field.Binding {
			bindings[strings.Join(node.Path, "/")] = node.Text()
		}
	})
	return secrets, bindings
}
