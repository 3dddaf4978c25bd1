package api

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
)

// Decode reads the body as JSON. It ignores unknown members, matches names exactly and refuses duplicates.
func (x *Exchange) Decode(into any, options ...json.Options) error {
	body, err := x.Body()
	if err != nil {
		return err
	}
	return Malformed(json.Unmarshal(body, into, options...))
}

// Malformed says where JSON is wrong without quoting any value, which may be a secret. It passes nil through.
func Malformed(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		problem := "has the wrong type or form"
		if errors.Is(err, json.ErrUnknownName) {
			problem = "is not a known member"
		}
		return fault.BadRequest.New("Malformed request: the JSON at %q %s", string(semantic.JSONPointer), problem)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fault.BadRequest.New("Malformed request: member %q appears twice", string(syntax.JSONPointer))
		}
		return fault.BadRequest.New("Malformed request: the body is not valid JSON, at byte %d", syntax.ByteOffset)
	}
	if err != nil {
		return fault.BadRequest.New("Malformed request: the body is not valid JSON")
	}
	return nil
}

// Reply answers with a status and a JSON body, or passes on the error of the operation that made the body.
func (x *Exchange) Reply(status int, body any, err error) error {
	if err != nil {
		return err
	}
	return WriteJSON(x, status, body)
}

// Done answers with a status and no body, or passes on the error of an operation.
func (x *Exchange) Done(status int, err error) error {
	if err == nil {
		x.WriteHeader(status)
	}
	return err
}

// Marshal encodes nil maps and slices as empty ones, and sorts the keys of maps.
func Marshal(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// WriteJSON writes nothing if body cannot be encoded.
func WriteJSON(w http.ResponseWriter, status int, body any) error {
	encoded, err := Marshal(body)
	if err == nil {
		WriteParts(w, status, encoded)
	}
	return err
}

var jsonType = []string{"application/json"}

// WriteParts writes JSON that is already encoded. A client that has gone away is no error.
func WriteParts(w http.ResponseWriter, status int, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	header := w.Header()
	header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(length)}
	w.WriteHeader(status)
	if x, ok := w.(*Exchange); ok && length > serverBuffer && length <= joinLimit && x.writeJoined(parts) {
		return
	}
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}
