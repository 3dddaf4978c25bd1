package vending

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/storage"
)

// operation is an S3 call that may be signed: every required parameter, and no other but the optional ones.
type operation struct {
	method             string
	onBucket           bool
	required, optional []string
}

var (
	readParameters = []string{"versionId", "partNumber"}
	operations     = []operation{
		{method: http.MethodGet, optional: readParameters},
		{method: http.MethodHead, optional: readParameters},
		{method: http.MethodPut},
		{method: http.MethodDelete},
		{method: http.MethodPost, required: []string{"uploads"}},
		{method: http.MethodPut, required: []string{"uploadId", "partNumber"}},
		{method: http.MethodGet, required: []string{"uploadId"}, optional: []string{"max-parts", "part-number-marker"}},
		{method: http.MethodPost, required: []string{"uploadId"}},
		{method: http.MethodDelete, required: []string{"uploadId"}},
		{method: http.MethodPost, onBucket: true, required: []string{"delete"}},
		{method: http.MethodGet, onBucket: true, required: []string{"prefix"}, optional: []string{
			"list-type", "delimiter", "max-keys", "continuation-token", "start-after", "marker", "encoding-type", "fetch-owner",
		}},
	}

	// signedHeader matches the x-amz- headers that a client may set, in lower case.
	signedHeader = regexp.MustCompile(`^x-amz-(?:content-sha256|te|trailer|decoded-content-length|user-agent|api-version|` +
		`(?:sdk-)?checksum-[a-z0-9]+|mp-object-size|server-side-encryption[a-z0-9-]*|storage-class|tagging|acl|meta-[\w-]+|` +
		`copy-source(?:-[a-z0-9-]+)?|(?:metadata|tagging)-directive|expected-bucket-owner|request-payer)$`)
)

const (
	copySourceHeader = "X-Amz-Copy-Source"
	payloadHeader    = "X-Amz-Content-Sha256"
	unsignedPayload  = "UNSIGNED-PAYLOAD"
)

// vet returns the request to sign. It is rebuilt from the decoded parts, so that the store reads what was checked.
func (c *s3Call) vet(scope *scope, who caller) (*http.Request, error) {
	bucket, key, ok := c.address(scope.settings)
	if !ok {
		return nil, fault.Forbidden.New("%s://%s is not an address of the table's store", c.url.Scheme, c.url.Host)
	}
	switch {
	case !slices.ContainsFunc(operations, func(op operation) bool { return op.matches(c, key) }):
		return nil, fault.Forbidden.New("Only reads, writes, deletes and prefix listings of a table's files are signed, "+
			"and %s with the parameters %q is none", c.method, c.url.RawQuery)
	case c.writes() && !who.write:
		return nil, fault.Forbidden.New("Signing a request that changes files needs TABLE_WRITE_DATA")
	}
	if err := c.vetKeys(scope.places, bucket, key); err != nil {
		return nil, err
	}
	header, err := c.vetHeader(scope.all())
	target := &url.URL{
		Scheme: c.url.Scheme, Host: hostOf(c.url), RawQuery: c.query.Encode(),
		Path: cmp.Or(c.url.Path, "/"), RawPath: httpbinding.EscapePath(c.url.Path, false),
	}
	return &http.Request{Method: c.method, URL: target, Header: header}, err
}

func (c *s3Call) vetKeys(open places, bucket, inPath string) error {
	usable := open.usable(c.writes())
	for _, key := range c.keys(inPath) {
		switch {
		case inside(usable, bucket, key):
		case inside(open.readOnly, bucket, key):
			return fault.Forbidden.New("%q in bucket %q is in a directory that the table may only read", key, bucket)
		default:
			return fault.Forbidden.New("%q in bucket %q is outside the table's locations", key, bucket)
		}
	}
	// A batch delete without its body names no key.
	if !slices.ContainsFunc(usable, func(dir location.Location) bool { return dir.Host == bucket }) {
		return fault.Forbidden.New("The table has no files to change in bucket %q", bucket)
	}
	return nil
}

func (op operation) matches(call *s3Call, key string) bool {
	for name, values := range call.query {
		known := slices.Contains(op.required, name) || slices.Contains(op.optional, name) || name == "x-id" // SDKs label calls so
		if !known || len(values) != 1 {
			return false
		}
	}
	return op.method == call.method && op.onBucket == (key == "") &&
		!slices.ContainsFunc(op.required, func(name string) bool { return !call.query.Has(name) })
}

// keys lists the keys that the call touches, or the prefix that it lists.
func (c *s3Call) keys(inPath string) []string {
	switch {
	case inPath != "":
		return []string{inPath}
	case c.query.Has("delete"):
		return c.deleted
	}
	return []string{c.query.Get("prefix")}
}

// inside reports whether a key lies in one of the directories. It requires the directory's trailing slash, since a
// listing of "orders" would show "orders2" too.
func inside(dirs location.Set, bucket, key string) bool {
	_, err := location.ParseExact("s3://" + bucket + "/" + key)
	return err == nil && slices.ContainsFunc(dirs, func(dir location.Location) bool {
		return dir.Host == bucket && strings.HasPrefix(key, storage.KeyPrefix(dir))
	})
}

// vetHeader returns the headers to sign. Plain HTTP ones, such as Range, stay unsigned, so a signature can be reused.
func (c *s3Call) vetHeader(dirs location.Set) (http.Header, error) {
	header := http.Header{}
	for name, values := range c.header {
		lower := strings.ToLower(name)
		if !strings.HasPrefix(lower, "x-amz-") || lower == "x-amz-date" || lower == "x-amz-security-token" {
			continue
		}
		if len(values) != 1 || !signedHeader.MatchString(lower) || !harmless(lower, values[0], dirs) {
			return nil, fault.Forbidden.New("A request with this %s header is not signed", name)
		}
		header.Set(name, values[0])
	}
	switch {
	case c.deleted != nil: // the hash keeps the client from sending other keys than it showed
		header.Set(payloadHeader, sha256Hex(c.body))
	case header.Get(payloadHeader) != "":
	case header.Get("X-Amz-Trailer") != "":
		header.Set(payloadHeader, "STREAMING-UNSIGNED-PAYLOAD-TRAILER")
	default:
		header.Set(payloadHeader, unsignedPayload)
	}
	return header, nil
}

func sha256Hex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func harmless(name, value string, dirs location.Set) bool {
	switch name {
	case "x-amz-acl":
		return value == "private" || value == "bucket-owner-full-control"
	case "x-amz-copy-source":
		bucket, key, ok := copySource(value)
		return ok && inside(dirs, bucket, key)
	}
	return !strings.Contains(name, "snowball") // it makes MinIO unpack an archive anywhere in the bucket
}

// copySource reads the header that names the file to copy.
func copySource(value string) (bucket, key string, ok bool) {
	source, err := url.PathUnescape(strings.TrimPrefix(value, "/"))
	bucket, key, ok = strings.Cut(source, "/")
	return bucket, key, ok && err == nil && !strings.ContainsAny(value, "?#+; ") // stores differ on those
}
