package vending

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// marshal gives equal values equal bytes, which a grant's tag depends on. No string makes it fail.
func marshal(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true),
		jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true))
}
