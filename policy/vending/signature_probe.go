package vending

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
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
	keys  aws.CredentialsProvider
	// file is the one that the changed requests aim at, and copy the one that they are signed for.
	file, copy location.Location
}

func enforcesSignatures(storageSettings *settings.Storage, keys aws.CredentialsProvider) (strict bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), mintTimeout)
	defer cancel()
	top := firstCloudLocation(storageSettings)
	s := signatureProbe{storage.Route{Top: top, Settings: storageSettings}, keys, top, top}
	s.file.Path = storage.KeyPrefix(top) + probePrefix + rand.Text()
	s.copy.Path = s.file.Path + "-copy"
	server, content := storage.Open(&model.CatalogSettings{Storage: storageSettings}), []byte(s.file.Path)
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
	if status := storage.Status(err); status != 0 && !isTransient(status) {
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
		return s.sign(request, unsignedPayload)
	}).Create(ctx, s.copy.String(), nil)
}

func (s signatureProbe) trySwappedDelete(ctx context.Context) error {
	body := deleteBody(s.file)
	sum := md5.Sum([]byte(body))
	return storage.OpenAs(s.route, func(request *http.Request) error {
		request.Method, request.URL.RawQuery = http.MethodPost, "delete"
		request.URL.Path = strings.TrimSuffix(request.URL.Path, s.copy.Path)
		err := s.sign(request, sha256Hex(deleteBody(s.copy)))
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
		return err
	}).Delete(ctx, s.copy.String())
}

func (s signatureProbe) sign(request *http.Request, payload string) error {
	keys, err := s.keys.Retrieve(request.Context())
	if err != nil {
		return err
	}
	request.Header.Set(payloadHeader, payload)
	return signWith(request.Context(), keys, s.route.Settings, request)
}

func deleteBody(file location.Location) string {
	return "<Delete><Object><Key>" + html.EscapeString(file.Path) + "</Key></Object></Delete>"
}
