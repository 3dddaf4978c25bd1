package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"icebroker/broker"
	"icebroker/broker/history"
)

const (
	trafficInterval = 15 * time.Second
	trafficSamples  = 60
)

// Traffic is what this process served for a catalog in one interval.
type Traffic struct {
	Length             time.Duration
	Requests, Failures float64
	// Seconds is the time that the requests took together.
	Seconds float64
}

type catalogKey struct{ realm, catalog string }

// trafficSample holds each catalog's totals since the process started.
type trafficSample struct {
	time   time.Time
	totals map[catalogKey]Traffic
}

// TrafficLog samples the metrics that requests record anyway, so it costs a request nothing.
type TrafficLog struct {
	requests prometheus.Collector

	mu      sync.Mutex
	samples []trafficSample
}

// NewTrafficLog samples a broker's metrics until the broker is closed.
func NewTrafficLog(b *broker.Broker) *TrafficLog {
	log := &TrafficLog{requests: b.Timings()}
	b.Jobs().Tick("sample traffic", trafficInterval, log.keepSample)
	return log
}

func (l *TrafficLog) keepSample(context.Context) error {
	sample := l.sample()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.samples = append(l.samples[max(0, len(l.samples)-trafficSamples):], sample)
	return nil
}

// recent returns at least two samples, the last of them taken now.
func (l *TrafficLog) recent() []trafficSample {
	l.mu.Lock()
	samples := slices.Clone(l.samples)
	l.mu.Unlock()
	now := l.sample()
	if last := len(samples) - 1; last >= 0 && now.time.Sub(samples[last].time) < trafficInterval/3 {
		samples = samples[:last] // a rate over a moment is noise
	}
	if samples = append(samples, now); len(samples) < trafficSamples {
		samples = slices.Insert(samples, 0, trafficSample{time: samples[0].time.Add(-trafficInterval)})
	}
	return samples
}

func trafficOf(samples []trafficSample, key catalogKey) (intervals []Traffic) {
	for i, sample := range samples[1:] {
		from, to := samples[i].totals[key], sample.totals[key]
		intervals = append(intervals, Traffic{
			sample.time.Sub(samples[i].time), to.Requests - from.Requests, to.Failures - from.Failures,
			to.Seconds - from.Seconds,
		})
	}
	return intervals
}

func (l *TrafficLog) sample() trafficSample {
	totals := map[catalogKey]Traffic{}
	all := make(chan prometheus.Metric, 64)
	go func() {
		l.requests.Collect(all)
		close(all)
	}()
	for metric := range all {
		var series dto.Metric
		_ = metric.Write(&series) // a histogram never fails
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		key := catalogKey{labels["realm"], labels["catalog"]}
		total, count := totals[key], float64(series.GetHistogram().GetSampleCount())
		total.Requests, total.Seconds = total.Requests+count, total.Seconds+series.GetHistogram().GetSampleSum()
		if labels["outcome"] == history.Failed {
			total.Failures += count
		}
		totals[key] = total
	}
	return trafficSample{time.Now(), totals}
}
