package managementapi

import (
	"cmp"
	"slices"
	"strings"

	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// connectionInfo is the union of Polaris's kinds of ConnectionConfigInfo.
type connectionInfo struct {
	Type          string            `json:"connectionType"`
	URI           string            `json:"uri,omitempty"`
	Auth          *authInfo         `json:"authenticationParameters,omitempty"`
	Properties    map[string]string `json:"properties,omitempty"`
	RemoteCatalog string            `json:"remoteCatalogName,omitempty"`
	Warehouse     string            `json:"warehouse,omitempty"`
}

// authInfo is the union of Polaris's kinds of AuthenticationParameters. Its secrets are never rendered.
type authInfo struct {
	Type            string          `json:"authenticationType"`
	TokenURI        string          `json:"tokenUri,omitempty"`
	ClientID        string          `json:"clientId,omitempty"`
	ClientSecret    settings.Secret `json:"clientSecret,omitempty"`
	Scopes          []string        `json:"scopes,omitempty"`
	BearerToken     settings.Secret `json:"bearerToken,omitempty"`
	RoleARN         *string         `json:"roleArn,omitzero"`
	RoleSessionName string          `json:"roleSessionName,omitempty"`
	ExternalID      string          `json:"externalId,omitempty"`
	SigningRegion   string          `json:"signingRegion,omitempty"`
	SigningName     string          `json:"signingName,omitempty"`
	SessionPolicy   string          `json:"sessionPolicy,omitempty"`
}

const (
	headerPrefix = "header."
	// hiveWarehouse is the note that remembers which allowed location was given as a Hive connection's warehouse.
	hiveWarehouse = "hiveWarehouse"
)

// Polaris's connection types. Each has fields of its own.
const (
	polarisREST   = "ICEBERG_REST"
	polarisHive   = "HIVE"
	polarisHadoop = "HADOOP"
)

var authTypes = map[string]string{"OAUTH": settings.AuthOAuth2, "BEARER": settings.AuthBearer, "SIGV4": settings.AuthSigV4, "GCP": settings.AuthGoogle, "IMPLICIT": ""}

func polarisAuthType(own string) string {
	for name, candidate := range authTypes {
		if candidate == own {
			return name
		}
	}
	return ""
}

// fromConnection returns nil for a type of catalog that has no connection in Polaris.
func fromConnection(stored *model.Catalog) *connectionInfo {
	polarisType := registry.TypeOf(stored).PolarisName
	if polarisType == "" {
		return nil
	}
	connection, storage := stored.Connection, cmp.Or(stored.Storage, &settings.Storage{})
	info := &connectionInfo{Type: polarisType, URI: connection.URI, Auth: fromAuth(connection.Auth)}
	if polarisType != polarisREST {
		info.Warehouse = cmp.Or(storage.Notes[hiveWarehouse], storage.Warehouse)
		return info
	}
	info.RemoteCatalog, info.Properties = connection.RemoteCatalog, map[string]string{}
	if connection.Prefix != "" {
		info.Properties["prefix"] = connection.Prefix
	}
	for name := range connection.Headers {
		info.Properties[headerPrefix+name] = settings.Masked
	}
	return info
}

// fromAuth shows Kerberos and SASL PLAIN as IMPLICIT, which is how Polaris has them.
func fromAuth(auth *settings.Auth) *authInfo {
	auth = cmp.Or(auth, &settings.Auth{})
	info := &authInfo{
		Type: cmp.Or(polarisAuthType(auth.Type), "IMPLICIT"), TokenURI: auth.TokenURI, ClientID: auth.ClientID,
		RoleSessionName: auth.RoleSessionName, ExternalID: auth.ExternalID, SigningRegion: auth.SigningRegion,
		SigningName: auth.SigningName, SessionPolicy: auth.SessionPolicy,
	}
	switch auth.Type {
	case settings.AuthOAuth2:
		info.Scopes = auth.Scopes
	case settings.AuthSigV4:
		info.RoleARN = new(auth.RoleARN)
	}
	return info
}

func (i *connectionInfo) apply(connection *settings.Connection, storage *settings.Storage) error {
	row := slices.IndexFunc(registry.Types, func(t registry.BackendType) bool { return t.PolarisName == i.Type })
	if i.Type == "" || row < 0 {
		return fault.BadRequest.New("connectionType %q is not supported: use ICEBERG_REST, HIVE or HADOOP. BigQuery has an Iceberg REST endpoint", i.Type)
	}
	connection.Type = registry.Types[row].Name
	switch i.Type {
	case polarisREST:
		connection.URI, connection.RemoteCatalog = i.URI, i.RemoteCatalog
	case polarisHadoop: // its tables are found in the warehouse, and the URI says nothing more
		setWarehouse(storage, cmp.Or(i.Warehouse, storage.Warehouse))
	case polarisHive:
		if connection.URI = i.URI; i.Warehouse != "" && !slices.Contains(storage.Locations(), i.Warehouse) {
			storage.AllowedLocations = append(storage.AllowedLocations, i.Warehouse)
			if storage.Notes == nil {
				storage.Notes = map[string]string{}
			}
			storage.Notes[hiveWarehouse] = i.Warehouse
		}
	}
	if i.Auth != nil && !settings.Equal(i.Auth, fromAuth(connection.Auth)) {
		if err := i.Auth.apply(connection); err != nil {
			return err
		}
	}
	return i.applyProperties(connection)
}

func (i *connectionInfo) applyProperties(connection *settings.Connection) error {
	if i.Properties == nil {
		return nil
	}
	connection.Prefix, connection.Headers = i.Properties["prefix"], nil
	for key, value := range i.Properties {
		name, isHeader := strings.CutPrefix(key, headerPrefix)
		if !isHeader && key != "prefix" {
			return fault.BadRequest.New("The connection property %q is not supported: only prefix and header.* are. "+
				"Every other setting is under /api/icebroker/v1/catalogs/{name}", key)
		}
		if isHeader {
			if connection.Headers == nil {
				connection.Headers = map[string]settings.Secret{}
			}
			connection.Headers[name] = settings.Secret(value)
		}
	}
	return nil
}

// apply keeps what Polaris's API cannot say, and a secret that is omitted, while the type stays the same.
func (i *authInfo) apply(connection *settings.Connection) error {
	kind, known := authTypes[i.Type]
	if !known {
		return fault.BadRequest.New("authenticationType %q is not one of OAUTH, BEARER, SIGV4, GCP and IMPLICIT", i.Type)
	}
	if kind == "" {
		connection.Auth = nil
		return nil
	}
	if connection.Auth == nil || connection.Auth.Type != kind {
		connection.Auth = &settings.Auth{Type: kind}
	}
	auth := connection.Auth
	auth.TokenURI, auth.ClientID, auth.Scopes = i.TokenURI, i.ClientID, i.Scopes
	auth.ClientSecret, auth.Token = cmp.Or(i.ClientSecret, auth.ClientSecret), cmp.Or(i.BearerToken, auth.Token)
	auth.RoleARN, auth.RoleSessionName, auth.ExternalID = *cmp.Or(i.RoleARN, new("")), i.RoleSessionName, i.ExternalID
	auth.SigningRegion, auth.SigningName, auth.SessionPolicy = i.SigningRegion, i.SigningName, i.SessionPolicy
	return nil
}
