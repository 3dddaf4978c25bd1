package vending

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// scope is the directories of a table that one credential can cover.
type scope struct {
	*store
	places
	// prefix is what the directories' spellings have in common. Clients choose a credential by it.
	prefix string
	// parts holds a scope for each directory.
	parts []*scope
}

// mintedCredential is one minted credential.
type mintedCredential struct {
	scope *scope
	// config holds the credential under the keys that clients read. It is nil for one that only signs.
	config  map[string]string
	expires time.Time
	// keys is set for an S3 API; authorize, for any other.
	keys      aws.Credentials
	authorize func(*http.Request) error
	// unconfined marks the server's own keys. With those, only the signer's checks keep a caller inside the table.
	unconfined bool
}

// minter asks a cloud for a credential that opens the directories and nothing else.
type minter func(ctx context.Context, who caller, open places) (*mintedCredential, error)

var minters = map[string]func(*settings.Storage) (minter, error){
	settings.ProviderSTS: newSTS, settings.ProviderSign: newSigningKeys, settings.ProviderR2: newR2,
	settings.ProviderGCS: newGCS, settings.ProviderAzure: newAzure, settings.ProviderOSS: newOSS,
}

func newMinter(storageSettings *settings.Storage) (minter, error) {
	return minters[storageSettings.Provider()](storageSettings)
}

// scopes checks locations against the current settings and groups them. Those with nothing to vend are left out.
func (v *Vendor) scopes(who caller, locations, readOnly []string) ([]*scope, error) {
	var scopes []*scope
	for i, text := range slices.Concat(locations, readOnly) {
		provider := v.Provider(text)
		if provider == settings.ProviderNone || provider == settings.ProviderRelay {
			continue
		}
		route, dir, err := v.routes.Find(text)
		switch {
		case len(v.routes) == 0 || err == nil && minters[provider] == nil:
			return nil, v.noProvider(text)
		case err != nil:
			return nil, err
		case v.holdsOtherTables(route, dir):
			return nil, fault.Forbidden.New("Location %s holds a whole warehouse, so a credential for it would open other tables", text)
		}
		if err := refuseSpecialBucket(route.Settings, dir); err != nil {
			return nil, err
		}
		open := placesAt(who.write && i < len(locations), dir)
		scopes = include(scopes, &scope{store: v.stores[route.Settings], places: open, prefix: strings.TrimRight(text, "/")})
	}
	return scopes, nil
}

func (v *Vendor) holdsOtherTables(own *storage.Route, dir location.Location) bool {
	return slices.ContainsFunc(v.routes, func(route *storage.Route) bool {
		warehouse, err := location.Parse(route.Settings.Warehouse)
		return err == nil && dir.Contains(warehouse) || route.Settings != own.Settings && route.Top != dir && dir.Contains(route.Top)
	})
}

// include adds one directory to the scope that can cover it too, or else as a scope of its own.
func include(scopes []*scope, added *scope) []*scope {
	dir, write := added.all()[0], added.writes()
	i := slices.IndexFunc(scopes, func(s *scope) bool { return s.store == added.store && s.canCover(dir, write) })
	if i < 0 {
		i, scopes = len(scopes), append(scopes, &scope{store: added.store, prefix: added.prefix})
	}
	s := scopes[i]
	if !s.opens(dir, write) {
		s.add(dir, write)
		s.parts = append(s.parts, &scope{store: s.store, places: added.places, prefix: added.prefix + "/"})
	}
	s.prefix = cmp.Or(commonPrefix(s.prefix, added.prefix), s.prefix)
	return scopes
}

func (s *scope) canCover(dir location.Location, write bool) bool {
	switch first := s.all()[0]; s.provider() {
	case settings.ProviderAzure: // a signature has one directory and one level
		return s.opens(dir, write) || write == s.writes() && dir.Contains(first)
	case settings.ProviderR2:
		return first.Host == dir.Host
	}
	return true
}

// mintable splits the scopes that R2 cannot serve, because its credential has one level. Each directory then gets its
// own, since a client could not tell two groups of directories apart by their prefixes.
func mintable(scopes []*scope) (split []*scope) {
	for _, s := range scopes {
		if s.provider() == settings.ProviderR2 && s.writes() && len(s.readOnly) > 0 {
			split = append(split, s.parts...)
		} else {
			split = append(split, s)
		}
	}
	return split
}

func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], a[i:i+utf8.RuneLen(r)]) {
			return a[:i]
		}
	}
	return a
}

func (s *store) provider() string { return s.settings.Provider() }

func (s *store) canSign() bool { return s.settings.Cloud() == location.S3 }

func (s *scope) mint(ctx context.Context, who caller) (*mintedCredential, error) {
	var minted *mintedCredential
	mint, err := s.minter()
	if err == nil {
		minted, err = mint(ctx, who, s.places)
	}
	if _, known := errors.AsType[*fault.Error](err); known {
		return nil, err
	}
	if err != nil {
		return nil, fault.Unavailable.Wrap(err, "The provider %s gave no credential for %s: %s", s.provider(), s.all()[0], storage.Reason(err))
	}
	minted.scope = s
	return minted, nil
}

var errNoCredential = errors.New("the answer holds no credential")

func lifetime(storageSettings *settings.Storage) time.Duration {
	return storageSettings.Vending.Lifetime.Or(defaultLifetime)
}
