package vending

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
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

// Sign has the upstream sign a request that stays inside the table's directory and within the caller's level. The
// upstream knows only the broker's identity, so it cannot check either.
func (u UpstreamSigner) Sign(ctx context.Context, request SignRequest) (*SignResponse, error) {
	call, err := parseCall(request)
	if err != nil {
		return nil, err
	}
	if call.deletesWithoutBody() {
		return nil, fault.BadRequest.New("A batch delete is signed only with its body")
	}
	dir, err := location.Parse(u.Location)
	if err != nil {
		return nil, err
	}
	storageSettings := &settings.Storage{Warehouse: u.Location}
	storageSettings.Endpoint = strings.TrimRight(u.Config["s3.endpoint"], "/")
	storageSettings.Region = cmp.Or(u.Config["s3.region"], u.Config["client.region"])
	storageSettings.PathStyleAccess = strings.EqualFold(u.Config["s3.path-style-access"], "true")
	vetted, err := call.vet(&scope{store: &store{settings: storageSettings}, places: placesAt(u.Write, dir)}, caller{write: u.Write})
	if err != nil {
		return nil, err
	}
	body, err := marshal(SignRequest{Region: request.Region, URI: vetted.URL.String(), Method: vetted.Method, Headers: vetted.Header, Body: request.Body})
	if err == nil {
		body, err = u.Send(ctx, body)
	}
	if err != nil {
		return nil, err
	}
	signed := &SignResponse{Write: call.writes()}
	if err := json.Unmarshal(body, signed); err != nil || signed.URI == "" {
		return nil, fault.Unavailable.Wrap(err, "The upstream's signer sent a reply that is not Iceberg's")
	}
	return signed, nil
}
