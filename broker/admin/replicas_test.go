package admin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/broker/history"
	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// fleet is servers on one store. A test ticks them itself, so it needs no clock.
type fleet struct {
	*testing.T
	store    store.Store
	keys     *seal.Keyring
	observer *directory.Store
	replicas [3]*replica
}

type replica struct {
	broker  *broker.Broker
	file    *admin.ServerFile
	roster  *directory.Roster
	store   *faultyStore
	version int
}

// faultyStore fails each batch that fail picks, before or after applying it.
type faultyStore struct {
	store.Store
	fail      func(store.Batch) bool
	loseReply bool
}

func always(store.Batch) bool { return true }

func (s *faultyStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	if s.fail == nil || !s.fail(batch) {
		return s.Store.Apply(ctx, batch)
	}
	if s.loseReply {
		_, err := s.Store.Apply(ctx, batch)
		return store.Absent, store.Unknown(errors.Join(err, io.ErrUnexpectedEOF))
	}
	return store.Absent, store.Unavailable(io.ErrClosedPipe)
}

func newFleet(t *testing.T) *fleet {
	keys, err := seal.New("the secret key of these tests")
	require.NoError(t, err)
	f := &fleet{T: t, store: storetest.New(t), keys: keys}
	f.observer = directory.NewStore(f.store, nil, keys)
	t.Cleanup(func() {
		for i := range f.replicas {
			f.kill(i)
		}
	})
	return f
}

// rootSecretOf has the form of a generated secret, which is quick to hash.
func rootSecretOf(version int) string {
	return "ibs_" + strings.Repeat(string(rune('A'+version/2)), 26)
}

// fileOf is one version of a file. Each grants on a table of its own, every second changes root's secret, and two in
// three have a further realm.
func fileOf(version int) *conf.File {
	realm := conf.Realm{RealmSettings: model.RealmSettings{Owner: conf.DefaultOwner}}
	grant := conf.Grant{Namespace: model.Namespace{"db"}, Table: fmt.Sprint("t", version), Privileges: []model.Privilege{"TABLE_READ_DATA"}}
	realm.Principals = map[string]conf.Principal{"etl": {Roles: []string{"team"}}}
	realm.Catalogs = map[string]conf.Catalog{"lake": {
		CatalogSettings: model.CatalogSettings{Storage: &settings.Storage{Warehouse: "s3://lake"}},
		Roles:           map[string]conf.Role{"readers": {Members: []string{"team"}, Grants: []conf.Grant{grant}}},
	}}
	file := &conf.File{Server: conf.Server{RootSecret: settings.Secret(rootSecretOf(version))}, Realm: realm}
	if version%3 != 0 {
		file.Realms = map[string]conf.OtherRealm{"A-tenant": {RootSecret: file.Server.RootSecret, Realm: realm}}
	}
	return file
}

func (f *fleet) open(i int) *replica {
	r := &replica{store: &faultyStore{Store: f.store}}
	authority := policy.New(policy.Options{Store: r.store, Keys: f.keys})
	r.broker = broker.New(broker.Options{
		Store: r.store, Keys: f.keys, Authority: authority, History: history.New(io.Discard), Metrics: prometheus.NewRegistry(), MaxRequests: 1,
	})
	r.roster = authority.NewRoster()
	r.file = admin.NewServerFile(r.broker, r.roster)
	f.replicas[i] = r
	return r
}

// restart stops a replica if it runs, and starts it on a version.
func (f *fleet) restart(i, version int) {
	f.stop(i)
	f.open(i)
	f.reload(i, version)
}

func (f *fleet) reload(i, version int) {
	f.replicas[i].version = version
	require.NoError(f, f.replicas[i].file.Apply(f.Context(), fileOf(version)))
}

func (f *fleet) stop(i int) {
	if r := f.replicas[i]; r != nil {
		require.NoError(f, r.roster.Leave(f.Context()))
		f.kill(i)
	}
}

func (f *fleet) kill(i int) {
	if r := f.replicas[i]; r != nil {
		r.broker.Close()
		f.replicas[i] = nil
	}
}

func (f *fleet) startAll(version int) *fleet {
	for i := range f.replicas {
		f.restart(i, version)
	}
	return f
}

func (f *fleet) tick(times int) {
	for range times {
		for _, r := range f.replicas {
			if r == nil {
				continue
			}
			if err := errors.Join(r.roster.Beat(f.Context()), r.file.Converge(f.Context())); r.store.fail == nil {
				require.NoError(f, err)
			}
		}
	}
}

// untilStruckOff is enough ticks for the others to notice that a replica has gone, and to act.
const untilStruckOff = directory.SilentBeats + 2

// access lists the tables that a realm's readers may read, and says whether root has a version's secret.
func (f *fleet) access(realm string, version int) (tables []string, rootSignsIn bool) {
	current, err := f.observer.Directory(f.Context(), realm)
	if errors.Is(err, directory.ErrNoRealm) {
		return nil, false
	}
	require.NoError(f, err)
	for grant := range current.Grants {
		if grant.Role == "readers" {
			tables = append(tables, grant.Name)
		}
	}
	return tables, policy.VerifySecret(current.Principals[model.RootPrincipal].SecretHash, rootSecretOf(version))
}

func (f *fleet) requireInForce(version int, why ...any) {
	f.Helper()
	for realm, declared := range map[string]bool{model.DefaultRealm: true, "A-tenant": fileOf(version).Realms != nil} {
		var want []string
		if declared {
			want = []string{fmt.Sprint("t", version)}
		}
		tables, rootSignsIn := f.access(realm, version)
		require.Equal(f, want, tables, "realm %s: %v", realm, why)
		require.Equal(f, declared, rootSignsIn, "root of realm %s: %v", realm, why)
	}
}

func TestAnOldReplicaDoesNotUndoARollout(t *testing.T) {
	for _, versions := range [][2]int{{0, 2}, {2, 3}} { // one adds the realm, and one removes it
		old, next := versions[0], versions[1]
		f := newFleet(t).startAll(old)
		f.restart(0, next)
		f.stop(0)
		f.tick(directory.SilentBeats - 1)
		f.requireInForce(next, "while the only new replica restarts")
		f.restart(0, next)
		f.restart(1, old)
		f.tick(2 * untilStruckOff)
		f.requireInForce(next, "after an old replica restarts")
	}
}

func TestARollbackHoldsOnceNoReplicaRunsTheNewerFile(t *testing.T) {
	f := newFleet(t).startAll(0).startAll(2)
	f.restart(0, 0)
	f.restart(1, 0)
	f.tick(1)
	f.requireInForce(2)
	f.stop(2)
	f.tick(1)
	f.requireInForce(0)
	f.restart(2, 2)
	f.tick(untilStruckOff)
	f.requireInForce(0, "a rollback is a rollout too")
}

func TestAnAbandonedRolloutIsUndoneAndCanResume(t *testing.T) {
	f := newFleet(t).startAll(0)
	f.restart(0, 2)
	f.kill(0)
	f.tick(untilStruckOff)
	f.requireInForce(0)
	f.restart(0, 2)
	f.requireInForce(2)
}

func TestAFileThatChangesBackUnderARunningServerHoldsAtOnce(t *testing.T) {
	f := newFleet(t).startAll(0).startAll(2)
	f.reload(0, 0)
	f.tick(untilStruckOff)
	f.requireInForce(0)
}

func TestAnOutageOfTheStoreUndoesNoRollout(t *testing.T) {
	f := newFleet(t).startAll(0)
	f.restart(2, 2)
	for _, r := range f.replicas {
		r.store.fail = always
	}
	f.tick(2 * untilStruckOff)
	f.replicas[0].store.fail = nil
	f.tick(directory.SilentBeats - 1)
	f.requireInForce(2, "an old replica is the first to be back")
}

func TestAFileThatTheStoreTookOnlyPartOfIsFinished(t *testing.T) {
	for _, loseReply := range []bool{false, true} {
		for failing := 1; ; failing++ {
			f := newFleet(t).startAll(1)
			batches, r := 0, f.replicas[0]
			r.store.loseReply, r.store.fail = loseReply, func(store.Batch) bool { batches++; return batches >= failing }
			if r.file.Apply(t.Context(), fileOf(2)) == nil {
				require.Greater(t, failing, 3, "a claim and two realms")
				break
			}
			r.store.fail = nil
			f.tick(1)
			f.requireInForce(2, failing, loseReply)
		}
	}
}

// Each round disturbs the fleet at random, and then rolls one version out, a new one or an earlier one.
func TestAccessEndsEqualToTheFileThatTheReplicasRun(t *testing.T) {
	const seeds, rounds, disturbances = 8, 6, 6
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, f, newest := rand.New(rand.NewPCG(seed, 0)), newFleet(t).startAll(0), 0
			deploy := func(i, version int) {
				switch how := random.IntN(3); {
				case how == 0 && f.replicas[i] != nil:
					f.reload(i, version)
				case how == 1:
					f.kill(i)
					fallthrough
				default:
					f.restart(i, version)
				}
			}
			for round := range rounds {
				for range random.IntN(disturbances) {
					switch i := random.IntN(len(f.replicas)); random.IntN(5) {
					case 0:
						f.kill(i)
					case 1:
						f.stop(i)
					case 2:
						f.tick(random.IntN(untilStruckOff + 1))
					default:
						deploy(i, random.IntN(newest+1))
					}
				}
				version := random.IntN(newest + 1)
				isNew := random.IntN(2) == 0
				if isNew {
					newest++
					version = newest
				}
				for _, i := range random.Perm(len(f.replicas)) {
					deploy(i, version)
					if f.tick(random.IntN(3)); isNew {
						tables, _ := f.access(model.DefaultRealm, version)
						require.Equal(t, []string{fmt.Sprint("t", version)}, tables, "round %d: a new file holds from its first replica on", round)
					}
				}
				f.tick(untilStruckOff)
				f.requireInForce(version, "round", round)
			}
		})
	}
}
