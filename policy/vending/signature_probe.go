package vending

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// signatureProbe tests, on two scratch files, whether a store refuses a request that was changed after it was signed.
//
// AWS does. MinIO and SeaweedFS obey an x-amz-copy-source header that was added to a signed upload, and a batch delete
// whose body is not the signed one. A signature from the server's own keys then opens every table.
type signatureProbe struct {
	route storage.Route
	// sign signs a request for a body, or for any body if that is "".
	sign func(request *http.Request, body string) error
	// file is the one that the changed requests aim at, and copy the one that they are signed for.
	file, copy location.Location
}

func enforcesSignatures(storageSettings *settings.Storage, keys aws.CredentialsProvider) (strict bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), mintTimeout)
	defer cancel()
	probe := signatureProbe{route: storage.Route{Top: firstCloudLocation(storageSettings), Settings: storageSettings}}
	probe.sign = func(request *http.Request, body string) error {
		current, err := keys.Retrieve(request.Context())
		if err != nil {
			return err
		}
		setPayload(request, body)
		return signWith(request.Context(), current, storageSettings, request)
	}
	return probe.run(ctx, storage.Open(&model.CatalogSettings{Storage: storageSettings}))
}

// run keeps its files at the route's top, and reaches them through server.
func (s signatureProbe) run(ctx context.Context, server storage.Files) (strict bool, err error) {
	s.file, s.copy = s.route.Top, s.route.Top
	s.file.Path = storage.KeyPrefix(s.route.Top) + probePrefix + rand.Text()
	s.copy.Path = s.file.Path + "-copy"
	content := []byte(s.file.Path)
	defer func() { _ = server.Delete(context.WithoutCancel(ctx), s.file.String(), s.copy.String()) }()
	if err := server.Create(ctx, s.file.String(), content); err != nil {
		return false, err
	}
	if err := cmp.Or(inconclusive(s.tryUnsignedCopy(ctx)), inconclusive(s.trySwappedDelete(ctx))); err != nil {
		return false, err
	}
	// Stores refuse in many ways, so what counts is what happened to the files.
	copied, err := server.Read(ctx, s.copy.String())
	if bytes.Equal(copied, content) || err != nil && !fault.IsAbsent(err) {
		return false, err
	}
	if _, err = server.Read(ctx, s.file.String()); fault.IsAbsent(err) {
		return false, nil
	}
	return err == nil, err
}

// inconclusive returns err only if it does not show what the store does with the request, as after a timeout or a 503.
func inconclusive(err error) error {
	if status := storage.Status(err); status != 0 && !isTransient(status) || errors.Is(err, errUnboundDelete) {
		return nil
	}
	return err
}

func isTransient(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func (s signatureProbe) tryUnsignedCopy(ctx context.Context) error {
	return storage.OpenAs(s.route, func(request *http.Request) error {
		defer request.Header.Set(copySourceHeader, (&url.URL{Path: s.file.Host + "/" + s.file.Path}).EscapedPath())
		return s.sign(request, "")
	}).Create(ctx, s.copy.String(), nil)
}

func (s signatureProbe) trySwappedDelete(ctx context.Context) error {
	body := deleteBody(s.file)
	sum := md5.Sum([]byte(body))
	return storage.OpenAs(s.route, func(request *http.Request) error {
		request.Method, request.URL.RawQuery = http.MethodPost, "delete"
		request.URL.Path = strings.TrimSuffix(request.URL.Path, s.copy.Path)
		err := s.sign(request, deleteBody(s.copy))
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
		return err
	}).Delete(ctx, s.copy.String())
}

func setPayload(request *http.Request, body string) {
	if request.Header.Set(payloadHeader, unsignedPayload); body != "" {
		request.Header.Set(payloadHeader, sha256Hex(body))
	}
}

func deleteBody(file location.Location) string {
	return "<Delete><Object><Key>" + html.EscapeString(file.Path) + "</Key></Object></Delete>"
}
