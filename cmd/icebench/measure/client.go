// Package measure generates load, times it and reports the result. It knows nothing of catalogs.
//
// A Schedule races Contenders in alternating rounds, each with its own Clients. A Result gives a Series of timings, and
// a Row compares two of those against a Target.
//
// It imports no other package of the project.
package measure

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const requestTimeout = 2 * time.Minute

// Request is encoded once, so that sending it costs one write.
type Request struct {
	parsed *http.Request
	wire   []byte
	err    error
}

// NewRequest takes headers as "Name: value". A mistake in the URL shows when the request is sent.
func NewRequest(method, url, body string, headers ...string) Request {
	parsed, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Request{err: err}
	}
	if body != "" {
		parsed.Header.Set("Content-Type", "application/json")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		parsed.Header.Set(name, value)
	}
	var wire bytes.Buffer
	err = parsed.Write(&wire)
	return Request{parsed, wire.Bytes(), err}
}

// Answer is a response. Its Body is valid until the client's next request.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Client is one caller, with one connection to each server. http.Client would spend more processor time than the
// servers that it measures, on the cores that they share.
type Client struct {
	// ID numbers the clients of one contender from 0, and Turn counts this client's operations.
	ID, Turn int

	connections map[string]*connection
	body        bytes.Buffer
	latencies   map[string][]time.Duration
}

type connection struct {
	net.Conn
	reader *bufio.Reader
}

// Send returns the answer, whatever its status.
func (c *Client) Send(request Request) (Answer, error) {
	if request.err != nil {
		return Answer{}, request.err
	}
	answer, closed, err := c.exchange(request)
	if closed || err != nil {
		c.Close()
	}
	return answer, err
}

// Do is Send for a request that must succeed.
func (c *Client) Do(request Request) (Answer, error) {
	answer, err := c.Send(request)
	if err == nil && answer.Status >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: status %d: %.300s", request.parsed.Method, request.parsed.URL.Path, answer.Status, answer.Body)
	}
	return answer, err
}

func (c *Client) exchange(request Request) (answer Answer, closed bool, err error) {
	conn, err := c.connect(request.parsed.URL)
	if err != nil {
		return answer, false, err
	}
	_ = conn.SetDeadline(time.Now().Add(requestTimeout)) // if it fails, so does the write
	if _, err := conn.Write(request.wire); err != nil {
		return answer, false, err
	}
	response, err := http.ReadResponse(conn.reader, request.parsed)
	if err != nil {
		return answer, false, err
	}
	defer response.Body.Close()
	c.body.Reset()
	body := io.Reader(response.Body)
	// Some servers compress unasked. An answer that was asked for stays compressed, so that only the server is timed.
	if response.Header.Get("Content-Encoding") == "gzip" && response.Body != http.NoBody && request.parsed.Header.Get("Accept-Encoding") == "" {
		if body, err = gzip.NewReader(body); err != nil {
			return answer, true, err
		}
	}
	_, err = io.Copy(&c.body, body)
	return Answer{response.StatusCode, response.Header, c.body.Bytes()}, response.Close, err
}

func (c *Client) connect(server *url.URL) (*connection, error) {
	if open := c.connections[server.Host]; open != nil {
		return open, nil
	}
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), server.Scheme)), requestTimeout)
	if err != nil {
		return nil, err
	}
	if server.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: server.Hostname()})
	}
	if c.connections == nil {
		c.connections = map[string]*connection{}
	}
	c.connections[server.Host] = &connection{conn, bufio.NewReaderSize(conn, 16<<10)}
	return c.connections[server.Host], nil
}

// Close drops the client's connections. It can still be used.
func (c *Client) Close() {
	for _, conn := range c.connections {
		_ = conn.Close()
	}
	clear(c.connections)
}

// Record notes that a step, which began at start, has succeeded. An operation of one step leaves its name empty.
func (c *Client) Record(step string, start time.Time) {
	if c.latencies != nil {
		c.latencies[step] = append(c.latencies[step], time.Since(start))
	}
}
