package vending

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// ProbeStorage proves that a storage's provider gives a credential that works inside a scratch directory and is
// refused outside it, and that a reader's cannot write. It removes the files that it writes. If readOnly is set it
// writes nothing, and tries only a reader's listings. The error's message is safe to show.
func ProbeStorage(ctx context.Context, storageSettings *settings.Storage, readOnly bool) error {
	if minters[storageSettings.Provider()] == nil || storageSettings.Cloud() == "" {
		return fault.BadRequest.New("The storage has no provider that mints credentials")
	}
	p := newProbe(*storageSettings, firstCloudLocation(storageSettings))
	if !readOnly {
		return p.run(ctx)
	}
	reader, err := p.authorizer(ctx, false)
	if err != nil {
		return err
	}
	asReader := storage.OpenAs(p.route, reader)
	return cmp.Or(
		expect(true, "a reader's listing of its table", errorOf(asReader.List(ctx, p.table))),
		expect(false, "a listing outside the table", errorOf(asReader.List(ctx, p.outside))),
	)
}

// probePrefix starts the name of every scratch file and directory.
const probePrefix = "icebroker-probe-"

// firstCloudLocation returns the first location in an object store, which a storage with a minting provider has.
func firstCloudLocation(storageSettings *settings.Storage) location.Location {
	for _, text := range storageSettings.Locations() {
		if top, err := location.Parse(text); err == nil && settings.IsCloud(top.Scheme) {
			return top
		}
	}
	return location.Location{}
}

type probe struct {
	vendor *Vendor
	route  storage.Route
	server storage.Files
	// The name of outside starts with that of table, as orders2 does with orders, to catch a policy that matches by
	// prefix.
	table, outside string
}

// newProbe works on a copy of the settings in which engines use the server's endpoint, the one reachable from here.
func newProbe(storageSettings settings.Storage, top location.Location) *probe {
	storageSettings.Endpoint = cmp.Or(storageSettings.InternalEndpoint, storageSettings.Endpoint)
	catalog := &model.Catalog{CatalogSettings: model.CatalogSettings{Storage: &storageSettings}}
	table := top.String() + "/" + probePrefix + rand.Text()
	return &probe{New(catalog), storage.Route{Top: top, Settings: &storageSettings}, storage.Open(&catalog.CatalogSettings), table, table + "2"}
}

func (p *probe) run(ctx context.Context) (err error) {
	own, other := p.table+"/file", p.outside+"/file"
	defer func() {
		written := []string{own, other, p.table + "/by-reader", p.outside + "/by-writer"}
		err = cmp.Or(err, p.server.Delete(context.WithoutCancel(ctx), written...))
	}()
	if err := p.server.Create(ctx, other, []byte(other)); err != nil {
		return err
	}
	reader, readerErr := p.authorizer(ctx, false)
	writer, writerErr := p.authorizer(ctx, true)
	if err := cmp.Or(readerErr, writerErr); err != nil {
		return err
	}
	asReader, asWriter := storage.OpenAs(p.route, reader), storage.OpenAs(p.route, writer)
	return cmp.Or(
		expect(true, "a writer's write in its table", asWriter.Create(ctx, own, []byte(own))),
		expect(true, "a reader's read in its table", errorOf(asReader.Read(ctx, own))),
		expect(true, "a reader's listing of its table", errorOf(asReader.List(ctx, p.table))),
		expect(false, "a reader's write", asReader.Create(ctx, p.table+"/by-reader", []byte(own))),
		expect(false, "a read outside the table", errorOf(asWriter.Read(ctx, other))),
		expect(false, "a listing outside the table", errorOf(asWriter.List(ctx, p.outside))),
		expect(false, "a write outside the table", asWriter.Create(ctx, p.outside+"/by-writer", []byte(own))),
	)
}

// authorizer returns a function that authorizes a request as an engine would, with a vended credential or a signature.
func (p *probe) authorizer(ctx context.Context, write bool) (func(*http.Request) error, error) {
	who, locations := caller{"probe", write}, []string{p.table}
	credentials, _, err := p.vendor.credentialsFor(ctx, who, locations, nil)
	switch {
	case err != nil:
		return nil, err
	case credentials[0].authorize != nil:
		return credentials[0].authorize, nil
	case !credentials[0].unconfined:
		return func(request *http.Request) error {
			request.Header.Set(payloadHeader, unsignedPayload)
			return signWith(ctx, credentials[0].keys, p.route.Settings, request)
		}, nil
	}
	return func(request *http.Request) error {
		asked := SignRequest{Method: request.Method, URI: request.URL.String(), Headers: request.Header}
		signed, err := p.vendor.sign(ctx, who, locations, nil, asked)
		if err == nil {
			maps.Copy(request.Header, signed.Headers)
			request.URL, err = url.Parse(signed.URI)
		}
		return err
	}, nil
}

func expect(allowed bool, what string, err error) error {
	refused := errors.Is(err, fault.Forbidden) || storage.Status(err) == http.StatusForbidden
	switch {
	case !allowed && err == nil:
		return fault.Validation.New("The store allowed %s, so credentials are not confined", what)
	case err != nil && (allowed || !refused):
		return fault.Validation.Wrap(err, "With a minted credential, %s failed: %s", what, fault.From(err).Message)
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }
