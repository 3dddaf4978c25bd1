package rest

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// operation describes one use of an endpoint of the upstream.
type operation struct {
	endpoint backends.Endpoint
	id       model.Ident
	// missingKind is what a 404 reports as missing: the table or view, or for a create its namespace. It is empty if a
	// 404 cannot mean that an object is absent.
	missingKind model.Kind
	// conflict is what a 409 means, if the upstream does not say it in Iceberg's words.
	conflict fault.Kind

	planID, query string
	// body is bytes to send as they are, or a value to encode.
	body      any
	relay     backends.Access
	mechanism backends.Mechanism
	// cached is an earlier reply to the same load.
	cached *cachedLoad
	// returnsMetadata is set if the reply holds metadata, which has its own size limit.
	returnsMetadata bool
}

func (op *operation) mutates() bool { return op.endpoint.Mutates() }

func (op *operation) missing() error { return model.Missing(op.missingKind, op.id) }

// send returns a successful reply, or a fault.
func (b *backend) send(ctx context.Context, op *operation) (*reply, *config, error) {
	config, err := b.loadConfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	outgoing, err := b.prepare(config, op)
	if err != nil {
		return nil, nil, err
	}
	session := b.sessionFor(op.relay)
	reply, err := session.send(ctx, outgoing)
	if err == nil && demandsDelegation(reply) {
		config.needsDelegation.Store(op.endpoint, true)
		outgoing.header.Set(delegationHeader, config.delegation(op))
		reply, err = session.send(ctx, outgoing)
	}
	if err != nil {
		return nil, nil, b.transportError(err, op.mutates())
	}
	switch reply.status {
	case http.StatusOK, http.StatusCreated, http.StatusNoContent:
		if isUnknownOperation(reply.body) {
			return nil, nil, b.notOffered(op)
		}
		return reply, config, nil
	case http.StatusNotModified:
		if outgoing.header.Get("If-None-Match") != "" {
			return reply, config, nil
		}
	}
	return nil, nil, b.replyError(op, reply)
}

func (b *backend) prepare(config *config, op *operation) (*upstreamRequest, error) {
	if !config.supportsKind(op.missingKind) {
		return nil, op.missing()
	}
	if !config.offered.Has(op.endpoint) {
		return nil, b.notOffered(op)
	}
	if err := config.checkAddressable(op.id); err != nil {
		if op.mutates() {
			return nil, err
		}
		return nil, op.missing()
	}
	outgoing := &upstreamRequest{method: op.endpoint.Method(), url: config.expand(op.endpoint, op.id), header: http.Header{"Accept": {"application/json"}}, limit: maxOtherReply}
	outgoing.url = strings.Replace(outgoing.url, "{plan-id}", model.Escape(op.planID), 1)
	if op.query != "" {
		outgoing.url += "?" + op.query
	}
	if op.returnsMetadata {
		outgoing.limit = maxMetadataReply
	}
	if mechanisms := config.delegation(op); mechanisms != "" {
		outgoing.header.Set(delegationHeader, mechanisms)
	}
	if op.cached != nil {
		outgoing.expectedSize = len(op.cached.body)
		if op.cached.etag != "" {
			outgoing.header.Set("If-None-Match", op.cached.etag)
		}
	}
	return outgoing, outgoing.setBody(op.body)
}

func (r *upstreamRequest) setBody(body any) (err error) {
	switch body := body.(type) {
	case nil:
		return nil
	case []byte:
		r.body = body
	default:
		if r.body, err = json.Marshal(body); err != nil {
			return fault.BadRequest.Wrap(err, "The request cannot be written as JSON")
		}
	}
	r.header.Set("Content-Type", "application/json")
	return nil
}

// sendRead is send for a read. An upstream without nested namespaces answers 400 for one, but engines probe for names
// such as db.t.snapshots and must hear that they are absent.
func (b *backend) sendRead(ctx context.Context, op *operation) (*reply, *config, error) {
	reply, config, err := b.send(ctx, op)
	if namespace := op.id.Namespace; isBadRequest(err) && len(namespace) > 1 {
		_, _, nested := b.send(ctx, loadNamespace(namespace))
		_, _, top := b.send(ctx, loadNamespace(namespace[:1]))
		if (isBadRequest(nested) || fault.IsAbsent(nested)) && (top == nil || fault.IsAbsent(top)) {
			return nil, nil, op.missing()
		}
	}
	return reply, config, err
}

func isBadRequest(err error) bool {
	return err != nil && fault.From(err).Kind.Status == http.StatusBadRequest
}

// sendAndDecode decodes the reply into result, which is nil for an operation that answers with no content.
func (b *backend) sendAndDecode(ctx context.Context, op *operation, result any) error {
	send := b.sendRead
	if op.mutates() {
		send = b.send
	}
	reply, _, err := send(ctx, op)
	if err != nil {
		return err
	}
	if err := decodeAnswer(op.endpoint, reply.body, result); err != nil {
		return b.malformed(err, op.mutates())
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
