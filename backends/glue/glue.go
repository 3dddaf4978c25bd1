// Package glue keeps table pointers in the AWS Glue Data Catalog, the way Iceberg's own GlueCatalog does, so that
// engines can go on using Glue directly.
//
// New returns a bridge.Driver, which also shows Glue's other tables as generic tables. A pointer moves by an update that
// names the VersionId that was read. Glue has no rename and no conditional delete, so both go through a placeholder.
//
// It may import backends, backends/bridge, backends/hivetable, backends/plain, backends/polling, backends/turns and internal.
package glue

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/turns"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/outbound"
	"icebroker/internal/storage"
)

type driver struct {
	catalog *model.Catalog
	client  *sdk.Client
	keys    aws.CredentialsProvider
	// catalogID is the account that owns the catalog, or nil for the caller's own.
	catalogID *string
	// lease is how long only its maker may delete a placeholder.
	lease time.Duration
	// databaseTurns orders the changes to a database, and the creations in it, because Glue puts no condition on either.
	databaseTurns turns.Tables
}

// NewReader is New for a caller that changes nothing.
func NewReader(catalog *model.Catalog) (bridge.Driver, error) { return New(catalog, nil) }

// New returns the driver of a catalog with a Glue connection. It does not use the network. The driver also implements
// backends.GenericTables.
func New(catalog *model.Catalog, replica *turns.Replica) (bridge.Driver, error) {
	connection := catalog.Connection
	httpClient, err := outbound.ClientWith(connection.TLS)
	if err != nil {
		return nil, fault.BadRequest.New("%v", err)
	}
	keys, err := storage.UpstreamIdentity(connection.Auth, httpClient).Credentials()
	if err != nil {
		return nil, fault.BadRequest.Wrap(err, "Cannot load the server's AWS configuration")
	}
	client := sdk.New(sdk.Options{
		Region: connection.Auth.SigningRegion, BaseEndpoint: storage.Optional(connection.URI), Credentials: keys, HTTPClient: ownBodies{httpClient},
		Retryer: aws.NopRetryer{}, // a mutation that is sent again can lose the race against itself
	})
	upstream := strings.Join([]string{connection.Type, connection.Auth.SigningRegion, connection.RemoteCatalog}, " ")
	return &driver{
		catalog: catalog, client: client, keys: keys, catalogID: storage.Optional(connection.RemoteCatalog),
		lease: placeholderLease, databaseTurns: replica.Tables(upstream, connection.Timeout.Or(backends.DefaultTimeout)),
	}, nil
}

func (*driver) Capabilities(context.Context) (backends.Capabilities, error) {
	return backends.Capabilities{Endpoints: backends.AllEndpoints}, nil
}

func (*driver) Close() error { return nil }
