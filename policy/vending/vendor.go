// Package vending gives engines short-lived access to one table's files: as a credential that the cloud itself
// confines, or as a signature on one S3 request.
//
// A Vendor serves one catalog. Given a policy.Permit, it answers a Request with a Grant, or a SignRequest with a
// SignResponse. It groups a table's directories into scopes, and has the provider's minter make one credential for
// each.
//
// It may import policy, cache and internal.
package vending

import (
	"context"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// Vendor serves one revision of a catalog.
type Vendor struct {
	catalog *model.Catalog
	routes  storage.Routes
	stores  map[*settings.Storage]*store
	common  map[string]string
	// minted is cached separately from grants, so that renaming a table does not mint new credentials for the same
	// files.
	minted *expiringCache[mintKey, []*mintedCredential]
	grants *expiringCache[grantKey, *Grant]
	// strictStores says, for each bucket that an upstream signs for, whether a signature confines a writer there.
	strictStores *expiringCache[string, confinedWrites]
}

// store holds the client settings and the minter of one settings.Storage.
type store struct {
	settings *settings.Storage
	config   map[string]string
	minter   func() (minter, error)
}

// caller is the part of a permit that a credential depends on.
type caller struct {
	principal string
	write     bool
}

type mintKey struct {
	caller
	locations, readOnly string
}

type grantKey struct {
	mintKey
	signing, eachDirectory             bool
	credentialsPath, signPath, baseURI string
}

// Request asks for access to one table.
type Request struct {
	// Locations are the table's directories, its own first, already vetted and spelled as in its metadata.
	Locations []string
	// ReadOnly are further directories, which even a writer may only read and list. What lies in Locations stays writable.
	ReadOnly []string
	// CredentialsPath and SignPath are relative routes, such as v1/lake/namespaces/a/tables/t/credentials.
	CredentialsPath, SignPath string
	// BaseURI is the catalog's absolute URI. Without it, a signing client uses the one that it was given.
	BaseURI string
	// WantsSigning and WantsCredentials are preferences: the provider decides what is possible.
	WantsSigning, WantsCredentials bool
	// EachDirectory lists a credential once for each of its directories. Java refuses that when it renews one.
	EachDirectory bool
}

// New makes no request: each provider's client is built on first use.
func New(catalog *model.Catalog) *Vendor {
	v := &Vendor{
		catalog: catalog, routes: storage.NewRoutes(&catalog.CatalogSettings), stores: map[*settings.Storage]*store{},
		minted: newExpiringCache[mintKey, []*mintedCredential](), grants: newExpiringCache[grantKey, *Grant](),
		strictStores: newExpiringCache[string, confinedWrites](),
	}
	for _, storageSettings := range catalog.Storages() {
		mint := storage.Lazy(func() (minter, error) { return newMinter(storageSettings) })
		v.stores[storageSettings] = &store{storageSettings, clientConfig(storageSettings), mint}
	}
	v.common = commonConfig(v.stores)
	return v
}

// ClientConfig returns the settings that hold for every table of the catalog. They are shared, and never secret.
func (v *Vendor) ClientConfig() map[string]string { return v.common }

// TableConfig returns the settings for the storage of one location. They are shared, and never secret.
func (v *Vendor) TableConfig(location string) map[string]string {
	if route, at, err := v.routes.Find(location); err == nil && settings.IsCloud(at.Scheme) {
		return v.stores[route.Settings].config
	}
	return nil
}

// Provider returns the provider for a location: settings.ProviderNone where there is nothing to vend, and "" if the
// catalog declares none.
func (v *Vendor) Provider(location string) string {
	route, at, err := v.routes.Find(location)
	switch {
	case at.Scheme != "" && !settings.IsCloud(at.Scheme):
		return settings.ProviderNone
	case err == nil:
		return route.Settings.Provider()
	case len(v.routes) == 0 && v.catalog.Storage != nil:
		return v.catalog.Storage.Provider()
	}
	return ""
}

func (v *Vendor) vend(ctx context.Context, who caller, request Request) (*Grant, error) {
	if len(request.Locations) == 0 {
		return nil, fault.BadRequest.New("The table has no location to vend credentials for")
	}
	key := grantKey{
		mintKey: newMintKey(who, request.Locations, request.ReadOnly), signing: request.WantsSigning && !request.WantsCredentials,
		credentialsPath: request.CredentialsPath, signPath: request.SignPath, baseURI: request.BaseURI, eachDirectory: request.EachDirectory,
	}
	grant, _, err := v.grants.get(ctx, key, func(ctx context.Context) (*Grant, time.Time, error) {
		scopes, err := v.scopes(who, request.Locations, request.ReadOnly)
		if err != nil {
			return nil, time.Time{}, err
		}
		if len(scopes) > 0 && (scopes[0].provider() == settings.ProviderSign || key.signing && scopes[0].canSign()) {
			return signingGrant(scopes[0].config, who, request), time.Now().Add(defaultLifetime), nil
		}
		credentials, until, err := v.credentialsFor(ctx, who, request.Locations, request.ReadOnly)
		if err != nil {
			return nil, until, err
		}
		return credentialGrant(v.TableConfig(request.Locations[0]), credentials, who, request), until, nil
	})
	return grant, err
}

// newMintKey joins the locations with a newline, which no valid location holds.
func newMintKey(who caller, locations, readOnly []string) mintKey {
	return mintKey{who, strings.Join(locations, "\n"), strings.Join(readOnly, "\n")}
}

// credentialsFor returns a credential for each scope of a table, and the time until which they may be handed out.
func (v *Vendor) credentialsFor(ctx context.Context, who caller, locations, readOnly []string) ([]*mintedCredential, time.Time, error) {
	return v.minted.get(ctx, newMintKey(who, locations, readOnly), func(ctx context.Context) ([]*mintedCredential, time.Time, error) {
		until := time.Now().Add(defaultLifetime)
		scopes, err := v.scopes(who, locations, readOnly)
		if err != nil {
			return nil, until, err
		}
		var dirs location.Set
		for _, scope := range scopes {
			dirs = append(dirs, scope.all()...)
		}
		if len(dirs) > maxPlaces {
			return nil, until, tooManyPlaces(dirs)
		}
		scopes = mintable(scopes)
		credentials := make([]*mintedCredential, len(scopes))
		for i, scope := range scopes {
			if credentials[i], err = scope.mint(ctx, who); err != nil {
				return nil, until, err
			}
			if own := reusableUntil(credentials[i].expires); i == 0 || own.Before(until) {
				until = own
			}
		}
		return credentials, until, nil
	})
}

func (v *Vendor) noProvider(location string) error {
	return fault.BadRequest.New("Catalog %s cannot vend credentials for %s: set storage.vending.provider to sts, sign, r2, "+
		"gcs, azure or oss, or to none if engines bring their own keys", v.catalog.Name, location)
}
