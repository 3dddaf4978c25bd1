package icebergapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"

	"github.com/google/uuid"

	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/internal/fault"
)

// idempotently holds the answer back until its outcome is recorded under the request's Idempotency-Key.
func (op operation) idempotently(x *api.Exchange) error {
	header := x.Request.Header.Get("Idempotency-Key")
	if header == "" {
		return op.handle(x)
	}
	key, err := uuid.Parse(header)
	if err != nil {
		return fault.BadRequest.New("Invalid Idempotency-Key: it must be a UUID")
	}
	body, err := x.Body()
	if err != nil {
		return err
	}
	fingerprint := sha256.New()
	fingerprint.Write([]byte(x.Request.Method + " " + x.Request.URL.RequestURI() + "\n"))
	fingerprint.Write(body)

	answer := &heldAnswer{header: http.Header{}}
	caller := x.Session.Realm() + "/" + x.Session.Principal()
	result, replayed, err := x.Session.Broker().Idempotency().Once(x.Context(), caller, key.String(), hex.EncodeToString(fingerprint.Sum(nil)), func() ([]byte, error) {
		held := *x
		held.ResponseWriter = answer
		if err := op.handle(&held); err != nil || op.replay != nil {
			return nil, err
		}
		return answer.body.Bytes(), nil
	})
	switch {
	case err != nil:
		return err
	case !replayed:
		maps.Copy(x.Header(), answer.header)
		x.WriteHeader(answer.status)
		_, _ = answer.body.WriteTo(x) // a client that has gone away is no error
	case op.replay != nil:
		return op.replay(x)
	case len(result) == 0:
		x.WriteHeader(http.StatusNoContent)
	default:
		api.WriteParts(x, http.StatusOK, result)
	}
	return nil
}

type heldAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (h *heldAnswer) Header() http.Header            { return h.header }
func (h *heldAnswer) WriteHeader(status int)         { h.status = status }
func (h *heldAnswer) Write(part []byte) (int, error) { return h.body.Write(part) }

// replayCreate answers with the table's present state. A staged create stored nothing, and is simply staged again.
func (o objects) replayCreate(x *api.Exchange) error {
	var body struct {
		Name  string `json:"name"`
		Stage bool   `json:"stage-create"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	if body.Stage {
		return o.create(x)
	}
	loaded, err := x.Session.Load(x.Context(), Member(x, o.kind, body.Name), broker.LoadOptions{Access: o.delegation(x)})
	return writeLoaded(x, loaded, failureAfterApplied(err))
}

func (o objects) replayCommit(x *api.Exchange) error {
	loaded, err := x.Session.Load(x.Context(), Object(x, o.kind), broker.LoadOptions{})
	return writeLoaded(x, loaded, failureAfterApplied(err))
}

// failureAfterApplied turns a replay's failure to load into a 500. A 4xx would tell the client that the change was not
// applied.
func failureAfterApplied(err error) error {
	if err == nil {
		return nil
	}
	return fault.Internal.Wrap(err, "An earlier attempt applied this request, but the result cannot be loaded: %s", fault.From(err).Message)
}
