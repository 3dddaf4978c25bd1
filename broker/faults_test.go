package broker_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"icebroker/broker"
	bt "icebroker/broker/brokertest"
	"icebroker/broker/history"
	"icebroker/broker/server"
	"icebroker/cache"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/store"
	"icebroker/internal/testenv"
	"icebroker/policy"
)

// A mishap strikes one step of an operation: a write to the store, or a change sent to an upstream.
type mishap struct {
	step int
	// applied says that the step takes effect, and only its answer is lost. fatal says that no later step does.
	applied, fatal bool
}

// eachMishap runs a test for every way in which every step can fail. The test reports whether its step was reached.
func eachMishap(t *testing.T, test func(*testing.T, mishap) (struck bool)) {
	var kinds sync.WaitGroup
	for _, m := range []mishap{{0, false, true}, {0, true, true}, {0, false, false}, {0, true, false}} {
		kinds.Go(func() {
			for struck := true; struck; m.step++ {
				struck = false
				t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) { struck = test(t, m) })
			}
		})
	}
	kinds.Wait()
}

// saboteur makes a mishap happen to the requests of a second replica.
type saboteur struct {
	store.Store
	// beside runs before some of the writes to the store, as a direct writer would.
	beside func()
	// strikesJobs extends the mishap to the replica's background work.
	strikesJobs bool
	writing     sync.Mutex
	// swallows picks the batches that the store neither applies nor refuses.
	swallows func(store.Batch) bool

	mu     sync.Mutex
	mishap mishap
	random *rand.Rand
	armed  bool
	steps  int
}

type sabotagedKey struct{}

// next counts a step, and says whether it takes effect and whether it is answered.
func (s *saboteur) next() (applied, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.armed {
		return true, true
	}
	s.steps++
	if s.steps-1 == s.mishap.step {
		return s.mishap.applied, false
	}
	alive := s.steps <= s.mishap.step || !s.mishap.fatal
	return alive, alive
}

func (s *saboteur) arm(armed bool) (struck bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed = armed
	return s.steps > s.mishap.step
}

func (s *saboteur) isDead() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mishap.fatal && s.steps > s.mishap.step
}

var leases = regexp.MustCompile(`^/(turns|passes|sweeps|moves)$|/move-reports$`)

// Apply spares leases, which stands for waiting until a dead replica's have lapsed.
func (s *saboteur) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	if ctx.Value(sabotagedKey{}) == nil && !s.strikesJobs || leases.MatchString(batch.Writes[0].Key.Scope) {
		return s.Store.Apply(ctx, batch)
	}
	if s.swallows != nil && s.swallows(batch) {
		return store.Absent, fault.StateUnknown.New("The store did not answer")
	}
	if s.writing.Lock(); s.beside != nil && s.random.IntN(2) == 0 {
		s.beside()
	}
	s.writing.Unlock()
	applied, answered := s.next()
	if !applied {
		return store.Absent, fault.Unavailable.New("The store is cut off")
	}
	version, err := s.Store.Apply(ctx, batch)
	if !answered {
		return store.Absent, fault.StateUnknown.New("The store's answer was lost")
	}
	return version, err
}

var upstreamChange = regexp.MustCompile(`^(POST|DELETE) \S+/(namespaces|rename)|(create|alter|drop)_table`)

func (s *saboteur) inject(request []byte) testenv.Fault {
	if !upstreamChange.Match(request) {
		return testenv.Pass
	}
	switch applied, answered := s.next(); {
	case !applied:
		return testenv.CutBefore
	case !answered:
		return testenv.DropReply
	}
	return testenv.Pass
}

// behind puts the saboteur between a broker and its upstream. direct is then a client that reaches the upstream by itself.
func (s *saboteur) behind(b backend, direct **bt.Client) backend {
	return backend{b.name, func(t *testing.T, f *fixture) string {
		connection := b.connect(t, f)
		if connection == "" {
			return ""
		}
		*direct = bt.Start(t, fmt.Sprintf("catalogs:\n  c:\n    %s\n    storage: %s\n", connection, f.storage)).Root
		address, err := url.Parse(regexp.MustCompile(`uri: "(.*?)"`).FindStringSubmatch(connection)[1])
		require.NoError(t, err)
		proxy := testenv.StartProxy(t, address.Host)
		proxy.Inject(s.inject)
		return strings.Replace(connection, address.Host, proxy.Addr, 1)
	}}
}

// run does something as root on a new replica, which is gone afterwards. It reports whether the mishap struck.
func (s *saboteur) run(f *fixture, do func(context.Context, *broker.Session) error) (struck bool, outcome error) {
	file, err := conf.Load(f.Dir + "/icebroker.yaml")
	require.NoError(f.t, err)
	keys, err := server.Keys(&file.Server)
	require.NoError(f.t, err)
	memory, err := cache.New(cache.Options{Bytes: 8 << 20, Keys: keys})
	require.NoError(f.t, err)
	defer memory.Close()
	s.Store = f.Server().Broker.Inventory().Store
	replica := broker.New(broker.Options{
		Store: s, Cache: memory, Keys: keys, Authority: policy.New(policy.Options{Store: s, Keys: keys}),
		History: history.New(io.Discard), Metrics: prometheus.NewRegistry(), MaxRequests: 16,
	})
	stop := sync.OnceFunc(replica.Close)
	defer stop()
	require.NoError(f.t, replica.StartJobs(f.t.Context()))
	session, err := replica.Begin(f.t.Context(), broker.Request{ID: "doomed", Token: strings.TrimPrefix(f.Root.Header.Get("Authorization"), "Bearer ")})
	require.NoError(f.t, err)
	defer session.End()
	s.arm(true)
	outcome = do(context.WithValue(f.t.Context(), sabotagedKey{}, true), session)
	stop()
	if struck = s.arm(false); !struck {
		require.NoError(f.t, outcome)
	}
	return struck, outcome
}

func newSaboteur(m mishap) *saboteur {
	return &saboteur{mishap: m, random: rand.New(rand.NewPCG(uint64(m.step), 0))}
}

// writer appends snapshots to a table, and remembers those that were acknowledged.
type writer struct {
	client *bt.Client
	route  string
	head   int64
}

func (w *writer) append() (landed bool) {
	if landed = w.client.Post(w.route, bt.Append("main", w.head, w.head+1, w.head+1)).Status == 200; landed {
		w.head++
	}
	return landed
}

// check requires a loaded table to have just the acknowledged snapshots.
func (w *writer) check(t *testing.T, loaded *bt.Reply) {
	require.Equal(t, w.head, loaded.Want(200).Get("metadata.current-snapshot-id").Int())
	require.Equal(t, w.head, loaded.Get("metadata.snapshots.#").Int())
}
