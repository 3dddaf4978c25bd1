//go:build integration

package stores

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"icebroker/internal/fault"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// startTogether opens a new database from several replicas at once.
func startTogether(t *testing.T, url string) DB {
	storetest.Together(5, func(int) {
		db, err := Open(t.Context(), url, "")
		if assert.NoError(t, err) {
			assert.NoError(t, Check(t.Context(), db, ring(t, oldKey)))
			assert.NoError(t, db.Close())
		}
	})
	return open(t, url)
}

func TestIntegrationPostgresConforms(t *testing.T) {
	storetest.Conform(t, startTogether(t, testenv.SharedPostgres(t).NewDatabase(t)))
}

func TestIntegrationPostgresConformsBehindAPooler(t *testing.T) {
	postgres := testenv.SharedPostgres(t)
	storetest.Conform(t, startTogether(t, strings.Replace(postgres.NewDatabase(t), postgres.Addr, testenv.StartPgBouncer(t, postgres), 1)))
}

func TestIntegrationMongoDBConforms(t *testing.T) {
	storetest.Conform(t, startTogether(t, testenv.SharedMongoDB(t).NewDatabase(t)))
}

// A deposed primary cannot get the no-op to a majority, so it cannot answer.
func TestIntegrationAMongoDBReadProvesItsPrimary(t *testing.T) {
	url := testenv.SharedMongoDB(t).NewDatabase(t)
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Disconnect(t.Context())) }()
	proofs := func() int64 {
		count, err := client.Database("local").Collection("oplog.rs").CountDocuments(t.Context(), bson.M{"o.msg": bson.Regex{Pattern: "^read-only transaction"}})
		require.NoError(t, err)
		return count
	}
	db, before := open(t, url+"&w=1&readPreference=nearest"), proofs()
	require.NoError(t, db.Ping(t.Context()))
	assert.Equal(t, before+1, proofs())
}

func TestIntegrationBackupsMoveBetweenKinds(t *testing.T) {
	postgres, mongodb := testenv.SharedPostgres(t), testenv.SharedMongoDB(t)
	for _, urls := range [][2]string{{"", postgres.NewDatabase(t)}, {postgres.NewDatabase(t), mongodb.NewDatabase(t)}, {mongodb.NewDatabase(t), ""}} {
		source := open(t, urls[0])
		checkMove(t, source, source, open(t, urls[1]))
	}
}

func TestIntegrationAReadOnlyPostgresIsRefused(t *testing.T) {
	_, err := Open(t.Context(), testenv.SharedPostgres(t).NewDatabase(t)+"&default_transaction_read_only=on", "")
	require.ErrorContains(t, err, "read only")
}

func creates(names ...string) (batch store.Batch) {
	for _, name := range names {
		batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Scope: "s", Name: name}, Value: []byte("payload")})
	}
	return batch
}

func faultAt(text string, injected testenv.Fault) testenv.Injector {
	return func(request []byte) testenv.Fault {
		if bytes.Contains(request, []byte(text)) {
			return injected
		}
		return testenv.Pass
	}
}

func TestIntegrationLostRepliesGetTrueAnswers(t *testing.T) {
	postgres, mongodb := testenv.SharedPostgres(t), testenv.SharedMongoDB(t)
	for i, c := range []struct {
		mongodb, lone bool
		at            string
		fault         testenv.Fault
		want          fault.Kind
		applied       bool
	}{
		{at: "payload", fault: testenv.DropReply, want: fault.StateUnknown, applied: true},
		{at: "payload", fault: testenv.DropReply, want: fault.StateUnknown, applied: true, lone: true},
		{at: "COMMIT", fault: testenv.DropReply, want: fault.Unavailable}, // the first use only describes the statements
		{at: "payload", fault: testenv.CutBefore, want: fault.StateUnknown},
		{at: "payload", fault: testenv.HangAfter, want: fault.StateUnknown, applied: true},
		{at: "commitTransaction", fault: testenv.DropReply, want: fault.StateUnknown, applied: true, mongodb: true},
		{at: "commitTransaction", fault: testenv.HangAfter, want: fault.StateUnknown, applied: true, mongodb: true},
		{at: "payload", fault: testenv.CutBefore, want: fault.Unavailable, mongodb: true},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			url, addr, batch := postgres.NewDatabase(t), postgres.Addr, creates("a", "b")
			if c.mongodb {
				url, addr = mongodb.NewDatabase(t), mongodb.Addr
			}
			if c.lone {
				batch = creates("a")
			}
			proxy := testenv.StartProxy(t, addr)
			db := open(t, strings.Replace(url, addr, proxy.Addr, 1))
			proxy.Inject(faultAt(c.at, c.fault))
			t.Parallel()
			_, err := db.Apply(t.Context(), batch)
			require.ErrorIs(t, err, c.want)
			proxy.Inject(nil)
			record, err := db.Get(t.Context(), batch.Writes[0].Key)
			require.NoError(t, err)
			assert.Equal(t, c.applied, record.Version != store.Absent)
		})
	}
}

func TestIntegrationAPostgresBatchIsOneRoundTrip(t *testing.T) {
	postgres := testenv.SharedPostgres(t)
	proxy := testenv.StartProxy(t, postgres.Addr)
	db := open(t, strings.Replace(postgres.NewDatabase(t), postgres.Addr, proxy.Addr, 1))
	apply := func(action store.Action, records int) (roundTrips int64) {
		batch := store.Batch{Writes: []store.Write{{Key: store.Key{Scope: "new", Name: rand.Text()}}}, Empty: []string{"empty"}}
		for i := range records {
			batch.Writes = append(batch.Writes, store.Write{Action: action, Key: store.Key{Scope: "s", Name: fmt.Sprint(i)}, Expect: store.Any, Value: []byte("payload")})
		}
		var syncs atomic.Int64
		proxy.Inject(func(request []byte) testenv.Fault {
			syncs.Add(int64(bytes.Count(request, []byte("S\x00\x00\x00\x04"))))
			return testenv.Pass
		})
		_, err := db.Apply(t.Context(), batch)
		require.NoError(t, err)
		return syncs.Load()
	}
	for action, left := range []int{store.Put: 20_000, store.Delete: 0} {
		apply(store.Action(action), 2) // has the statements described
		assert.EqualValues(t, 1, apply(store.Action(action), 2))
		assert.LessOrEqual(t, apply(store.Action(action), 20_000), int64(1))
		records, err := db.List(t.Context(), store.Range{Scope: "s", NamesOnly: true})
		require.NoError(t, err)
		assert.Len(t, records, left)
	}
}

func TestIntegrationAMongoDBBatchIsAFewRoundTrips(t *testing.T) {
	mongodb := testenv.SharedMongoDB(t)
	proxy := testenv.StartProxy(t, mongodb.Addr)
	db := open(t, strings.Replace(mongodb.NewDatabase(t), mongodb.Addr, proxy.Addr, 1))
	var commands atomic.Int64
	proxy.Inject(func(request []byte) testenv.Fault {
		commands.Add(int64(bytes.Count(request, []byte("icebroker_records"))))
		return testenv.Pass
	})
	apply := func(action store.Action, expect, expectOfLast store.Version) (store.Version, error) {
		var batch store.Batch
		for i := range 500 {
			batch.Writes = append(batch.Writes, store.Write{Action: action, Key: store.Key{Scope: "s", Name: fmt.Sprint(i)}, Expect: expect})
		}
		batch.Writes[499].Expect = expectOfLast
		return db.Apply(t.Context(), batch)
	}
	version, err := apply(store.Put, store.Any, store.Absent)
	require.NoError(t, err)
	_, err = apply(store.Delete, version, version+1)
	require.ErrorIs(t, err, store.ErrConflict)
	_, err = apply(store.Delete, version, store.Any)
	require.NoError(t, err)
	assert.Positive(t, commands.Load())
	assert.Less(t, commands.Load(), int64(20), "five, unless one is sent again")
}

func TestIntegrationPostgresComesBack(t *testing.T) {
	postgres := testenv.StartPostgres(t)
	db := open(t, postgres.URL)
	version, err := db.Apply(t.Context(), creates("a"))
	require.NoError(t, err)

	postgres.Kill()
	require.ErrorIs(t, db.Ping(t.Context()), fault.Unavailable)
	_, err = db.Apply(t.Context(), creates("b", "c"))
	require.ErrorIs(t, err, fault.Unavailable)

	postgres.Restart(t)
	require.Eventually(t, func() bool { return db.Ping(t.Context()) == nil }, time.Minute, 20*time.Millisecond)
	versions, err := db.Versions(t.Context(), []store.Key{{Scope: "s", Name: "a"}, {Scope: "s", Name: "b"}})
	require.NoError(t, err)
	assert.Equal(t, []store.Version{version, store.Absent}, versions)
}
