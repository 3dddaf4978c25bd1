//go:build integration

package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/internal/store/sqlstore"
	"icebroker/internal/testenv"
)

const tableCount, principalCount = 10_000, 500

func tableNumber(n int) string { return fmt.Sprintf("lake.db%d.table%d", n/1000, n) }

// busyMinute has some principals each read the same tables.
func busyMinute(random *rand.Rand, at time.Time, tables, principals int) (entries []*Entry) {
	who := random.Perm(principalCount)[:principals]
	for range tables {
		number := random.IntN(tableCount)
		for _, principal := range who {
			e := request(at.Add(time.Duration(random.Int64N(int64(time.Minute)))), fmt.Sprint("user", principal), "LOAD_TABLE", tableNumber(number), Allowed)
			e.ID, e.RequestID, e.Count = fmt.Sprintf("+%016x", random.Uint64()), fmt.Sprintf("%016x", random.Uint64()), 1+random.IntN(9)
			e.Subjects[0].UUID, e.Address, e.UserAgent = fmt.Sprintf("%036d", number), fmt.Sprint("10.0.0.", principal%250), "Apache-HttpClient/5.4"
			entries = append(entries, e)
		}
	}
	return entries
}

func openPostgres(t testing.TB) (*sqlstore.Store, *pgx.Conn) {
	url := testenv.StartPostgres(t).NewDatabase(t)
	db, err := sqlstore.OpenPostgres(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	return db, conn
}

// gathered is a store that only collects what is put, so that it can be loaded in bulk.
type gathered struct {
	store.Store
	puts []store.Write
}

func (g *gathered) Apply(_ context.Context, batch store.Batch) (store.Version, error) {
	for _, write := range batch.Writes {
		if write.Action == store.Put {
			write.Value = slices.Clone(write.Value) // the compressor's buffer is many times as large
			g.puts = append(g.puts, write)
		}
	}
	return store.Any, nil
}

const seededMinutes, seededRecords = 2500, seededMinutes * 200 * 20

// seed stores 10 million records: 2,500 minutes across 87 days, in each of which 20 of 500 principals read 200 of 10,000
// tables, and one of 20 jobs reads a table of its own. It returns their size.
func seed(b *testing.B, random *rand.Rand, sqlite store.Store, postgres *pgx.Conn) (size int) {
	all, now := &gathered{}, time.Now().Truncate(time.Minute)
	for i := range seededMinutes {
		at := now.Add(time.Duration(i-seededMinutes) * 50 * time.Minute)
		entries := append(busyMinute(random, at, 200, 20), request(at, fmt.Sprint("job", i%20), "LOAD_TABLE", fmt.Sprint("lake.db0.own", i%20), Allowed))
		journal := store.Write{Action: store.Delete, Key: store.Key{Name: fmt.Sprint(i)}}
		require.NoError(b, (&Archive{store: all}).pack(b.Context(), string(minuteOf(at)), entries, store.Batch{Writes: []store.Write{journal}}))
	}
	// The rows are loaded in the order of time, which scatters one term's as real use does.
	_, err := postgres.CopyFrom(b.Context(), pgx.Identifier{"icebroker_records"}, []string{"scope", "name", "version", "value"},
		pgx.CopyFromSlice(len(all.puts), func(i int) ([]any, error) {
			put := all.puts[i]
			size += len(put.Key.Scope) + len(put.Key.Name) + len(put.Value)
			return []any{[]byte(put.Key.Scope), []byte(put.Key.Name), 1, put.Value}, nil
		}))
	require.NoError(b, err)
	_, err = postgres.Exec(b.Context(), "VACUUM ANALYZE")
	require.NoError(b, err)
	for puts := range slices.Chunk(all.puts, 50_000) {
		_, err := sqlite.Apply(b.Context(), store.Batch{Writes: puts})
		require.NoError(b, err)
	}
	return size
}

// BenchmarkSearch asks for the first 100 records. A job's are the hard case, because each lies in another block. As on a
// server that is in use, the last two minutes are not packed yet.
func BenchmarkSearch(b *testing.B) {
	sqlite, random := newStore(b), rand.New(rand.NewPCG(1, 2))
	postgres, conn := openPostgres(b)
	size := seed(b, random, sqlite, conn)
	table := func(path string) Query { return Query{Object: PathOf(tableNamed(path))} }
	for name, archive := range map[string]*Archive{"SQLite": newReplica(b, sqlite), "PostgreSQL": newReplica(b, postgres)} {
		for ago := range 2 {
			for saved := range slices.Chunk(busyMinute(random, time.Now().Truncate(time.Minute).Add(-time.Duration(ago)*time.Minute), 200, 20), 33) {
				_, err := archive.store.Apply(b.Context(), store.Batch{Writes: []store.Write{journalWrite(saved)}})
				require.NoError(b, err)
			}
		}
		for by, query := range map[string]func() Query{
			"table":       func() Query { return table(tableNumber(random.IntN(tableCount))) },
			"namespace":   func() Query { return Query{Object: model.Namespace{"lake", fmt.Sprint("db", random.IntN(10))}} },
			"principal":   func() Query { return Query{Principal: fmt.Sprint("user", random.IntN(principalCount))} },
			"job":         func() Query { return Query{Principal: fmt.Sprint("job", random.IntN(20))} },
			"job's table": func() Query { return table(fmt.Sprint("lake.db0.own", random.IntN(20))) },
		} {
			b.Run(name+"/"+by, func(b *testing.B) {
				var took []time.Duration
				for b.Loop() {
					q, started := query(), time.Now()
					q.Realm = model.DefaultRealm
					page, err := archive.Search(b.Context(), q)
					took = append(took, time.Since(started))
					require.NoError(b, err)
					require.Len(b, page.Entries, defaultLimit)
				}
				slices.Sort(took)
				b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(took[len(took)-1].Seconds()*1000, "slowest-ms")
				b.ReportMetric(float64(size)/seededRecords, "bytes/record")
			})
		}
	}
}

// TestSoakRetention runs 40 days on its own clock, and keeps 5. Its VACUUM stands in for PostgreSQL's autovacuum.
func TestSoakRetention(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store")
	sqlite, err := sqlstore.OpenSQLite(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sqlite.Close()) })
	postgres, conn := openPostgres(t)
	for name, on := range map[string]struct {
		store.Store
		size func() int64
	}{
		"SQLite": {sqlite, func() int64 {
			file, err := os.Stat(path)
			require.NoError(t, err)
			return file.Size()
		}},
		"PostgreSQL": {postgres, func() (size int64) {
			_, err := conn.Exec(t.Context(), "VACUUM")
			require.NoError(t, err)
			require.NoError(t, conn.QueryRow(t.Context(), "SELECT pg_total_relation_size('icebroker_records')").Scan(&size))
			return size
		}},
	} {
		a, random, at := newReplica(t, on.Store), rand.New(rand.NewPCG(1, 2)), time.Now().Truncate(time.Minute)
		a.keep = 5 * day
		var sizes []int64
		for range 40 {
			for range 12 {
				at = at.Add(2 * time.Hour)
				a.record(busyMinute(random, at, 30, 20)...)
				a.mustSave(t)
				require.NoError(t, a.Tidy(t.Context(), at.Add(2*time.Minute)))
			}
			sizes = append(sizes, on.size()>>10)
		}
		t.Logf("%s, KiB on each day: %v", name, sizes)
		assert.InEpsilon(t, sizes[19], sizes[39], 0.1, name)
	}
}
