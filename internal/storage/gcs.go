package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"

	"icebroker/internal/location"
)

type gcsStore struct{ objects *gcs.ObjectsService }

func newGCS(route *Route) (driver, error) {
	client, err := gcsClient(route)
	if err != nil {
		return nil, err
	}
	// The generated client does not retry. Every call here may be repeated, since a create is conditional.
	retrying := &retryablehttp.Client{
		HTTPClient: client, RetryMax: 2, RetryWaitMin: 100 * time.Millisecond, RetryWaitMax: time.Second,
		CheckRetry: retryablehttp.DefaultRetryPolicy, Backoff: retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	outer := retrying.StandardClient()
	outer.CheckRedirect = client.CheckRedirect
	endpoint := cmp.Or(serverEndpoint(route.Settings), "https://storage.googleapis.com") + "/storage/v1/"
	service, err := gcs.NewService(context.Background(), option.WithHTTPClient(outer), option.WithEndpoint(endpoint))
	if err != nil {
		return nil, err
	}
	return gcsStore{service.Objects}, nil
}

func gcsClient(route *Route) (*http.Client, error) {
	client, err := clientWith(route.Settings, route.authorize)
	if err != nil || route.authorize != nil || route.Settings.Anonymous {
		return client, err
	}
	tokens := GoogleTokens(route.Settings, client)
	return clientWith(route.Settings, func(request *http.Request) error {
		token, err := tokens.Token()
		if err == nil {
			token.SetAuthHeader(request)
		}
		return err
	})
}

func (g gcsStore) open(ctx context.Context, at location.Location) (io.ReadCloser, int64, error) {
	response, err := g.objects.Get(at.Host, at.Path).Context(ctx).Download() //nolint:bodyclose // the caller does
	if err != nil {
		return nil, 0, gcsError(err, http.StatusNotFound, fs.ErrNotExist)
	}
	return response.Body, response.ContentLength, nil
}

func (g gcsStore) create(ctx context.Context, at location.Location, data []byte) error {
	const noSuchObject = 0
	_, err := g.objects.Insert(at.Host, &gcs.Object{Name: at.Path}).IfGenerationMatch(noSuchObject).
		Media(bytes.NewReader(data), googleapi.ChunkSize(0)).Fields("name").Context(ctx).Do()
	return gcsError(err, http.StatusPreconditionFailed, fs.ErrExist)
}

func (g gcsStore) remove(ctx context.Context, at location.Location) error {
	return gcsError(g.objects.Delete(at.Host, at.Path).Context(ctx).Do(), http.StatusNotFound, fs.ErrNotExist)
}

func (g gcsStore) list(ctx context.Context, at location.Location, yield func(Entry) bool) error {
	return g.listKeys(ctx, at, "/", yield)
}

func (g gcsStore) listKeys(ctx context.Context, at location.Location, delimiter string, yield func(Entry) bool) error {
	err := g.objects.List(at.Host).Prefix(KeyPrefix(at)).Delimiter(delimiter).Pages(ctx, func(page *gcs.Objects) error {
		for _, object := range page.Items {
			// An object's content is as old as its generation. Updated also moves when its metadata or storage class does.
			written, _ := time.Parse(time.RFC3339, object.TimeCreated)
			if !yieldObject(yield, at, object.Name, strconv.FormatInt(object.Generation, 10), written, int64(object.Size)) {
				return fs.SkipAll
			}
		}
		for _, prefix := range page.Prefixes {
			if !yieldPrefix(yield, at, prefix) {
				return fs.SkipAll
			}
		}
		return nil
	})
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

// gcsError translates one status of the store itself. A missing bucket differs from a missing object only in its text.
func gcsError(err error, status int, meaning error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if ok && refusal.Code == status && !strings.Contains(refusal.Body, "bucket does not exist") {
		return meaning
	}
	return err
}
