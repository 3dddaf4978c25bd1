package settings

import (
	stdjson "encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASecretWithoutItsTagIsRefused(t *testing.T) {
	assert.Panics(t, func() { Fields(reflect.TypeFor[struct{ Keys map[string]Secret }]()) })
}

func TestSecretsAreMaskedAndKeptInsideMapsAndLists(t *testing.T) {
	type nested struct {
		Proxies map[string]Proxy `json:"proxies"`
		Keys    []Secret         `json:"keys" secret:"value"`
	}
	stored := &nested{map[string]Proxy{"a": {URI: "http://a", Password: "planted"}, "b": {URI: "http://b"}}, []Secret{"planted"}}
	masked := MaskSecrets(stored)
	assert.JSONEq(t, `{"proxies": {"a": {"uri": "http://a", "password": "********"}, "b": {"uri": "http://b"}}, "keys": ["********"]}`, string(Encode(masked)))

	moved := Clone(masked)
	moved.Proxies["b"] = Proxy{URI: "http://elsewhere"}
	assert.Len(t, KeepSecrets(stored, moved), 2)
	assert.NotContains(t, string(Encode(moved)), "planted")

	assert.Empty(t, KeepSecrets(stored, masked))
	assert.True(t, reflect.DeepEqual(stored, masked))
}

func TestFlattenKeepsEmptyGroupsAndWholeLists(t *testing.T) {
	assert.Equal(t, map[string]Setting{
		"type": {Text: "rest"}, "timeout": {Text: "1m30s"}, "read-only": {Text: "true"}, "tls": {Text: "{}"},
		"auth.scopes": {Text: `["a" "b"]`}, "headers.X": {"x", true},
	}, Flatten(&Connection{
		Type: "rest", Timeout: 90e9, ReadOnly: true, TLS: &TLS{},
		Auth: &Auth{RESTAuth: RESTAuth{Scopes: []string{"a", "b"}}}, RESTOptions: RESTOptions{Headers: map[string]Secret{"X": "x"}},
	}))
}

// Store format 1 was written by encoding/json.
func FuzzEncodeWritesTheStoredForm(f *testing.F) {
	for _, text := range []string{"", "<a>&\"\\/", "\u2028\u2029\ufffd😀", "\x00\b\f\n\x1f\x7f", "a\xffb\xe2\x80"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := []any{[]string(nil), Storage{Warehouse: text, TLS: &TLS{}, AccountKey: Secret(text), Notes: map[string]string{text: text, "é": "", "\uffff": ""}}}
		want, err := stdjson.Marshal(value)
		require.NoError(t, err)
		if utf8.ValidString(text) {
			assert.Equal(t, string(want), string(Encode(value)))
		} else {
			// The replacement character is spelled differently. Names and files, which are digested, must be UTF-8.
			assert.JSONEq(t, string(want), string(Encode(value)))
		}
	})
}
