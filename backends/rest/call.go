package rest

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// call is one operation of the specification.
type call struct {
	endpoint backends.Endpoint
	id       model.Ident
	// needs is the kind of id that a 404 reports as missing: for a create, its namespace. If empty, nothing can be.
	needs model.Kind
	// conflict is what a 409 means, if the upstream does not say it in Iceberg's words.
	conflict fault.Kind

	query string
	// body is bytes to send as they are, or a value to encode.
	body  any
	relay backends.Access
	// cached is an earlier reply to the same call.
	cached *cachedLoad
	// large is set if the reply holds metadata.
	large bool
}

func (c *call) mutates() bool { return c.endpoint.Mutates() }

func (c *call) missing() error { return model.Missing(c.needs, c.id) }

// send returns a successful reply, or a fault.
func (b *backend) send(ctx context.Context, c *call) (*reply, *config, error) {
	config, err := b.loadConfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	e, err := b.prepare(config, c)
	if err != nil {
		return nil, nil, err
	}
	session, err := b.sessionFor(c.relay)
	if err != nil {
		return nil, nil, err
	}
	reply, err := session.send(ctx, e)
	if err != nil {
		return nil, nil, b.transportError(err, c.mutates())
	}
	switch reply.status {
	case http.StatusOK, http.StatusCreated, http.StatusNoContent:
		if isUnknownOperation(reply.body) {
			return nil, nil, b.notOffered(c)
		}
		return reply, config, nil
	case http.StatusNotModified:
		if e.header.Get("If-None-Match") != "" {
			return reply, config, nil
		}
	}
	return nil, nil, b.replyError(c, reply)
}

func (b *backend) prepare(config *config, c *call) (*exchange, error) {
	if !config.holds(c.needs) {
		return nil, c.missing()
	}
	if !config.offered.Has(c.endpoint) {
		return nil, b.notOffered(c)
	}
	if err := config.check(c.id); err != nil {
		if c.mutates() {
			return nil, err
		}
		return nil, c.missing()
	}
	e := &exchange{method: c.endpoint.Method(), url: config.expand(c.endpoint, c.id), header: http.Header{"Accept": {"application/json"}}, limit: maxOtherReply}
	if c.query != "" {
		e.url += "?" + c.query
	}
	if c.large {
		e.limit = maxMetadataReply
	}
	if c.relay != backends.NoAccess {
		e.header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	}
	if c.cached != nil {
		e.expect = len(c.cached.body)
		if c.cached.etag != "" {
			e.header.Set("If-None-Match", c.cached.etag)
		}
	}
	return e, e.setBody(c.body)
}

func (e *exchange) setBody(body any) (err error) {
	switch body := body.(type) {
	case nil:
		return nil
	case []byte:
		e.body = body
	default:
		if e.body, err = json.Marshal(body); err != nil {
			return fault.BadRequest.Wrap(err, "The request cannot be written as JSON")
		}
	}
	e.header.Set("Content-Type", "application/json")
	return nil
}

// read is send for an upstream that may be flat. Such a one calls a nested namespace a bad request, but engines probe
// for db.t.snapshots and need to hear that it is absent.
func (b *backend) read(ctx context.Context, c *call) (*reply, *config, error) {
	reply, config, err := b.send(ctx, c)
	if namespace := c.id.Namespace; isBadRequest(err) && len(namespace) > 1 {
		_, _, nested := b.send(ctx, loadNamespace(namespace))
		_, _, top := b.send(ctx, loadNamespace(namespace[:1]))
		if (isBadRequest(nested) || fault.IsAbsent(nested)) && (top == nil || fault.IsAbsent(top)) {
			return nil, nil, c.missing()
		}
	}
	return reply, config, err
}

func isBadRequest(err error) bool {
	return err != nil && fault.From(err).Kind.Status == http.StatusBadRequest
}

// exchange sends a call and decodes its reply into result, which is nil for an operation that answers with no content.
func (b *backend) exchange(ctx context.Context, c *call, result any) error {
	send := b.read
	if c.mutates() {
		send = b.send
	}
	reply, _, err := send(ctx, c)
	if err != nil {
		return err
	}
	if err := decodeAnswer(c.endpoint, reply.body, result); err != nil {
		return b.malformed(err, c.mutates())
	}
	return nil
}

func decode(body []byte, result any) error {
	return json.Unmarshal(body, result, jsontext.AllowDuplicateNames(true))
}

// properties is a map of strings in which some upstreams write numbers, booleans and nulls.
type properties map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (p *properties) UnmarshalJSON(text []byte) error {
	var raw map[string]jsontext.Value
	if err := decode(text, &raw); err != nil {
		return err
	}
	*p = make(properties, len(raw))
	for key, value := range raw {
		if unquoted, err := jsontext.AppendUnquote(nil, value); err == nil {
			(*p)[key] = string(unquoted)
		} else if value.Kind() != 'n' {
			(*p)[key] = string(value)
		}
	}
	return nil
}
