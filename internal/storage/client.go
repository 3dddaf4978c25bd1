package storage

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"icebroker/internal/location"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// HTTPClient returns a client for a storage's services that obeys the outbound policy.
func HTTPClient(storageSettings *settings.Storage) (*http.Client, error) {
	return outbound.ClientWith(storageSettings.TLS)
}

// Endpoint returns the URL at which engines reach a store, or "" for the usual one of AWS, Google or Azure.
func Endpoint(storageSettings *settings.Storage) string {
	switch {
	case storageSettings.Endpoint != "":
		return strings.TrimRight(storageSettings.Endpoint, "/")
	case storageSettings.Cloud() == location.OSS:
		return "https://oss-" + storageSettings.Region + ".aliyuncs.com"
	case storageSettings.Provider() == settings.ProviderR2:
		return "https://" + strings.TrimSuffix(storageSettings.Vending.AccountID+"."+storageSettings.Vending.Jurisdiction, ".") + ".r2.cloudflarestorage.com"
	}
	return ""
}

func serverEndpoint(storageSettings *settings.Storage) string {
	return cmp.Or(strings.TrimRight(storageSettings.InternalEndpoint, "/"), Endpoint(storageSettings))
}

// Optional is nil for an empty text, which is how the clouds' SDKs omit a field.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// clientWith returns a client that calls authorize on each request.
func clientWith(storageSettings *settings.Storage, authorize func(*http.Request) error) (*http.Client, error) {
	base, err := HTTPClient(storageSettings)
	if err != nil || authorize == nil {
		return base, err
	}
	client := *base
	client.Transport = roundTripper(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		if err := authorize(request); err != nil {
			return nil, err
		}
		return base.Transport.RoundTrip(request)
	})
	return &client, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// Post calls a service that has no SDK here, and decodes its JSON answer, whose names may be in any case. The header
// alternates names and values.
func Post(ctx context.Context, client *http.Client, url, body string, answer any, header ...string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return &StatusError{response.StatusCode, string(text)}
	}
	return json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), answer, json.MatchCaseInsensitiveNames(true))
}
