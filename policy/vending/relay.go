package vending

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// Relayed wraps an upstream's filtered settings and credentials, so that they are refreshed through the broker.
func Relayed(config map[string]string, credentials []Credential, credentialsPath string) *Grant {
	grant := &Grant{Config: merged(config), Credentials: slices.Clone(credentials)}
	grant.encode(credentialsPath)
	grant.Tag = ""
	return grant
}

// RelayedSigning sends a client to the broker for the signatures that an upstream makes.
func RelayedSigning(config map[string]string, write bool, request Request) *Grant {
	grant := signingGrant(config, caller{write: write}, request)
	grant.Tag = ""
	return grant
}

// UpstreamSigner is an upstream that signs S3 requests for one table.
type UpstreamSigner struct {
	// Location is the table's directory, and Config the upstream's client settings for it.
	Location string
	Config   map[string]string
	// Write is set if the caller may change the table's files.
	Write bool
	// Send takes and returns the protocol's JSON.
	Send func(ctx context.Context, request []byte) ([]byte, error)
}

// IsOnAWS reports whether an upstream's client settings lead to AWS, where a signature is known to confine a writer.
func IsOnAWS(config map[string]string) bool { return storage.OnAWS(relayedStorage(config)) }

func relayedStorage(config map[string]string) *settings.Storage {
	relayed := &settings.Storage{}
	relayed.Endpoint = strings.TrimRight(config["s3.endpoint"], "/")
	relayed.Region = cmp.Or(config["s3.region"], config["client.region"])
	relayed.PathStyleAccess = strings.EqualFold(config["s3.path-style-access"], "true")
	return relayed
}

var (
	errUnboundDelete = fault.BadRequest.New("A batch delete is signed only with its body, and only if the upstream's signature covers that")
	errLaxRelay      = fault.BadRequest.New("The store obeys parts of a request that are not signed, so a write that the upstream signs could " +
		"reach other tables' files. Let the upstream vend credentials, or give the catalog storage with the provider sts or sign")
)

// SignRelayed has the upstream sign a request that stays inside the table's directory and within the caller's level.
// The upstream knows only the broker's identity, so it cannot check either.
func (v *Vendor) SignRelayed(ctx context.Context, upstream UpstreamSigner, request SignRequest) (*SignResponse, error) {
	call, err := parseCall(request)
	if err != nil {
		return nil, err
	}
	if call.deletesWithoutBody() {
		return nil, errUnboundDelete
	}
	dir, err := location.Parse(upstream.Location)
	if err != nil {
		return nil, err
	}
	route := storage.Route{Top: dir, Settings: relayedStorage(upstream.Config)}
	route.Settings.Warehouse = upstream.Location
	vetted, err := call.vet(&scope{store: &store{settings: route.Settings}, places: placesAt(upstream.Write, dir)}, caller{write: upstream.Write})
	if err == nil && call.writes() && !storage.OnAWS(route.Settings) {
		err = v.requireStrictStore(ctx, upstream, route, call)
	}
	if err != nil {
		return nil, err
	}
	signed, err := upstream.sign(ctx, vetted, request.Region, request.Body)
	if err == nil {
		signed.Write = call.writes()
	}
	return signed, err
}

// confinedWrites says which writes a store has been seen to hold to an upstream's signature.
type confinedWrites struct{ plain, batchDeletes bool }

// requireStrictStore tests a store with the upstream's signatures, in the table's directory.
func (v *Vendor) requireStrictStore(ctx context.Context, upstream UpstreamSigner, route storage.Route, call *s3Call) error {
	confined, _, err := v.strictStores.get(ctx, route.Settings.Endpoint+"/"+route.Top.Host, func(ctx context.Context) (confinedWrites, time.Time, error) {
		var signsDeletes atomic.Bool
		probe := signatureProbe{route: route, sign: func(request *http.Request, body string) error {
			setPayload(request, body)
			signed, err := upstream.sign(request.Context(), request, storage.Region(route.Settings), body)
			if body != "" {
				if signsDeletes.Store(err == nil); fault.IsRefusal(err) {
					return errUnboundDelete // Nessie signs none
				}
			}
			if err != nil {
				return err
			}
			for name, values := range signed.Headers {
				request.Header[http.CanonicalHeaderKey(name)] = values
			}
			return nil
		}}
		strict, err := probe.run(ctx, storage.OpenAs(route, func(request *http.Request) error { return probe.sign(request, "") }))
		return confinedWrites{strict, strict && signsDeletes.Load()}, time.Now().Add(defaultLifetime), err
	})
	switch {
	case err != nil:
		return err
	case !confined.plain:
		return errLaxRelay
	case call.query.Has("delete") && !confined.batchDeletes:
		return errUnboundDelete
	}
	return nil
}

func (u UpstreamSigner) sign(ctx context.Context, request *http.Request, region, body string) (*SignResponse, error) {
	header := request.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !strings.HasPrefix(name, "X-Amz-") })
	text, err := marshal(SignRequest{Region: region, URI: request.URL.String(), Method: request.Method, Headers: header, Body: body})
	if err == nil {
		text, err = u.Send(ctx, text)
	}
	if err != nil {
		return nil, err
	}
	signed := &SignResponse{}
	if err := json.Unmarshal(text, signed); err != nil || signed.URI == "" {
		return nil, fault.Unavailable.Wrap(err, "The upstream's signer sent a reply that is not Iceberg's")
	}
	// A signer that ignores the body's hash would let the client delete other keys than it showed.
	if request.URL.Query().Has("delete") && !signed.has(payloadHeader, header.Get(payloadHeader)) {
		return nil, errUnboundDelete
	}
	return signed, nil
}

func (r *SignResponse) has(header, value string) bool {
	for name, values := range r.Headers {
		if strings.EqualFold(name, header) {
			return slices.Equal(values, []string{value})
		}
	}
	return false
}
