package backendtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/guard"
	"icebroker/backends/turns"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store/storetest"
	"icebroker/internal/testenv"
)

const (
	defaultFaultRuns = 40
	runsPerTable     = 50
	faultDelay       = 60 * time.Millisecond
)

var commitFaults = []testenv.Fault{testenv.CutBefore, testenv.CutAfter, testenv.DropReply, testenv.DelayReply, testenv.DelayRequest}

// answers sorts snapshots by what their commits were told.
type answers struct{ accepted, refused, unknown []int64 }

// Replicas guards each of the backends, which lead to one upstream, as replicas with a common store would.
func Replicas(t *testing.T, connection settings.Connection, each ...backends.Backend) []backends.Backend {
	shared, catalog := storetest.New(t), &model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &connection}}
	replicas := make([]backends.Backend, len(each))
	for i, backend := range each {
		replica := turns.NewReplica(shared)
		replicas[i] = guard.New(backend, model.DefaultRealm, catalog, replica)
		t.Cleanup(func() {
			require.NoError(t, replicas[i].Close())
			replica.Close()
		})
	}
	return replicas
}

// RunFaults checks that a commit's answer is true while proxy cuts, delays and drops what passes between the replicas
// and their upstream. Direct reaches the same upstream without the proxy. Each run is seeded by its number, and
// ICEBROKER_FAULT_RUNS sets how many there are.
func RunFaults(t *testing.T, replicas []backends.Backend, direct backends.Backend, proxy *testenv.Proxy) {
	f := newFixture(t, direct, nil)
	runs := defaultFaultRuns
	if text := os.Getenv("ICEBROKER_FAULT_RUNS"); text != "" {
		var err error
		runs, err = strconv.Atoi(text)
		f.NoError(err)
	}
	proxy.SetDelay(faultDelay)

	var ids []model.Ident
	var told answers
	for run := range runs {
		if run%runsPerTable == 0 {
			ids = append(ids, f.id(fmt.Sprintf("t%d", len(ids))))
			f.create(table, ids[len(ids)-1])
		}
		id, snapshot := ids[len(ids)-1], int64(run+1)
		commit := f.load(table, id).appendTo("main", snapshot)
		told.record(snapshot, f.commitUnderFaults(replicas, proxy, id, commit, uint64(run)))
	}

	time.Sleep(5 * faultDelay) // for the requests that the proxy still holds
	var history []int64
	for _, id := range ids {
		history = append(history, f.load(table, id).snapshotIDs()...)
	}
	t.Logf("%d runs: %d accepted, %d refused, %d unknown; %d applied", runs, len(told.accepted), len(told.refused), len(told.unknown), len(history))
	f.NotEmpty(told.accepted)
	f.Subset(history, told.accepted, "an acknowledged commit was lost")
	for _, snapshot := range told.refused {
		f.False(slices.Contains(history, snapshot), "run %d was applied, but answered 4xx or 503", snapshot-1)
	}
}

// commitUnderFaults acts as a client behind a load balancer. In most runs, it resends a commit that was not refused, as
// if the answer had been lost.
func (f *fixture) commitUnderFaults(replicas []backends.Backend, proxy *testenv.Proxy, id model.Ident, commit *metadata.Commit, seed uint64) error {
	random := rand.New(rand.NewPCG(seed, 1))
	through, resendTo := replicas[random.IntN(len(replicas))], replicas[random.IntN(len(replicas))]
	f.Eventually(func() bool { return through.Exists(f.ctx, table, id) == nil }, time.Minute, time.Millisecond, "the backend did not recover")
	share := []float64{0.15, 0.4, 0.8}[seed%3] // rare faults reach the late steps, and frequent ones the recovery
	proxy.Inject(testenv.RandomFaults(seed, share, commitFaults...))
	_, err := through.Commit(f.ctx, table, id, commit)
	proxy.Inject(nil)
	if fault.NotApplied(err) {
		return err
	}
	if err != nil {
		f.ErrorIs(err, fault.StateUnknown, "run %d", seed)
	}
	if seed%4 != 0 {
		// A 503 speaks only for its own attempt.
		if _, again := resendTo.Commit(f.ctx, table, id, commit); again == nil || fault.IsRefusal(again) {
			return again
		}
	}
	return err
}

func (a *answers) record(snapshot int64, err error) {
	switch {
	case err == nil:
		a.accepted = append(a.accepted, snapshot)
	case fault.NotApplied(err):
		a.refused = append(a.refused, snapshot)
	default:
		a.unknown = append(a.unknown, snapshot)
	}
}
