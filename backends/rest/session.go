package rest

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"icebroker/backends"
	"icebroker/internal/memory"
	"icebroker/internal/metadata"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	// Bounds on a reply, after decompression.
	maxMetadataReply = metadata.MaxSize
	maxOtherReply    = 128 << 20
	maxErrorReply    = 1 << 20

	retries      = 2
	maxRetryWait = time.Second

	// statusTokenExpired is Iceberg's older status for an expired token.
	statusTokenExpired = 419
)

var (
	errNotSent  = errors.New("the request was not sent")
	errTooLarge = errors.New("the reply is too large")
)

// signInError says that the identity with this key of the connection's settings got no credential.
type signInError struct{ key string }

func (e signInError) Error() string {
	return "signing in failed; see the connection's " + e.key + " settings"
}

// session sends requests to the upstream as one identity.
type session struct {
	// key names the identity's settings in messages.
	key      string
	network  *network
	identity identity
	hop      backends.Hop
	retrier  *retryablehttp.Client
}

// upstreamRequest is an HTTP request before it is signed, with the limit on the size of its reply.
type upstreamRequest struct {
	method, url string
	header      http.Header
	body        []byte
	limit       int64
	// expectedSize is the likely size of the reply, or 0.
	expectedSize int
}

// reply is a response that has been read to its end.
type reply struct {
	status int
	etag   string
	body   []byte
	// sent holds the request's headers, credentials included.
	sent http.Header
	// from is the session that sent the request.
	from *session
}

func (b *backend) newSession(key string, auth *settings.Auth) (*session, error) {
	identity, err := b.newIdentity(auth)
	s := &session{key: key, network: b.network, identity: identity, hop: b.hop}
	s.retrier = newRetrier(s, s.retry)
	return s, err
}

// A redirect could lead to an object other than the authorized one, even on the same server.
func neverRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func newRetrier(transport http.RoundTripper, policy retryablehttp.CheckRetry) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: transport, CheckRedirect: neverRedirect},
		RetryMax:     retries,
		RetryWaitMin: 10 * time.Millisecond,
		RetryWaitMax: 100 * time.Millisecond,
		CheckRetry:   policy,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
			return min(retryablehttp.RateLimitLinearJitterBackoff(least, most, attempt, response), maxRetryWait)
		},
	}
}

func retryRead(ctx context.Context, response *http.Response, err error) (bool, error) {
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		lasting := untrusted || errors.Is(err, outbound.ErrRefused) || errors.Is(err, errTooLarge) || errors.As(err, new(signInError))
		return ctx.Err() == nil && !lasting, nil
	}
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true, nil
	}
	return false, nil
}

func (s *session) retry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if err == nil && s.discardIfRejected(response) {
		return true, nil
	}
	return retryRead(ctx, response, err)
}

// discardIfRejected forgets a token that the upstream has refused, as it does after a restart. It reports whether a new
// one can be had.
func (s *session) discardIfRejected(response *http.Response) bool {
	status := response.StatusCode
	return (status == http.StatusUnauthorized || status == statusTokenExpired) && s.identity.discardCredential(response.Request)
}

type requestKey struct{}

// send retries a read. It sends anything else again only if the upstream has refused its token, and so has not looked
// at it. Its error is errNotSent if such a request certainly did not reach the upstream.
func (s *session) send(ctx context.Context, outgoing *upstreamRequest) (*reply, error) {
	request, err := http.NewRequestWithContext(context.WithValue(ctx, requestKey{}, outgoing), outgoing.method, outgoing.url, bytes.NewReader(outgoing.body))
	if err != nil {
		return nil, errors.Join(errNotSent, err)
	}
	var response *http.Response
	if isRead(outgoing.method) {
		response, err = s.retrier.Do(&retryablehttp.Request{Request: request})
	} else if response, err = s.sendOnce(request, outgoing.body); err == nil && s.discardIfRejected(response) {
		response, err = s.sendOnce(request, outgoing.body)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return &reply{response.StatusCode, response.Header.Get("Etag"), response.Body.(buffered).Bytes(), response.Request.Header, s}, nil
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func (s *session) sendOnce(request *http.Request, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	request.GetBody = nil // so that net/http cannot replay it
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	response, err := s.RoundTrip(request)
	if err != nil && (!connected.Load() || errors.As(err, new(signInError))) {
		err = errors.Join(errNotSent, err)
	}
	return response, err
}

// RoundTrip is one attempt. It reads the whole reply, so that a read that is cut short is retried too.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	outgoing := ctx.Value(requestKey{}).(*upstreamRequest)
	request = request.WithContext(ctx)
	request.Header = maps.Clone(s.network.headers)
	maps.Copy(request.Header, outgoing.header)
	if err := s.identity.authorize(request, outgoing.body); err != nil {
		return nil, fmt.Errorf("%w: %w", signInError{s.key}, err)
	}
	// These stay out of the signature, because proxies change trace headers.
	request.Header.Set(backends.ViaHeader, s.hop.Next(ctx))
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(request.Header))

	response, err := s.network.upstream.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := outgoing.readBody(response)
	if err != nil {
		return nil, err
	}
	response.Body, response.Request = buffered{body}, request
	return response, nil
}

type buffered struct{ *bytes.Buffer }

func (buffered) Close() error { return nil }

func (r *upstreamRequest) readBody(response *http.Response) (*bytes.Buffer, error) {
	defer response.Body.Close()
	body := new(bytes.Buffer)
	if response.Body == http.NoBody || r.method == http.MethodHead {
		return body, nil
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		_, _ = body.ReadFrom(io.LimitReader(response.Body, maxErrorReply)) // the status means the same without its body
		return body, nil
	}
	if response.ContentLength <= r.limit {
		content, err := memory.ReadAll(response.Body, max(int(response.ContentLength), r.expectedSize), int(r.limit)+1, "The reply")
		if memory.IsShort(err) {
			return nil, fmt.Errorf("%w: %v", errTooLarge, err) //nolint:errorlint // its kind must not pass for a commit's outcome
		} else if int64(len(content)) <= r.limit {
			return bytes.NewBuffer(content), err
		}
	}
	return nil, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, r.limit)
}
