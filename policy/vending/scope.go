package vending

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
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
	dirs location.Set
	// prefix is what the directories' spellings have in common. Clients choose a credential by it.
	prefix string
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
type minter func(ctx context.Context, who caller, dirs location.Set) (*mintedCredential, error)

var minters = map[string]func(*settings.Storage) (minter, error){
	settings.ProviderSTS: newSTS, settings.ProviderSign: newSigningKeys, settings.ProviderR2: newR2,
	settings.ProviderGCS: newGCS, settings.ProviderAzure: newAzure, settings.ProviderOSS: newOSS,
}

func newMinter(storageSettings *settings.Storage) (minter, error) {
	return minters[storageSettings.Provider()](storageSettings)
}

// scopes checks locations against the current settings and groups them. Those with nothing to vend are left out.
func (v *Vendor) scopes(texts []string) ([]*scope, error) {
	var scopes []*scope
	for _, text := range texts {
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
		scopes = include(scopes, &scope{v.stores[route.Settings], location.Set{dir}, strings.TrimRight(text, "/")})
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
	dir := added.dirs[0]
	for _, s := range scopes {
		if s.store == added.store && s.canCover(dir) {
			if !s.dirs.Contains(dir) {
				s.dirs = append(slices.DeleteFunc(s.dirs, dir.Contains), dir)
			}
			s.prefix = cmp.Or(commonPrefix(s.prefix, added.prefix), s.prefix)
			return scopes
		}
	}
	return append(scopes, added)
}

func (s *scope) canCover(dir location.Location) bool {
	switch s.provider() {
	case settings.ProviderAzure:
		return s.dirs[0].Contains(dir) || dir.Contains(s.dirs[0])
	case settings.ProviderR2:
		return s.dirs[0].Host == dir.Host
	}
	return true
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
		minted, err = mint(ctx, who, s.dirs)
	}
	if _, known := errors.AsType[*fault.Error](err); known {
		return nil, err
	}
	if err != nil {
		return nil, fault.Unavailable.Wrap(err, "The provider %s gave no credential for %s: %s", s.provider(), s.dirs[0], storage.Reason(err))
	}
	minted.scope = s
	return minted, nil
}

var errNoCredential = errors.New("the answer holds no credential")

func lifetime(storageSettings *settings.Storage) time.Duration {
	return storageSettings.Vending.Lifetime.Or(defaultLifetime)
}

// byBucket returns each bucket, in order, with the key prefixes of its directories.
func byBucket(dirs location.Set) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		prefixes := map[string][]string{}
		for _, dir := range dirs {
			prefixes[dir.Host] = append(prefixes[dir.Host], storage.KeyPrefix(dir))
		}
		for _, bucket := range slices.Sorted(maps.Keys(prefixes)) {
			if !yield(bucket, prefixes[bucket]) {
				return
			}
		}
	}
}
