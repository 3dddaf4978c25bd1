package metastore

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// httpTransport posts each message to the servlet of Hive 4. It follows no redirect.
type httpTransport struct {
	transport *http.Transport
	url       string
	header    http.Header
}

func newHTTPTransport(config *Settings, uri *url.URL) (*httpTransport, error) {
	target := *uri
	if target.Scheme == "thrift" {
		if target.Scheme = "http"; config.tls != nil {
			target.Scheme = "https"
		}
	}
	if target.Path == "" {
		target.Path = config.httpPath
	}
	header := http.Header{"Content-Type": {"application/x-thrift"}, "Accept": {"application/x-thrift"}}
	if config.auth.Type == settings.AuthBearer {
		header.Set("Authorization", "Bearer "+string(config.auth.Token))
	} else {
		header.Set("X-Actor-Username", config.User)
	}
	transport, err := outbound.Transport(config.tls)
	return &httpTransport{transport: transport, url: target.String(), header: header}, err
}

func (h *httpTransport) roundTrip(ctx context.Context, call request) (reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(call.encode()))
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	post.Header = h.header.Clone()
	if repeatable(call.method) {
		post.Header["Idempotency-Key"] = nil // not sent; lets net/http try again after a stale connection
	}
	response, err := h.transport.RoundTrip(post)
	switch {
	case err != nil && !connected.Load():
		return reply{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	case err != nil:
		return reply{}, fmt.Errorf("%w: %w", ErrNoReply, err)
	}
	defer response.Body.Close()
	return readResponse(response, call.method)
}

func readResponse(response *http.Response, method string) (reply, error) {
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return reply{}, fmt.Errorf("%w: %w: HTTP %s", ErrNotSent, ErrSignIn, response.Status)
	default: // a gateway may say anything after it has passed the call on
		return reply{}, fmt.Errorf("%w: HTTP %s", ErrNoReply, response.Status)
	}
	body := bufio.NewReader(response.Body)
	answer, err := readReply(body, method)
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", ErrNoReply, err)
	}
	_, _ = io.CopyN(io.Discard, body, 1) // reaching the end frees the connection
	return answer, nil
}

func (h *httpTransport) close() { h.transport.CloseIdleConnections() }
