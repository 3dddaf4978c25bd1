package vending

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

const (
	// clockSkew backdates a signature, for a store whose clock is behind.
	clockSkew = 15 * time.Minute
	// OneLake accepts an hour at most from a signature's start to its expiry, so its signatures are backdated less.
	oneLakeValidity, oneLakeClockSkew = time.Hour, 5 * time.Minute
)

// newAzure always scopes to a directory. An account without a hierarchical namespace refuses such a signature; the
// narrowest that it takes would open the whole container.
//
//nolint:unparam // the table of providers sets the signature
func newAzure(storageSettings *settings.Storage) (minter, error) {
	accounts := map[string]func() (*service.Client, error){}
	for _, route := range storage.NewRoutes(&model.CatalogSettings{Storage: storageSettings}) {
		connect := func() (*service.Client, error) { return storage.AzureService(route) }
		// A OneLake key may not outlive the Entra token that asked for it, so there each key gets a new client and token.
		if !storage.OnOneLake(route.Top) {
			connect = storage.Lazy(connect)
		}
		accounts[route.Top.Host] = connect
	}
	return func(ctx context.Context, _ caller, open places) (*mintedCredential, error) {
		dir := open.all()[0]
		values, err := directorySAS(dir, open.writes(), lifetime(storageSettings))
		if err != nil {
			return nil, err
		}
		var signed sas.QueryParameters
		if storageSettings.AccountKey != "" {
			signed, err = signWithAccountKey(values, dir, storageSettings.AccountKey)
		} else {
			signed, err = signWithDelegation(ctx, values, accounts[dir.Host])
		}
		if err != nil {
			return nil, err
		}
		return azureCredential(dir, signed.Encode(), values.ExpiryTime), nil
	}, nil
}

func directorySAS(dir location.Location, write bool, lifetime time.Duration) (sas.BlobSignatureValues, error) {
	container, _, _ := storage.AzureNames(dir)
	now := time.Now().UTC().Truncate(time.Second)
	skew := clockSkew
	if storage.OnOneLake(dir) {
		skew, lifetime = oneLakeClockSkew, min(lifetime, oneLakeValidity-oneLakeClockSkew)
	}
	values := sas.BlobSignatureValues{
		ContainerName: container, Directory: dir.Path, Permissions: "rl", StartTime: now.Add(-skew), ExpiryTime: now.Add(lifetime),
	}
	if write {
		values.Permissions = "racwdlm"
	}
	if path := dir.Path + "/"; strings.Contains(path, "./") || strings.Contains(path, " /") {
		return values, fault.BadRequest.New("Location %s has a directory that ends in a dot or a space, which Azure may take for another", dir)
	}
	return values, nil
}

func signWithAccountKey(values sas.BlobSignatureValues, dir location.Location, key settings.Secret) (sas.QueryParameters, error) {
	_, account, _ := storage.AzureNames(dir)
	shared, err := service.NewSharedKeyCredential(account, string(key))
	if err != nil {
		return sas.QueryParameters{}, err
	}
	return values.SignWithSharedKey(shared)
}

func signWithDelegation(ctx context.Context, values sas.BlobSignatureValues, account func() (*service.Client, error)) (sas.QueryParameters, error) {
	client, err := account()
	if err != nil {
		return sas.QueryParameters{}, err
	}
	validity := service.KeyInfo{Start: new(values.StartTime.Format(sas.TimeFormat)), Expiry: new(values.ExpiryTime.Format(sas.TimeFormat))}
	key, err := client.GetUserDelegationCredential(ctx, validity, nil)
	if err != nil {
		return sas.QueryParameters{}, err
	}
	return values.SignWithUserDelegation(key)
}

// azureCredential spells each key in each way that clients look for it.
func azureCredential(dir location.Location, token string, expires time.Time) *mintedCredential {
	_, account, host := storage.AzureNames(dir)
	config := map[string]string{"adls.account-name": account}
	for _, suffix := range []string{"", "." + account, "." + host, "." + storage.AzureBlobHost(host)} {
		config["adls.sas-token"+suffix], config["adls.sas-token-expires-at-ms"+suffix] = token, millis(expires)
	}
	if storage.AzureDomain(dir) != "" {
		// PyIceberg reads the first with adlfs and the next two with PyArrow. iceberg-go reads the last.
		blobs := strings.TrimPrefix(storage.AzureBlobHost(host), account)
		config["adls.account-host"] = account + blobs
		config["adls.blob-storage-authority"], config["adls.dfs-storage-authority"] = blobs, strings.TrimPrefix(host, account)
		config["adls.endpoint"] = strings.TrimPrefix(blobs, ".")
	}
	return &mintedCredential{config: config, expires: expires, authorize: func(request *http.Request) error {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+token, "&")
		return nil
	}}
}
