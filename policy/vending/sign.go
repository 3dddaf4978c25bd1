package vending

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// SignRequest is the specification's RemoteSignRequest.
type SignRequest struct {
	Region     string              `json:"region"`
	URI        string              `json:"uri"`
	Method     string              `json:"method"`
	Headers    map[string][]string `json:"headers"`
	Properties map[string]string   `json:"properties,omitempty"`
	Body       string              `json:"body,omitempty"`
	Provider   string              `json:"provider,omitempty"`
}

// SignResponse is the specification's RemoteSignResult.
type SignResponse struct {
	URI     string              `json:"uri"`
	Headers map[string][]string `json:"headers"`
	// Write says whether the request changes files. Only a read may be answered with Cache-Control: private.
	Write bool `json:"-"`
}

var signer = v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })

func (v *Vendor) sign(ctx context.Context, who caller, locations, readOnly []string, request SignRequest) (*SignResponse, error) {
	call, err := parseCall(request)
	if err != nil {
		return nil, err
	}
	scopes, err := v.scopes(who, locations, readOnly)
	if err != nil {
		return nil, err
	}
	err = fault.BadRequest.New("This table's storage offers no remote signing: that needs s3:// and storage.vending.provider sign, sts or r2")
	for _, scope := range scopes {
		if !scope.canSign() {
			continue
		}
		var vetted *http.Request
		if vetted, err = call.vet(scope, who); err != nil {
			continue
		}
		// The keys open only what this request needs, so they fit a policy however many directories the table has.
		needed := call.needs(scope)
		credentials, _, err := v.credentialsFor(ctx, caller{who.principal, call.writes()}, texts(needed.writable), texts(needed.readOnly))
		if err != nil {
			return nil, err
		}
		return call.sign(ctx, vetted, credentials[0])
	}
	return nil, err
}

// needs returns those of a scope's directories that a vetted call touches.
func (c *s3Call) needs(scope *scope) places {
	bucket, key, _ := c.address(scope.settings)
	var needed places
	for _, dir := range scope.usable(c.writes()) {
		touches := func(key string) bool { return inside(location.Set{dir}, bucket, key) }
		if (c.deletesWithoutBody() && dir.Host == bucket || slices.ContainsFunc(c.keys(key), touches)) && !needed.opens(dir, c.writes()) {
			needed.add(dir, c.writes())
		}
	}
	if bucket, key, ok := copySource(c.header.Get(copySourceHeader)); ok {
		for _, dir := range scope.all() {
			if inside(location.Set{dir}, bucket, key) && !needed.opens(dir, false) {
				needed.add(dir, false)
			}
		}
	}
	return needed
}

func texts(dirs location.Set) []string {
	spelled := make([]string, len(dirs))
	for i, dir := range dirs {
		spelled[i] = dir.String()
	}
	return spelled
}

func (c *s3Call) sign(ctx context.Context, vetted *http.Request, with *mintedCredential) (*SignResponse, error) {
	if c.deletesWithoutBody() && with.unconfined {
		return nil, fault.BadRequest.New("A batch delete is signed only with its body, unless storage.vending names a role-arn to confine it")
	}
	if err := signWith(ctx, with.keys, with.scope.settings, vetted); err != nil {
		return nil, err
	}
	return &SignResponse{URI: vetted.URL.String(), Headers: vetted.Header, Write: c.writes()}, nil
}

func signWith(ctx context.Context, keys aws.Credentials, storageSettings *settings.Storage, request *http.Request) error {
	return signer.SignHTTP(ctx, keys, request, request.Header.Get(payloadHeader), "s3", storage.Region(storageSettings), time.Now())
}

// newSigningKeys mints the keys for remote signing, which never leave the server. It prefers keys that the store has
// confined to the table, because some stores obey parts of a request that are not signed.
func newSigningKeys(storageSettings *settings.Storage) (minter, error) {
	confined, stsErr := newSTS(storageSettings)
	own, ownErr := newOwnKeys(storageSettings)
	hasRole := storageSettings.Vending.RoleARN != ""
	return func(ctx context.Context, who caller, open places) (*mintedCredential, error) {
		if !hasRole && storage.OnAWS(storageSettings) {
			return own(ctx, who, open)
		}
		minted, err := confined(ctx, who, open)
		switch status := storage.Status(err); {
		case err == nil:
			return &mintedCredential{keys: minted.keys, expires: minted.expires}, nil
		case hasRole || status == 0 || isTransient(status):
			return nil, err
		}
		return own(ctx, who, open) // the store has no token service
	}, errors.Join(stsErr, ownErr)
}

func newOwnKeys(storageSettings *settings.Storage) (minter, error) {
	own, err := storage.S3Config(storageSettings)
	strict := storage.Lazy(func() (bool, error) { return enforcesSignatures(storageSettings, own.Credentials) })
	return func(ctx context.Context, who caller, _ places) (*mintedCredential, error) {
		if who.write && !storage.OnAWS(storageSettings) {
			if ok, err := strict(); !ok {
				return nil, cmp.Or(err, errLaxStore)
			}
		}
		keys, err := own.Credentials.Retrieve(ctx)
		if !keys.CanExpire {
			keys.Expires = time.Now().Add(defaultLifetime)
		}
		return &mintedCredential{keys: keys, expires: keys.Expires, unconfined: true}, err
	}, err
}

var errLaxStore = fault.BadRequest.New("The store obeys parts of a request that are not signed, so a signed write could reach other " +
	"tables' files. Give the catalog keys that may call the store's AssumeRole (and storage.vending.role-arn, if it needs one), " +
	"or set storage.vending.provider to none")
