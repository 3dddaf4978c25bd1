package rest

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"icebroker/backends"
)

const (
	// neverExpires is the lifetime of a value that stays in use, however old, while it cannot be renewed.
	neverExpires = 100 * 365 * 24 * time.Hour
	// renewalPause separates failed attempts to renew a value that is still good.
	renewalPause = time.Second
)

// lease is a fetched value, with the times at which it is renewed and at which it expires.
type lease[T any] struct {
	value           T
	renewAt, expiry time.Time
}

// renewable is a value that is fetched on first use, and renewed in the background while it is in use, so that
// callers wait only if it has expired.
type renewable[T any] struct {
	fetch   func(context.Context) (*lease[T], error)
	timeout time.Duration

	current atomic.Pointer[lease[T]]
	flights singleflight.Group
}

func (r *renewable[T]) get(ctx context.Context) (value T, err error) {
	if held, now := r.current.Load(), time.Now(); held != nil && now.Before(held.expiry) {
		if now.After(held.renewAt) && r.current.CompareAndSwap(held, &lease[T]{held.value, now.Add(renewalPause), held.expiry}) {
			r.renew(ctx)
		}
		return held.value, nil
	}
	select {
	case result := <-r.renew(ctx):
		value, _ = result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (r *renewable[T]) renew(ctx context.Context) <-chan singleflight.Result {
	return r.flights.DoChan(backends.Via(ctx), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.timeout)
		defer cancel()
		fresh, err := r.fetch(ctx)
		if err != nil {
			return nil, err
		}
		r.current.Store(fresh)
		return fresh.value, nil
	})
}
