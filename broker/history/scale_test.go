//go:build integration

package history

import (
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

// BenchmarkSearch asks for the first page in 10 million records: 2,500 minutes across 87 days, in each of which 20 of 500
// principals read 200 of 10,000 tables. PostgreSQL gets a copy of SQLite's rows.
func BenchmarkSearch(b *testing.B) {
	const minutes = 2500
	sqlite, random := newStore(b), rand.New(rand.NewPCG(1, 2))
	a, now := newReplica(b, sqlite), time.Now().Truncate(time.Minute)
	for i := range minutes {
		at := now.Add(time.Duration(i-minutes) * 50 * time.Minute)
		journal := store.Write{Action: store.Delete, Key: store.Key{Scope: journalScope, Name: fmt.Sprint(i)}, Expect: store.Any}
		require.NoError(b, a.pack(b.Context(), string(minuteOf(at)), busyMinute(random, at, 200, 20), store.Batch{Writes: []store.Write{journal}}))
	}
	postgres, conn := openPostgres(b)
	var rows [][]any
	size := 0
	copyRows := func() error {
		_, err := conn.CopyFrom(b.Context(), pgx.Identifier{"icebroker_records"}, []string{"scope", "name", "version", "value"}, pgx.CopyFromRows(rows))
		rows = nil
		return err
	}
	require.NoError(b, sqlite.Scan(b.Context(), func(r store.Record) error {
		size += len(r.Scope) + len(r.Name) + len(r.Value)
		if rows = append(rows, []any{[]byte(r.Scope), []byte(r.Name), int64(r.Version), r.Value}); len(rows) < 10_000 {
			return nil
		}
		return copyRows()
	}))
	require.NoError(b, copyRows())
	_, err := conn.Exec(b.Context(), "ANALYZE")
	require.NoError(b, err)

	for name, archive := range map[string]*Archive{"SQLite": a, "PostgreSQL": newReplica(b, postgres)} {
		for by, query := range map[string]func() Query{
			"object":    func() Query { return Query{Object: PathOf(tableNamed(tableNumber(random.IntN(tableCount))))} },
			"principal": func() Query { return Query{Principal: fmt.Sprint("user", random.IntN(principalCount))} },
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
				b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
				b.ReportMetric(float64(size)/(minutes*200*20), "bytes/record")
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
