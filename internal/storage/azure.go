package storage

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// AzureNames splits a location's container@account.dfs.core.windows.net.
func AzureNames(at location.Location) (container, account, host string) {
	container, host, _ = strings.Cut(at.Host, "@")
	account, _, _ = strings.Cut(host, ".")
	return container, account, host
}

// AzureBlobHost returns the host of an account's blob service, given that of its dfs service.
func AzureBlobHost(host string) string { return strings.Replace(host, ".dfs.", ".blob.", 1) }

// AzureDomain returns what follows the service in a location's host, such as core.usgovcloudapi.net. It is "" in Azure's
// public cloud, which clients assume.
func AzureDomain(at location.Location) string {
	_, _, host := AzureNames(at)
	if _, domain, _ := strings.Cut(host, ".dfs."); domain != "core.windows.net" {
		return domain
	}
	return ""
}

// OnOneLake reports whether an Azure location is in Microsoft Fabric.
func OnOneLake(at location.Location) bool { return strings.HasSuffix(at.Host, ".fabric.microsoft.com") }

// AzureService returns a client of a route's storage account. It uses the blob API, which every account serves.
func AzureService(route *Route) (*service.Client, error) {
	storageSettings := route.Settings
	client, err := clientWith(storageSettings, route.authorize)
	if err != nil {
		return nil, err
	}
	var options service.ClientOptions
	options.Transport = client
	options.Retry = policy.RetryOptions{MaxRetries: 2, RetryDelay: 100 * time.Millisecond, MaxRetryDelay: time.Second}
	identityOptions := options.ClientOptions
	_, account, host := AzureNames(route.Top)
	address := "https://" + AzureBlobHost(host)
	options.PerCallPolicies = []policy.Policy{azureEndpoint(cmp.Or(serverEndpoint(storageSettings), address))}
	if OnOneLake(route.Top) { // signatures name the account onelake, also at a regional host
		address = "https://onelake.blob.fabric.microsoft.com"
	}
	switch {
	case route.authorize != nil:
		return service.NewClientWithNoCredential(address, &options)
	case storageSettings.AccountKey != "":
		key, err := service.NewSharedKeyCredential(account, string(storageSettings.AccountKey))
		if err != nil {
			return nil, err
		}
		return service.NewClientWithSharedKeyCredential(address, key, &options)
	}
	identity, err := azureIdentity(storageSettings, identityOptions)
	if err != nil {
		return nil, err
	}
	return service.NewClient(address, identity, &options)
}

func azureIdentity(storageSettings *settings.Storage, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	if storageSettings.ClientSecret == "" {
		ambient := &azidentity.DefaultAzureCredentialOptions{TenantID: storageSettings.TenantID}
		ambient.Cloud.ActiveDirectoryAuthorityHost = storageSettings.AuthorityHost
		return azidentity.NewDefaultAzureCredential(ambient)
	}
	options.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(storageSettings.AuthorityHost, cloud.AzurePublic.ActiveDirectoryAuthorityHost)
	return azidentity.NewClientSecretCredential(storageSettings.TenantID, storageSettings.ClientID, string(storageSettings.ClientSecret),
		&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
}

// azureEndpoint redirects requests. The client keeps the account's own URL, since it signs with the name in it.
type azureEndpoint string

func (e azureEndpoint) Do(request *policy.Request) (*http.Response, error) {
	target, err := url.Parse(string(e) + request.Raw().URL.RequestURI())
	if err != nil {
		return nil, err
	}
	request.Raw().URL, request.Raw().Host = target, target.Host
	return request.Next()
}

type azureStore struct{ container *container.Client }

func newAzure(route *Route) (driver, error) {
	account, err := AzureService(route)
	if err != nil {
		return nil, err
	}
	name, _, _ := AzureNames(route.Top)
	return azureStore{account.NewContainerClient(name)}, nil
}

func (a azureStore) open(ctx context.Context, at location.Location) (io.ReadCloser, int64, error) {
	response, err := a.container.NewBlobClient(at.Path).DownloadStream(ctx, nil)
	if err != nil {
		return nil, 0, azureError(err)
	}
	if isAzureDirectory(response.Metadata) {
		return nil, 0, cmp.Or(response.Body.Close(), fs.ErrNotExist)
	}
	return response.Body, *cmp.Or(response.ContentLength, new(int64)), nil
}

func (a azureStore) create(ctx context.Context, at location.Location, data []byte) error {
	absent := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	_, err := a.container.NewBlockBlobClient(at.Path).
		Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{AccessConditions: absent})
	return azureError(err)
}

func (a azureStore) remove(ctx context.Context, at location.Location) error {
	_, err := a.container.NewBlobClient(at.Path).Delete(ctx, nil)
	return azureError(err)
}

func (a azureStore) list(ctx context.Context, at location.Location, yield func(Entry) bool) error {
	return a.listKeys(ctx, at, "/", yield)
}

func (a azureStore) listKeys(ctx context.Context, at location.Location, delimiter string, yield func(Entry) bool) error {
	options := &container.ListBlobsHierarchyOptions{Prefix: Optional(KeyPrefix(at)), Include: container.ListBlobsInclude{Metadata: true}}
	for pages := a.container.NewListBlobsHierarchyPager(delimiter, options); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		if page.Segment == nil {
			return io.ErrUnexpectedEOF
		}
		for _, item := range page.Segment.BlobItems {
			modified := *cmp.Or(item.Properties.LastModified, new(time.Time))
			if !isAzureDirectory(item.Metadata) && !yieldObject(yield, at, *item.Name, string(*item.Properties.ETag), modified, *cmp.Or(item.Properties.ContentLength, new(int64))) {
				return nil
			}
		}
		for _, prefix := range page.Segment.BlobPrefixes {
			if !yieldPrefix(yield, at, *prefix.Name) {
				return nil
			}
		}
	}
	return nil
}

// isAzureDirectory tells a directory by its metadata: the blob API shows it as an empty blob.
func isAzureDirectory(metadata map[string]*string) bool {
	for key, value := range metadata {
		if strings.EqualFold(key, "hdi_isfolder") && value != nil && *value == "true" {
			return true
		}
	}
	return false
}

func azureError(err error) error {
	switch {
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return fs.ErrNotExist
	case bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet):
		return fs.ErrExist
	}
	return err
}
