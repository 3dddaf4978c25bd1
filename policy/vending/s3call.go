package vending

import (
	"encoding/xml"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// Limits on a request to sign. S3 deletes at most 1,000 keys at once.
const (
	maxSignedURI  = 16 << 10
	maxSignedBody = 2 << 20
)

// s3Call is a request to sign, parsed but not yet vetted.
type s3Call struct {
	method string
	url    *url.URL
	query  url.Values
	header http.Header
	body   string
	// deleted holds the keys of a batch delete.
	deleted []string
}

func parseCall(request SignRequest) (*s3Call, error) {
	if request.Provider != "" && request.Provider != location.S3 {
		return nil, fault.BadRequest.New("Only requests to s3 can be signed, not to %q", request.Provider)
	}
	if len(request.URI) > maxSignedURI || len(request.Body) > maxSignedBody {
		return nil, fault.TooLarge.New("A request to sign may have a URI of %d KiB and a body of %d MiB", maxSignedURI>>10, maxSignedBody>>20)
	}
	call := &s3Call{method: request.Method, header: http.Header{}, body: request.Body}
	var err error
	if call.url, err = url.Parse(request.URI); err == nil {
		call.query, err = url.ParseQuery(call.url.RawQuery)
	}
	if err != nil || call.url.Host == "" || call.url.User != nil || strings.Contains(request.URI, "#") {
		return nil, fault.BadRequest.New("The URI to sign must be an absolute, percent-encoded URL without a user or a fragment")
	}
	for name, values := range request.Headers {
		for _, value := range values {
			if strings.ContainsFunc(name+value, unicode.IsControl) {
				return nil, fault.BadRequest.New("Header %q holds a control character", name)
			}
			call.header.Add(name, value)
		}
	}
	if call.query.Has("delete") && !call.deletesWithoutBody() {
		call.deleted, err = parseDeleted(request.Body)
	}
	return call, err
}

// writes reports whether the call needs write access. Listing the parts of an upload does.
func (c *s3Call) writes() bool {
	return c.method != http.MethodGet && c.method != http.MethodHead || c.query.Has("uploadId")
}

// deletesWithoutBody reports a batch delete without its body, which is how PyIceberg asks.
func (c *s3Call) deletesWithoutBody() bool { return c.query.Has("delete") && c.body == "" }

// plainDelete is the one shape of a batch delete that is signed. It leaves no room for two XML parsers to find
// different keys, nor for a version id, which would delete for good.
var plainDelete = regexp.MustCompile(`^(?:<\?xml(?: \w+="[\w.-]+")+ ?\?>)?\s*<Delete(?: xmlns="[\w:/.-]+")?>` +
	`(?:\s*<Object>\s*<Key>[^<\s](?:[^<]*[^<\s])?</Key>\s*</Object>|\s*<Quiet>\w+</Quiet>)+\s*</Delete>\s*$`)

func parseDeleted(body string) ([]string, error) {
	var batch struct {
		Keys []string `xml:"Object>Key"`
	}
	if !plainDelete.MatchString(body) || xml.Unmarshal([]byte(body), &batch) != nil || len(batch.Keys) == 0 {
		return nil, fault.BadRequest.New("The body of a batch delete may list keys and nothing else")
	}
	return batch.Keys, nil
}

// address finds the bucket and the key, if the URL is one of the store's.
func (c *s3Call) address(storageSettings *settings.Storage) (bucket, key string, ok bool) {
	for _, endpoint := range endpoints(storageSettings) {
		path, found := strings.CutPrefix(c.url.Path, endpoint.Path)
		path, rooted := strings.CutPrefix(path, "/")
		if !found || !rooted && path != "" || c.url.Scheme != endpoint.Scheme {
			continue
		}
		if hostOf(c.url) == hostOf(endpoint) {
			bucket, key, _ = strings.Cut(path, "/")
			return bucket, key, true
		}
		// A store that knows only path style would ignore the host, and take the key's first segment for the bucket.
		_, notIP := netip.ParseAddr(endpoint.Hostname())
		if bucket, ok = strings.CutSuffix(hostOf(c.url), "."+hostOf(endpoint)); ok && notIP != nil && !storageSettings.PathStyleAccess {
			return bucket, path, true
		}
	}
	return "", "", false
}

// endpoints lists the URLs at which engines may reach a store.
func endpoints(storageSettings *settings.Storage) []*url.URL {
	if endpoint := storage.Endpoint(storageSettings); endpoint != "" {
		if parsed, err := url.Parse(endpoint); err == nil {
			return []*url.URL{parsed}
		}
		return nil
	}
	region, domain := storage.Region(storageSettings), ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		domain += ".cn"
	}
	var all []*url.URL
	for _, service := range []string{"s3." + region, "s3.dualstack." + region, "s3"} {
		all = append(all, &url.URL{Scheme: "https", Host: service + domain})
	}
	return all
}

func hostOf(address *url.URL) string {
	usualPort := ":443"
	if address.Scheme == "http" {
		usualPort = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(address.Host), usualPort)
}

// Candidates returns the s3:// locations that the request could address, for a route that names no table. It vets
// nothing: Sign does.
func (r SignRequest) Candidates() []string {
	const mostBucketLabels = 8
	call, err := parseCall(r)
	if err != nil {
		return nil
	}
	var candidates []string
	add := func(bucket, key string) {
		if key == "" {
			key = call.query.Get("prefix")
		}
		if len(call.deleted) > 0 {
			key = call.deleted[0]
		}
		if at, err := location.ParseExact("s3://" + bucket + "/" + key); err == nil && at.Path != "" {
			candidates = append(candidates, at.String())
		}
	}
	path := strings.TrimPrefix(call.url.Path, "/")
	bucket, key, _ := strings.Cut(path, "/")
	add(bucket, key)
	if _, notIP := netip.ParseAddr(call.url.Hostname()); notIP != nil {
		labels := strings.Split(call.url.Hostname(), ".")
		for n := 1; n < len(labels) && n <= mostBucketLabels; n++ {
			add(strings.Join(labels[:n], "."), path)
		}
	}
	return candidates
}
