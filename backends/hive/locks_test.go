//go:build integration

package hive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"golang.org/x/sync/errgroup"

	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

// behindProxy returns a broker that reaches the metastore directly, and one that goes through the proxy.
func behindProxy(t *testing.T, server *testenv.Metastore, connection settings.Connection) (direct, through *broker, proxy *testenv.Proxy) {
	direct, proxy = open(t, settings.Connection{URI: server.URI}), testenv.StartProxy(t, server.Addr)
	connection.URI = "thrift://" + proxy.Addr
	return direct, direct.another(connection), proxy
}

func calls(request []byte, method string) bool {
	return bytes.Contains(request, append([]byte{0, byte(len(method))}, method...))
}

// onMethod gives every call of a method a fault, and counts them.
func onMethod(proxy *testenv.Proxy, method string, fault testenv.Fault) *atomic.Int64 {
	count := new(atomic.Int64)
	proxy.Inject(func(request []byte) testenv.Fault {
		if !calls(request, method) {
			return testenv.Pass
		}
		count.Add(1)
		return fault
	})
	return count
}

const alterMethod = "alter_table_with_environment_context"

func TestIntegrationLockHeldElsewhere(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		id := b.create("t")
		held, err := b.driver.acquireLock(t.Context(), id)
		b.NoError(err)

		impatient := settings.Connection{URI: server.URI}
		impatient.LockTimeout = settings.Duration(100 * time.Millisecond)
		b.ErrorIs(b.another(impatient).update(id, setProperty("k", "impatient")), fault.CommitFailed)
		b.awaitLocks(1)

		ctx, disconnect := context.WithCancel(t.Context())
		var client errgroup.Group
		client.Go(func() error {
			_, err := b.Commit(ctx, model.KindTable, id, commitOf(setProperty("k", "gone")))
			return err
		})
		b.awaitLocks(2)
		disconnect()
		b.Error(client.Wait())
		b.awaitLocks(1)
		b.Empty(b.property(id, "k"))

		client = errgroup.Group{}
		client.Go(func() error { return b.update(id, setProperty("k", "patient")) })
		b.awaitLocks(2)
		held.release()
		b.NoError(client.Wait())
		b.Equal("patient", b.property(id, "k"))
		b.awaitLocks(0)
	})
}

func TestIntegrationHeartbeats(t *testing.T) {
	b := open(t, settings.Connection{URI: testenv.SharedMetastore(t).URI})
	held, err := b.driver.acquireLock(t.Context(), b.create("t"))
	b.NoError(err)
	defer held.release()
	first := b.locks()[0].Lastheartbeat
	b.Eventually(func() bool { return b.locks()[0].Lastheartbeat > first }, time.Duration(patient), 100*time.Millisecond)

	b.NoError(b.driver.stub().Unlock(t.Context(), &hms.UnlockRequest{Lockid: held.id})) // as the metastore's reaper would
	b.Eventually(held.wasLost, time.Duration(patient), 100*time.Millisecond)
	b.ErrorIs(held.confirm(t.Context()), fault.CommitFailed)
}

func TestIntegrationLostLockReply(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b, through, proxy := behindProxy(t, server, settings.Connection{})
		id := b.create("t")
		for _, loss := range []testenv.Fault{testenv.DropReply, testenv.DelayRequest} {
			requests := onMethod(proxy, "lock", loss)
			b.ErrorIs(through.update(id, setProperty("k", "lost")), fault.Unavailable)
			b.Equal(int64(1), requests.Load())
			unlocks := onMethod(proxy, "unlock", testenv.Pass)
			b.Eventually(func() bool { return unlocks.Load() > 0 }, time.Duration(patient), 20*time.Millisecond)
			b.awaitLocks(0)
		}
	})
}

func TestIntegrationUnlockOutlastsAnOutage(t *testing.T) {
	b, through, proxy := behindProxy(t, testenv.SharedMetastore(t), settings.Connection{})
	id := b.create("t")
	var refused atomic.Int64
	proxy.Inject(func(request []byte) testenv.Fault {
		if refused.Load() == 0 && !calls(request, "unlock") {
			return testenv.Pass
		}
		refused.Add(1)
		return testenv.CutBefore
	})
	b.NoError(through.update(id, setProperty("k", "v")))
	b.NoError(through.Close()) // as after a change of the catalog's settings
	b.Eventually(func() bool { return refused.Load() > 5 }, time.Duration(patient), 20*time.Millisecond)
	b.Len(b.locks(), 1)
	proxy.Inject(nil)
	b.awaitLocks(0)
}

func TestIntegrationLostAlterReply(t *testing.T) {
	for _, lockFree := range []bool{false, true} {
		b, through, proxy := behindProxy(t, testenv.SharedMetastore(t), settings.Connection{HiveOptions: settings.HiveOptions{LockFree: lockFree}})
		id := b.create("t")
		b.NoError(through.update(id, setProperty("k", "first")))
		alters := onMethod(proxy, alterMethod, testenv.DropReply)
		b.NoError(through.update(id, setProperty("k", "second")))
		b.Equal(int64(1), alters.Load())
		b.Equal("second", b.property(id, "k"))
		b.awaitLocks(0)
	}
}

// Hive 3 ignores the expected value, so only the lock keeps a late alter from undoing the next commit.
func TestIntegrationLateAlterLosesNothing(t *testing.T) {
	b, through, proxy := behindProxy(t, testenv.SharedMetastore3(t), settings.Connection{})
	id := b.create("t")
	proxy.SetDelay(3 * time.Second)
	onMethod(proxy, alterMethod, testenv.DelayRequest)
	if err := through.update(id, setProperty("late", "1")); err != nil {
		b.ErrorIs(err, fault.StateUnknown)
	}
	b.NoError(b.update(id, setProperty("next", "1")))
	b.Equal([]string{"1", "1"}, []string{b.property(id, "late"), b.property(id, "next")})
	b.awaitLocks(0)
}

func TestIntegrationLockFree(t *testing.T) {
	onEachVersion(t, func(t *testing.T, version int, server *testenv.Metastore) {
		b, through, proxy := behindProxy(t, server, settings.Connection{HiveOptions: settings.HiveOptions{LockFree: true}})
		id := b.create("t")
		locks := onMethod(proxy, "lock", testenv.Pass)
		var writers errgroup.Group
		for i := range 3 {
			writer := through.another(*through.driver.catalog.Connection)
			writers.Go(func() error { return writer.update(id, setProperty(fmt.Sprint(i), "set")) })
		}
		b.NoError(writers.Wait())
		b.Equal([]string{"set", "set", "set"}, []string{b.property(id, "0"), b.property(id, "1"), b.property(id, "2")})
		b.Equal(version == 3, locks.Load() > 0, "only Hive 3 ignores the expected value")
	})
}

func TestIntegrationMetastoreThatCannotCompare(t *testing.T) {
	server := testenv.StartStockMetastore4(t)
	for _, lockFree := range []bool{false, true} {
		b, through, proxy := behindProxy(t, &server.Metastore, settings.Connection{HiveOptions: settings.HiveOptions{LockFree: lockFree}})
		id := b.create("t")
		b.NoError(through.update(id, setProperty("k", "first")))
		b.True(through.driver.cannotCompare.Load())
		locks := onMethod(proxy, "lock", testenv.Pass)
		b.NoError(through.update(id, setProperty("k", "second")))
		b.Equal(int64(1), locks.Load())
		b.Equal("second", b.property(id, "k"))
	}
}

func TestIntegrationFaults(t *testing.T) {
	// The timeout is also how long the lock outlasts an alter that never arrives.
	connection := settings.Connection{Timeout: settings.Duration(2 * time.Second)}
	connection.LockTimeout = settings.Duration(time.Minute)
	b, through, proxy := behindProxy(t, testenv.SharedMetastore(t), connection)
	connection.URI = "thrift://" + proxy.Addr
	backendtest.RunFaults(t, backendtest.Replicas(t, connection, through.Backend, b.another(connection).Backend), b.Backend, proxy)
	b.Eventually(func() bool {
		response, err := b.driver.stub().ShowLocks(t.Context(), hms.NewShowLocksRequest())
		return err == nil && len(response.Locks) == 0
	}, time.Duration(patient), 50*time.Millisecond, "a lock was left")
}

// A commit makes 7 requests: a read, a ping, the lock, a read, a ping, the alter and the unlock.
func TestIntegrationEachFaultAtEachStep(t *testing.T) {
	const steps = 7
	server := testenv.SharedMetastore(t)
	b := open(t, settings.Connection{URI: server.URI})
	for step := 1; step <= steps; step++ {
		var commits errgroup.Group
		var answers [testenv.HangAfter + 1]error
		name := func(f int) string { return fmt.Sprintf("step%d_fault%d", step, f) }
		for f := testenv.CutBefore; f <= testenv.HangAfter; f++ {
			id, proxy := b.create(name(int(f))), testenv.StartProxy(t, server.Addr)
			through := b.another(settings.Connection{URI: "thrift://" + proxy.Addr, Timeout: settings.Duration(time.Second)})
			b.Eventually(func() bool { return through.Exists(t.Context(), model.KindTable, id) == nil }, time.Duration(patient), time.Millisecond)
			requests := 0
			proxy.Inject(func([]byte) testenv.Fault {
				if requests++; requests == step {
					return f
				}
				return testenv.Pass
			})
			commits.Go(func() error {
				answers[f] = through.update(id, setProperty("k", "applied"))
				return nil
			})
		}
		b.NoError(commits.Wait())
		b.awaitLocks(0)
		for f := testenv.CutBefore; f <= testenv.HangAfter; f++ {
			if err := answers[f]; !errors.Is(err, fault.StateUnknown) {
				b.Equal(err == nil, b.property(b.id(name(int(f))), "k") == "applied", "%s was answered %v", name(int(f)), err)
			}
		}
	}
}
