package sinks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/broker/events"
	"icebroker/internal/fault"
	"icebroker/internal/settings"
	"icebroker/policy"
)

const (
	defaultTimeout    = 10 * time.Second
	defaultMaxBacklog = 100_000
	batchSize         = 256
	// pollInterval is how soon an idle delivery finds the events that other replicas have stored.
	pollInterval = 250 * time.Millisecond
	// gatherTime lets events that come in quick succession share a batch.
	gatherTime = 20 * time.Millisecond
	// The pause after a failure doubles from the first to the longest.
	firstPause, longestPause = 50 * time.Millisecond, 30 * time.Second
	// reportInterval is the least time between two counts of the backlog.
	reportInterval = time.Second
)

// sender is a connection to a sink.
type sender interface {
	// send returns the events that the sink has confirmed, among which none is ahead of an unconfirmed one with the same
	// PartitionKey. Its error is safe to show.
	send(ctx context.Context, batch []events.Queued) (confirmed []events.Queued, err error)
	close()
}

// delivery is one run of a sink's job. It lasts until the lease is lost or the sink's settings change.
type delivery struct {
	sinkName
	authority *policy.Authority
	queue     events.Queue
	failure   atomic.Pointer[string]
}

var errSettingsChanged = errors.New("the sink's settings have changed")

func (d *delivery) settings(ctx context.Context) (*settings.Sink, error) {
	directory, err := d.authority.Directory(ctx, d.realm)
	if err != nil {
		return nil, err
	}
	if sink, found := events.SinksOf(directory)[d.sink]; found {
		return &sink, nil
	}
	return nil, nil
}

func (d *delivery) run(ctx context.Context) error {
	sink, err := d.settings(ctx)
	if err != nil {
		return err
	}
	if sink == nil {
		return cmp.Or(d.queue.Erase(ctx), fault.NotFound.New("The sink is no longer declared")) // a refusal ends the job
	}
	last, err := d.queue.Status(ctx)
	if err != nil {
		return err
	}
	d.failure.Store(&last.Failure)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.sendAll(ctx, sink) })
	group.Go(func() error { return d.supervise(ctx, sink) })
	if err := group.Wait(); !errors.Is(err, errSettingsChanged) {
		return err
	}
	return nil
}

// supervise bounds and reports the backlog, also while a send hangs.
func (d *delivery) supervise(ctx context.Context, sink *settings.Sink) error {
	for {
		started := time.Now()
		lost, err := d.queue.Report(ctx, cmp.Or(sink.MaxBacklog, defaultMaxBacklog), *d.failure.Load())
		if lost > 0 {
			slog.Error("a sink's backlog is full, so its oldest events are given up", "realm", d.realm, "sink", d.sink, "events", lost)
		}
		// Counting a long backlog takes a while, and gets a small share of the store's time.
		if err = cmp.Or(err, sleep(ctx, max(reportInterval, 20*time.Since(started)), nil)); err != nil {
			return err
		}
		if now, err := d.settings(ctx); err != nil || now == nil || !settings.Equal(now, sink) {
			return cmp.Or(err, errSettingsChanged)
		}
	}
}

func (d *delivery) sendAll(ctx context.Context, sink *settings.Sink) error {
	connect := newWebhook
	if sink.Type == settings.SinkKafka {
		connect = newKafka
	}
	to, err := connect(sink)
	if err != nil {
		return err
	}
	defer to.close()
	for pause := firstPause; ; {
		batch, err := d.queue.Oldest(ctx, batchSize)
		if err != nil {
			return err
		}
		var confirmed []events.Queued
		var failure error
		if len(batch) > 0 {
			confirmed, failure = to.send(ctx, batch)
		}
		if err := cmp.Or(d.queue.Remove(context.WithoutCancel(ctx), confirmed), ctx.Err()); err != nil {
			return err
		}
		if d.note(failure); len(confirmed) > 0 {
			pause = firstPause
		}
		switch {
		case failure != nil:
			err, pause = sleep(ctx, pause, nil), min(2*pause, longestPause)
		case len(batch) < batchSize:
			err = cmp.Or(sleep(ctx, gatherTime, nil), sleep(ctx, pollInterval-gatherTime, d.queue.Woken()))
		}
		if err != nil {
			return err
		}
	}
}

func (d *delivery) note(failure error) {
	text := ""
	if failure != nil {
		text = fault.Shorten(failure.Error(), 500)
	}
	if before := d.failure.Swap(&text); text != "" && *before == "" {
		slog.Warn("a sink did not take its events, which will be sent again", "realm", d.realm, "sink", d.sink, "error", text)
	}
}

func sleep(ctx context.Context, duration time.Duration, woken <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-woken:
	case <-time.After(duration):
	}
	return ctx.Err()
}
