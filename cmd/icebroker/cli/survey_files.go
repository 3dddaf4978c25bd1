package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// The variables that hold the keys with which init reads S3.
const (
	s3KeyVariable    = "S3_KEY"
	s3SecretVariable = "S3_SECRET"
)

// surveyFiles reads tables' metadata before any location is allowed.
type surveyFiles struct {
	endpoint, region string

	mu sync.Mutex
	// properties holds the storage settings that a REST upstream gives its clients.
	properties map[string]string
	buckets    map[location.Location]*surveyedBucket
}

// surveyedBucket is given up after a few failures in a row, because without keys each read would wait to be refused.
type surveyedBucket struct {
	storage.Files
	failures int
	last     error
}

const maxBucketFailures = 20

func (f *surveyFiles) learn(properties map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.properties) == 0 {
		f.properties = properties
	}
}

// settingsFor returns the settings, without keys, of a store whose warehouse is a directory.
func (f *surveyFiles) settingsFor(warehouse location.Location) settings.Storage {
	found := settings.Storage{Warehouse: warehouse.String(), Vending: &settings.Vending{Provider: settings.ProviderNone}}
	if warehouse.Scheme == location.S3 {
		found.Endpoint = cmp.Or(f.endpoint, f.properties["s3.endpoint"])
		found.Region = cmp.Or(f.region, f.properties["s3.region"], f.properties["client.region"])
		found.PathStyleAccess = f.endpoint != "" || f.properties["s3.path-style-access"] == "true"
	}
	return found
}

// readerBeside reads only from the store that a table lies in, so that its metadata cannot lead to other hosts or to this
// machine's files.
func (f *surveyFiles) readerBeside(table string) func(context.Context, string) ([]byte, error) {
	home, _ := location.Parse(table)
	return func(ctx context.Context, text string) ([]byte, error) {
		at, err := location.Parse(text)
		if err != nil {
			return nil, err
		}
		if at.Scheme != home.Scheme || at.Host != home.Host && at.Scheme != location.S3 && at.Scheme != location.GCS {
			return nil, fault.Unprocessable.New("File %s is in another store than its table", text)
		}
		bucket, err := f.open(location.Location{Scheme: at.Scheme, Host: at.Host})
		if err != nil {
			return nil, err
		}
		content, err := backends.Through(ctx, withDeadline, func(ctx context.Context) ([]byte, error) { return bucket.Read(ctx, text) })
		f.mu.Lock()
		defer f.mu.Unlock()
		if bucket.failures, bucket.last = bucket.failures+1, err; err == nil || errors.Is(err, fault.NotFound) {
			bucket.failures = 0
		}
		return content, err
	}
}

func (f *surveyFiles) open(top location.Location) (*surveyedBucket, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.buckets[top] == nil {
		store := f.settingsFor(top)
		if top.Scheme == location.S3 {
			store.AccessKeyID, store.SecretAccessKey = os.Getenv(s3KeyVariable), settings.Secret(os.Getenv(s3SecretVariable))
		}
		f.buckets[top] = &surveyedBucket{Files: storage.Open(&model.CatalogSettings{Storage: &store})}
	}
	if bucket := f.buckets[top]; bucket.failures >= maxBucketFailures {
		return nil, bucket.last
	}
	return f.buckets[top], nil
}
