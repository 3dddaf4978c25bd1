package cache

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// maxBatchWait is how long a batch waits for the call before it to end. After that it starts anyway, so that one slow
// or lost reply does not hold up later callers.
const maxBatchWait = 100 * time.Millisecond

// Coalescer lets concurrent reads of one key share a call, but only a call that starts after they arrived, so sharing
// never returns stale data. The zero Coalescer is ready to use.
type Coalescer[K comparable, V any] struct {
	batcher batcher[K, struct{}, V]
}

// Do returns the result of call, or of another caller's for the same key; callers must not change it. A lone caller
// runs call itself, at once. A waiter whose context ends gets fault.Unavailable, wrapping the context's error.
func (m *Coalescer[K, V]) Do(ctx context.Context, key K, call func(context.Context) (V, error)) (V, error) {
	return m.batcher.do(ctx, key, struct{}{}, func(ctx context.Context, _ []struct{}) (V, error) { return call(ctx) })
}

// batcher is a Coalescer in which each caller adds an item to the shared call.
type batcher[K comparable, I, V any] struct {
	mu     sync.Mutex
	queues map[K]*keyQueue[I, V]
}

// keyQueue holds the calls that are running for one key, and the batch that waits for them. It is removed when there
// are none.
type keyQueue[I, V any] struct {
	running int
	next    *batch[I, V]
}

type batch[I, V any] struct {
	*sharedCall[V]
	items []I
	call  func(context.Context, []I) (V, error)
	timer *time.Timer
}

func (b *batcher[K, I, V]) do(ctx context.Context, key K, item I, call func(context.Context, []I) (V, error)) (V, error) {
	b.mu.Lock()
	queue := b.queues[key]
	if queue == nil {
		if b.queues == nil {
			b.queues = map[K]*keyQueue[I, V]{}
		}
		b.queues[key] = &keyQueue[I, V]{running: 1}
		b.mu.Unlock()
		defer b.finish(key)
		return call(ctx, []I{item})
	}
	if queue.next == nil {
		queue.next = b.newBatch(ctx, key, queue, call)
	}
	joined := queue.next
	joined.items = append(joined.items, item)
	joined.waiters++
	b.mu.Unlock()
	return joined.wait(ctx, func() { b.leave(queue, joined) })
}

func (b *batcher[K, I, V]) newBatch(ctx context.Context, key K, queue *keyQueue[I, V], call func(context.Context, []I) (V, error)) *batch[I, V] {
	next := &batch[I, V]{sharedCall: newSharedCall[V](ctx), call: call}
	next.timer = time.AfterFunc(maxBatchWait, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if queue.next == next {
			b.launch(key, queue)
		}
	})
	return next
}

// launch closes the queue's next batch to newcomers and starts its call. The caller holds the lock.
func (b *batcher[K, I, V]) launch(key K, queue *keyQueue[I, V]) {
	next := queue.next
	queue.next = nil
	queue.running++
	next.timer.Stop()
	go func() {
		next.run(func(ctx context.Context) (V, error) { return next.call(ctx, next.items) })
		close(next.done)
		runtime.Gosched() // the callers just woken often read again, and can still join the next batch
		b.finish(key)
	}()
}

func (b *batcher[K, I, V]) finish(key K) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[key]
	queue.running--
	if queue.next != nil {
		b.launch(key, queue)
	} else if queue.running == 0 {
		delete(b.queues, key)
	}
}

func (b *batcher[K, I, V]) leave(queue *keyQueue[I, V], left *batch[I, V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if left.waiters--; left.waiters > 0 {
		return
	}
	left.cancel()
	if queue.next == left {
		queue.next = nil
		left.timer.Stop()
	}
}
