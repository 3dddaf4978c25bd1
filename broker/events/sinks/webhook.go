package sinks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/broker/events"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	contentType = "application/cloudevents+json"
	// webhookRequests is how many tables' events are under way at once.
	webhookRequests = 8
)

// webhook posts one event a request, signed as Standard Webhooks describes.
type webhook struct {
	url    string
	key    []byte
	client *http.Client
}

func newWebhook(sink *settings.Sink) (sender, error) {
	key, err := sink.SigningKey()
	if err != nil {
		return nil, err
	}
	transport, err := outbound.Transport(sink.TLS)
	return &webhook{sink.URL, key, &http.Client{Transport: transport, CheckRedirect: outbound.CheckRedirect, Timeout: sink.Timeout.Or(defaultTimeout)}}, err
}

func (w *webhook) close() { w.client.CloseIdleConnections() }

func (w *webhook) send(ctx context.Context, batch []events.Queued) (confirmed []events.Queued, _ error) {
	var keys []string
	byKey := map[string][]events.Queued{}
	for _, e := range batch {
		if byKey[e.PartitionKey] == nil {
			keys = append(keys, e.PartitionKey)
		}
		byKey[e.PartitionKey] = append(byKey[e.PartitionKey], e)
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(webhookRequests)
	// A webhook that has failed for this many tables, and taken nothing, is down.
	failures := 0
	for _, key := range keys {
		group.Go(func() error {
			mu.Lock()
			down := failures >= webhookRequests && len(confirmed) == 0
			mu.Unlock()
			if down {
				return nil
			}
			sent, err := w.postInOrder(ctx, byKey[key])
			mu.Lock()
			defer mu.Unlock()
			if confirmed = append(confirmed, sent...); err != nil {
				failures++
			}
			return err
		})
	}
	err := group.Wait()
	return confirmed, err
}

func (w *webhook) postInOrder(ctx context.Context, all []events.Queued) ([]events.Queued, error) {
	for i, e := range all {
		if err := w.post(ctx, e); err != nil {
			return all[:i], err
		}
	}
	return all, nil
}

// post leaves the URL and the answer's text out of its error, because either may hold a secret.
func (w *webhook) post(ctx context.Context, e events.Queued) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(e.Body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	timestamp, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, w.key)
	mac.Write([]byte(e.ID + "." + timestamp + "."))
	mac.Write(e.Body)
	request.Header = http.Header{
		"Content-Type": {contentType}, "User-Agent": {"icebroker"}, "Webhook-Id": {e.ID}, "Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := w.client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}
