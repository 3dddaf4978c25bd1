package hive

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/hive/metastore"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	// heartbeatInterval is far below any metastore's lock timeout. Most commits end before the first beat.
	heartbeatInterval = time.Second
	// releaseWait is how long an answer waits for the unlock, which then continues in the background.
	releaseWait = 2 * time.Second
)

// lock is our request for a table's exclusive lock. A lock-free change has a nil lock, whose methods do nothing.
type lock struct {
	driver *driver
	table  model.Ident
	// agent is a unique name for the request, by which the lock can be found if its id never reaches us.
	agent string
	id    int64

	confirmed     atomic.Pointer[time.Time]
	lost          atomic.Bool
	stopHeartbeat context.CancelFunc
}

// backoff yields ever longer waits, up to a limit.
func backoff(limit time.Duration) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for wait := 5 * time.Millisecond; yield(wait); {
			wait = min(wait*3/2, limit)
		}
	}
}

// acquireLock waits for the lock and starts its heartbeat. If it fails, it withdraws the request.
func (d *driver) acquireLock(ctx context.Context, table model.Ident) (*lock, error) {
	l := &lock{driver: d, table: table, agent: "icebroker-" + rand.Text()}
	l.confirmed.Store(new(time.Now()))
	response, err := d.stub().Lock(ctx, l.request())
	if err != nil || response == nil {
		return nil, l.requestFailed(err)
	}
	l.id = response.Lockid
	var heartbeats context.Context
	heartbeats, l.stopHeartbeat = context.WithCancel(d.background)
	if err := l.await(ctx, response.State); err != nil {
		l.release()
		return nil, err
	}
	go func() {
		for polling.Sleep(heartbeats, heartbeatInterval) {
			_ = l.heartbeat(heartbeats) // confirm finds out whether a failure matters
		}
	}()
	return l, nil
}

// requestFailed returns the error for a failed lock request, and cleans up if the request may have made a lock anyway.
func (l *lock) requestFailed(err error) error {
	if errors.Is(err, metastore.ErrNotSent) || is[*fault.Error](err) {
		return unavailable(err)
	}
	go l.releaseUnconfirmed()
	if errors.Is(err, metastore.ErrNoReply) {
		return unavailable(err)
	}
	return fault.Unavailable.Wrap(err, "The Hive Metastore could not lock %s; it needs its transaction tables, unless the connection is lock-free", l.table)
}

func (l *lock) request() *hms.LockRequest {
	component := hms.NewLockComponent()
	component.Type, component.Level = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE
	component.Dbname, component.Tablename = l.table.Namespace[0], &l.table.Name
	host, _ := os.Hostname()
	return &hms.LockRequest{Component: []*hms.LockComponent{component}, User: l.driver.settings.User, Hostname: host, AgentInfo: l.agent}
}

// await polls until the lock is acquired or the wait times out. Each poll also counts as a heartbeat.
func (l *lock) await(ctx context.Context, state hms.LockState) error {
	deadline := time.Now().Add(l.driver.lockTimeout)
	for wait := range backoff(200 * time.Millisecond) {
		if state != hms.LockState_WAITING || time.Now().After(deadline) || !polling.Sleep(ctx, wait) {
			break
		}
		l.confirmed.Store(new(time.Now()))
		response, err := l.driver.stub().CheckLock(ctx, &hms.CheckLockRequest{Lockid: l.id})
		if is[*hms.NoSuchLockException](err) || ctx.Err() != nil {
			break
		}
		if err != nil || response == nil {
			return unavailable(errors.Join(errors.New("waiting for a lock"), err))
		}
		state = response.State
	}
	if state != hms.LockState_ACQUIRED {
		return fault.CommitFailed.Wrap(ctx.Err(), "Timed out waiting for the metastore's lock on %s, which another writer holds", l.table)
	}
	return nil
}

func (l *lock) heartbeat(ctx context.Context) error {
	sent := time.Now()
	err := l.driver.stub().Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &l.id, Txnid: new(int64(0))})
	if err == nil {
		l.confirmed.Store(&sent)
	} else if is[*hms.NoSuchLockException](err) {
		l.lost.Store(true)
	}
	return err
}

func (l *lock) wasLost() bool { return l != nil && l.lost.Load() }

// confirm checks that the lock is still ours, with a new heartbeat unless the last one is recent.
func (l *lock) confirm(ctx context.Context) (err error) {
	if l != nil && time.Since(*l.confirmed.Load()) > heartbeatInterval {
		err = l.heartbeat(ctx)
	}
	if l.wasLost() {
		return fault.CommitFailed.New("The metastore's lock on %s expired before the change", l.table)
	}
	return unavailable(err)
}

// release unlocks a held or a waiting lock, however long the metastore takes to come back.
func (l *lock) release() {
	if l == nil {
		return
	}
	l.stopHeartbeat()
	waiting, tried := context.WithCancel(context.Background())
	go func() {
		defer tried()
		for wait := range backoff(2 * time.Second) {
			if l.unlock(l.id) {
				return
			}
			tried()
			if !polling.Sleep(l.driver.background, wait) {
				slog.Error("Left a lock in the metastore", "table", l.table.String(), "lock", l.id)
				return
			}
		}
	}()
	polling.Sleep(waiting, releaseWait)
}

func (l *lock) unlock(id int64) bool {
	err := l.driver.stub().Unlock(l.driver.background, &hms.UnlockRequest{Lockid: id})
	return err == nil || is[*hms.NoSuchLockException](err)
}

// releaseUnconfirmed releases a lock whose request went unanswered. The request may still be on its way, so it keeps
// looking until the metastore has shown no such lock for well over a call's timeout.
func (l *lock) releaseUnconfirmed() {
	request := &hms.ShowLocksRequest{Dbname: &l.table.Namespace[0], Tablename: &l.table.Name}
	remaining := 3 * l.driver.settings.Timeout
	for wait := range backoff(2 * time.Second) {
		response, err := l.driver.stub().ShowLocks(l.driver.background, request)
		if err == nil {
			remaining -= wait
		} else if !errors.Is(err, metastore.ErrNotSent) && !errors.Is(err, metastore.ErrNoReply) {
			remaining -= wait / 10 // its database may be down for a while, or may have no locks at all
		}
		if response != nil && l.unlockAmong(response.Locks) || remaining < 0 || !polling.Sleep(l.driver.background, wait) {
			return
		}
	}
}

// unlockAmong reports whether it found our lock. A metastore's own retry can have made it twice.
func (l *lock) unlockAmong(locks []*hms.ShowLocksResponseElement) (found bool) {
	for _, listed := range locks {
		if listed.GetAgentInfo() == l.agent {
			if !l.unlock(listed.Lockid) {
				return false
			}
			found = true
		}
	}
	return found
}
