package settings

import (
	"bytes"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// JSONOptions give the JSON form of settings and of the entities that hold them, in the store and in icebroker's own
// API. Unlike the library's defaults, they omit false and 0, keep an empty group such as "tls": {}, and sort maps.
// Records are named by digests of this form, so not one byte of it may change.
var JSONOptions = jsonv1.DefaultOptionsV1()

// Encode returns a value's JSON under JSONOptions. It panics for a type that JSON cannot hold.
func Encode(value any) []byte {
	encoded, err := json.Marshal(value, JSONOptions)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode is the inverse of Encode.
func Decode(encoded []byte, into any) error { return json.Unmarshal(encoded, into, JSONOptions) }

// Equal reports whether two values would be stored alike.
func Equal(a, b any) bool { return bytes.Equal(Encode(a), Encode(b)) }

// Clone returns a deep copy of everything that Encode writes.
func Clone[T any](original *T) (copied *T) {
	if err := Decode(Encode(original), &copied); err != nil {
		panic(err) // settings decode what they encode
	}
	return copied
}

// isServiceAccountKey reports whether a secret is the JSON key of a Google service account.
func isServiceAccountKey(text Secret) bool {
	var key struct {
		Type string `json:"type"`
	}
	return Decode([]byte(text), &key) == nil && key.Type == "service_account"
}
