package rest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// NewLocation leaves the choice to the upstream, unless that is Glue, which makes none, or the broker mints
// credentials: an upstream that derives a location from the name would give a new table the folder of a renamed one.
func (b *backend) NewLocation(ctx context.Context, id model.Ident) (string, error) {
	base := b.catalog.DefaultLocation(id.Namespace)
	if !b.isGlue() && (base == "" || !slices.ContainsFunc(b.catalog.Storages(), mintsCredentials)) {
		return "", nil
	}
	properties, err := b.LoadNamespace(ctx, id.Namespace)
	if err != nil {
		return "", err
	}
	// Databricks places its tables itself, and gives a namespace the location "not_used".
	if base = cmp.Or(properties["location"], base); !strings.Contains(base, "/") {
		return "", nil
	}
	return backends.FreshLocation(base, id.Name), nil
}

// isGlue is false for the S3 Tables buckets that Glue also serves, which place their tables themselves.
func (b *backend) isGlue() bool {
	connection := b.catalog.Connection
	return connection.Auth != nil && connection.Auth.SigningName == "glue" && !strings.Contains(connection.RemoteCatalog, "s3tablescatalog")
}

func mintsCredentials(config *settings.Storage) bool {
	return config.Vending != nil && config.Vending.Provider != settings.ProviderNone && config.Vending.Provider != settings.ProviderRelay
}

func (b *backend) Create(ctx context.Context, kind model.Kind, id model.Ident, request backends.CreateRequest) (*backends.Object, error) {
	// Some upstreams answer a create with the table that has the name already, which the caller may have no right to.
	if _, err := b.Load(ctx, kind, id, backends.LoadOptions{RefsOnly: true}); err == nil {
		return nil, model.Taken(kind, kind, id)
	}
	vetted := map[string]any{"name": id.Name, "location": storage.Optional(request.Location)}
	if kind == model.KindTable {
		vetted["stage-create"] = request.Stage
	}
	body, err := withMembers(request.Body, vetted)
	if err != nil {
		return nil, err
	}
	object, err := b.createOrRegister(ctx, kind, &operation{endpoint: backends.EndpointsOf(kind).Create, id: id, body: body, mechanism: request.Mechanism}, request.Relay)
	if err == nil && request.Stage {
		// A request is signed after a load of its table, which a staged one does not have.
		object.MetadataLocation, object.ETag, object.Sign = "", "", nil
	}
	return object, err
}

func (b *backend) Register(ctx context.Context, kind model.Kind, id model.Ident, request backends.RegisterRequest) (*backends.Object, error) {
	body := map[string]any{"name": id.Name, "metadata-location": request.MetadataLocation}
	if kind == model.KindTable {
		body["overwrite"] = request.Overwrite
	}
	return b.createOrRegister(ctx, kind, &operation{endpoint: backends.EndpointsOf(kind).Register, id: id, body: body, mechanism: request.Mechanism}, request.Relay)
}

// createOrRegister sends op as the writing identity. It gets a reader's credentials with a second request.
func (b *backend) createOrRegister(ctx context.Context, kind model.Kind, op *operation, relay backends.Access) (*backends.Object, error) {
	if kind != model.KindTable {
		relay = backends.NoAccess
	}
	if b.borrowsWriter(relay) {
		return nil, b.noReader()
	}
	if relay == backends.WriteAccess {
		op.relay = relay
	}
	op.missingKind, op.conflict = model.KindNamespace, fault.AlreadyExists
	object, err := b.sendForObject(ctx, op)
	if err == nil && relay == backends.ReadAccess {
		// The table is made, so a failure here must not be the answer.
		if asReader, err := b.Load(ctx, kind, op.id, backends.LoadOptions{Relay: relay, Mechanism: op.mechanism}); err == nil {
			return asReader, nil
		}
	}
	return object, err
}

func (b *backend) sendForObject(ctx context.Context, op *operation) (*backends.Object, error) {
	op.returnsMetadata = true
	reply, config, err := b.send(ctx, op)
	if err != nil {
		return nil, err
	}
	return b.parseObject(op, reply, config)
}

func (b *backend) Rename(ctx context.Context, kind model.Kind, from, to model.Ident) error {
	config, err := b.loadConfig(ctx)
	if err != nil {
		return err
	}
	if err := config.checkAddressable(to); err != nil {
		return err
	}
	body := map[string]model.Ident{"source": from, "destination": to}
	err = b.sendAndDecode(ctx, &operation{endpoint: backends.EndpointsOf(kind).Rename, id: from, missingKind: kind, conflict: fault.AlreadyExists, body: body}, nil)
	if fault.IsAbsent(err) {
		if err := b.Exists(ctx, kind, from); err != nil {
			return err
		}
		return model.MissingNamespace(to.Namespace)
	}
	if fault.Is(err, fault.AlreadyExists) {
		// Each upstream words this differently. If the holder cannot be seen, the upstream's message is all there is.
		if holder, _ := b.kindAt(ctx, to); holder != "" {
			return backends.DestinationTakenError{From: from, To: to, Holder: holder}
		}
	}
	return err
}

func (b *backend) Drop(ctx context.Context, kind model.Kind, id model.Ident, purge bool) error {
	op := &operation{endpoint: backends.EndpointsOf(kind).Drop, id: id, missingKind: kind}
	if kind == model.KindTable {
		op.query = "purgeRequested=" + strconv.FormatBool(purge) // Lakekeeper and MinIO purge unless told not to
	}
	return b.sendAndDecode(ctx, op, nil)
}

func (b *backend) Unregister(ctx context.Context, id model.Ident) (*backends.Object, error) {
	return b.sendForObject(ctx, &operation{endpoint: backends.EndpointUnregisterTable, id: id, missingKind: model.KindTable})
}

func (b *backend) ReportMetrics(ctx context.Context, id model.Ident, report []byte) error {
	err := b.sendAndDecode(ctx, &operation{endpoint: backends.EndpointMetrics, id: id, missingKind: model.KindTable, body: report}, nil)
	if errors.Is(err, fault.Unsupported) {
		return nil // reports are optional
	}
	return err
}

// withMembers replaces members of a JSON object, and removes those whose new value is null. The others keep their text.
func withMembers(body []byte, replaced map[string]any) ([]byte, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(body, &members); err != nil || members == nil {
		return nil, fault.BadRequest.Wrap(err, "The request is not a JSON object")
	}
	for name, value := range replaced {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, fault.BadRequest.Wrap(err, "The request cannot be written as JSON")
		}
		if members[name] = text; string(text) == "null" {
			delete(members, name)
		}
	}
	out := append(make([]byte, 0, len(body)+256), '{')
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, name) // it was decoded as valid UTF-8
		out = append(append(out, ':'), members[name]...)
	}
	return append(out, '}'), nil
}
