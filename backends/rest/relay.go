package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const delegationHeader = "X-Iceberg-Access-Delegation"

var mechanismNames = map[backends.Mechanism]string{
	backends.Credentials:          "vended-credentials",
	backends.Signing:              "remote-signing",
	backends.CredentialsOrSigning: "vended-credentials,remote-signing",
}

// delegation returns the value of an operation's delegation header, or "" for none.
func (c *config) delegation(op *operation) string {
	if _, needed := c.needsDelegation.Load(op.endpoint); needed && (op.relay == backends.NoAccess || op.mechanism == backends.Signing) {
		return mechanismNames[backends.Credentials]
	}
	if op.relay == backends.NoAccess {
		return ""
	}
	return mechanismNames[op.mechanism]
}

// demandsDelegation reports a refusal for the lack of the header. BigLake in vending mode wants it even on a commit,
// while other upstreams refuse it from an identity to which they do not vend.
func demandsDelegation(r *reply) bool {
	return r.status == http.StatusBadRequest && bytes.Contains(r.body, []byte(delegationHeader+" header must be present")) &&
		!strings.Contains(r.sent.Get(delegationHeader), mechanismNames[backends.Credentials])
}

// sessionFor chooses the identity. The upstream vends at the level of whoever asks, so readers need one of their own.
func (b *backend) sessionFor(relay backends.Access) *session {
	if relay == backends.ReadAccess && b.reader != nil {
		return b.reader
	}
	return b.writer
}

// borrowsWriter reports that a reader's request goes as the writing identity, whose keys the reader must not get.
func (b *backend) borrowsWriter(relay backends.Access) bool {
	return relay == backends.ReadAccess && b.reader == nil
}

func (b *backend) noReader() error {
	return fault.BadRequest.Wrap(backends.ErrNoReader,
		"Catalog %q cannot relay storage credentials to a caller who may only read: set connection.reader-auth to a read-only identity at its upstream",
		b.catalog.Name)
}

// loadRelayed bypasses the cache, because a 304 would keep expired credentials alive.
func (b *backend) loadRelayed(ctx context.Context, op *operation, options backends.LoadOptions) (*backends.Object, error) {
	if options.CredentialsOnly {
		return b.renewCredentials(ctx, op)
	}
	object, err := b.readObject(ctx, op)
	if b.borrowsWriter(op.relay) && !errors.Is(err, backends.ErrNoReader) && (isBadRequest(err) || errors.Is(err, backends.ErrDenied)) {
		// The upstream vends nothing to the broker, so the reader misses nothing.
		return b.Load(ctx, model.KindTable, op.id, backends.LoadOptions{RefsOnly: options.RefsOnly})
	}
	return object, err
}

func (b *backend) readObject(ctx context.Context, op *operation) (*backends.Object, error) {
	reply, config, err := b.sendRead(ctx, op)
	if err != nil {
		return nil, err
	}
	return b.parseObject(op, reply, config)
}

// renewCredentials returns every key in Credentials, which is all that the answer to a renewal holds. Some upstreams
// vend only in a load's config.
func (b *backend) renewCredentials(ctx context.Context, load *operation) (*backends.Object, error) {
	renewal := *load
	renewal.endpoint, renewal.query = backends.EndpointCredentials, ""
	renewed, err := b.readObject(ctx, &renewal)
	if err == nil && len(renewed.Credentials) > 0 || err != nil && !errors.Is(err, fault.Unsupported) {
		return renewed, err
	}
	load.query = "snapshots=refs"
	object, err := b.readObject(ctx, load)
	if fault.IsAbsent(err) && renewed != nil {
		return renewed, nil // a staged table
	}
	if err != nil || !object.Vended || len(object.Credentials) > 0 {
		return object, err
	}
	summary, err := object.Summary()
	object.Credentials = []backends.StorageCredential{{Prefix: summary.Location, Config: object.Config}}
	return object, err
}

// addAccess gives an object the storage settings of a reply, with its keys or its signer if they were asked for.
func (b *backend) addAccess(object *backends.Object, e *envelope, op *operation, config *config) error {
	// An entry without a key would hide the keys that a client has of its own. Its settings still apply.
	settings, keyed := e.Config, []backends.StorageCredential(nil)
	for _, entry := range e.Credentials {
		if !holdsSecret(entry.Config) {
			settings = merged(entry.Config, settings)
		} else if entry.Prefix != "" { // Java rejects an empty one
			keyed = append(keyed, backends.StorageCredential{Prefix: entry.Prefix, Config: forwardable(entry.Config, op.relay)})
		}
	}
	level, vended := op.relay, len(keyed) > 0 || holdsSecret(settings)
	borrowed := b.borrowsWriter(level)
	if level != backends.NoAccess && (!vended || op.mechanism == backends.Signing || borrowed && op.mechanism != backends.Credentials) {
		object.Sign = b.signerIn(merged(config.settings, settings), config.base, level)
	}
	if borrowed && vended && object.Sign == nil {
		return b.noReader()
	}
	if borrowed || vended && object.Sign != nil {
		level = backends.NoAccess
	}
	object.Config = merged(config.storage, forwardable(settings, level))
	if level != backends.NoAccess {
		object.Credentials, object.Vended = keyed, vended
	}
	return nil
}

// signerIn returns the remote signer that a table's settings name, or nil if they name none on the upstream's origin.
func (b *backend) signerIn(settings map[string]string, base string, level backends.Access) func(context.Context, []byte) ([]byte, error) {
	if !strings.EqualFold(settings["s3.remote-signing-enabled"], "true") {
		return nil
	}
	address := cmp.Or(settings["signer.endpoint"], settings["s3.signer.endpoint"], "v1/aws/s3/sign")
	if !strings.Contains(address, "://") {
		address = strings.TrimRight(cmp.Or(settings["signer.uri"], settings["s3.signer.uri"], base), "/") + "/" + strings.TrimLeft(address, "/")
	}
	if !b.isOwnURL(address) {
		return nil
	}
	return func(ctx context.Context, request []byte) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, b.timeout)
		defer cancel()
		header := http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
		reply, err := b.sessionFor(level).send(ctx, &upstreamRequest{method: http.MethodPost, url: address, header: header, body: request, limit: maxErrorReply})
		if err != nil {
			return nil, b.transportError(err, false)
		}
		if reply.status != http.StatusOK {
			return nil, b.replyError(&operation{endpoint: backends.EndpointSign}, reply)
		}
		return reply.body, nil
	}
}
