package sinks

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"icebroker/broker/events"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// kafka produces with the client's defaults: idempotently, and confirmed by all replicas that are in sync.
type kafka struct {
	options []kgo.Opt
	timeout time.Duration
	// client is nil before the first send and after a failure, so that nothing of a failed batch is still on its way.
	client *kgo.Client
}

func newKafka(sink *settings.Sink) (sender, error) {
	config, err := sink.TLS.Config()
	if err != nil {
		return nil, err
	}
	dial := outbound.Dial
	if sink.TLS != nil {
		dial = dialTLS(config)
	}
	k := &kafka{timeout: sink.Timeout.Or(defaultTimeout), options: []kgo.Opt{
		kgo.SeedBrokers(sink.Brokers...), kgo.DefaultProduceTopic(sink.Topic), kgo.ClientID("icebroker"), kgo.Dialer(dial),
		kgo.ManualFlushing(), kgo.DisableClientMetrics(),
	}}
	if s := sink.SASL; s != nil {
		mechanism := plain.Auth{User: s.User, Pass: string(s.Password)}.AsMechanism()
		switch challenge := (scram.Auth{User: s.User, Pass: string(s.Password)}); s.Mechanism {
		case settings.SASLScram256:
			mechanism = challenge.AsSha256Mechanism()
		case settings.SASLScram512:
			mechanism = challenge.AsSha512Mechanism()
		}
		k.options = append(k.options, kgo.SASL(mechanism))
	}
	return k, nil
}

// dialTLS also serves the addresses that the cluster advertises, so they follow the outbound policy too.
func dialTLS(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := outbound.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		named := config.Clone()
		host, _, _ := net.SplitHostPort(address)
		named.ServerName = cmp.Or(named.ServerName, host)
		conn := tls.Client(socket, named)
		ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		return conn, nil
	}
}

func (k *kafka) close() {
	if k.client != nil {
		k.client.Close()
		k.client = nil
	}
}

// send confirms a batch whole or not at all. It buffers every record before it sends any, because the client fails a
// partition's buffered records together, and so none can overtake one that failed.
func (k *kafka) send(ctx context.Context, batch []events.Queued) (_ []events.Queued, err error) {
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	defer func() {
		if err != nil {
			k.close()
		}
	}()
	if k.client == nil {
		if k.client, err = kgo.NewClient(k.options...); err != nil {
			return nil, err
		}
		// Producing would retry in silence, and say only that its time ran out.
		if err := k.client.Ping(ctx); err != nil {
			return nil, err
		}
	}
	var failure atomic.Pointer[error]
	for _, e := range batch {
		record := &kgo.Record{Key: []byte(e.PartitionKey), Value: e.Body, Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte(contentType)}}}
		k.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
			if err != nil {
				failure.CompareAndSwap(nil, &err)
			}
		})
	}
	if err := k.client.Flush(ctx); err != nil || failure.Load() != nil {
		return nil, fmt.Errorf("producing to the topic: %w", *cmp.Or(failure.Load(), &err))
	}
	return batch, nil
}
