package broker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/broker"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// heldBy lists what a catalog's backend itself has in the fixture's namespace.
func (f *fixture) heldBy(catalog string) []string {
	opened, err := f.Server().Broker.OpenCatalog(f.t.Context(), model.DefaultRealm, catalog)
	require.NoError(f.t, err)
	listing, err := opened.Backend.List(f.t.Context(), model.KindTable, model.Namespace{f.db}, backends.Page{})
	require.NoError(f.t, err)
	return listing.Names
}

// appendPastForwards commits to a native catalog as a request does that began before the move.
func (f *fixture) appendPastForwards(w *writer, catalog string) {
	opened, err := f.Server().Broker.OpenCatalog(f.t.Context(), model.DefaultRealm, catalog)
	require.NoError(f.t, err)
	commit, err := metadata.ParseCommit([]byte(bt.Append("main", w.head, w.head+1, w.head+1)))
	require.NoError(f.t, err)
	if _, err := opened.Backend.Commit(f.t.Context(), model.KindTable, f.ident("t"), commit); err == nil {
		w.head++
	}
}

func moveSurvivesFaults(t *testing.T, b backend, from, to string) {
	eachMishap(t, func(t *testing.T, m mishap) bool {
		f, s, w := startSabotaged(t, b, m)
		f.addNative("n")
		if f.Root.CreateNamespace("n", f.db); from == "n" {
			f.moveWhole("c.DB.t", "n.DB.t")
		}
		if s.beside = func() { w.append() }; from == "n" || b.name == native.name {
			s.beside = func() { f.appendPastForwards(w, from) }
		}
		s.strikesJobs = true
		struck, _ := s.run(f, func(ctx context.Context, session *broker.Session) error {
			path := model.Namespace{f.db, "t"}
			report, err := session.Move(ctx, model.NamespaceNamed(from, path), model.NamespaceNamed(to, path), false)
			for err == nil && !report.Done && !s.isDead() {
				time.Sleep(5 * time.Millisecond)
				report, err = session.MoveReport(ctx, from, report.ID)
			}
			return err
		})
		f.Restart() // which takes up the other replica's job at once
		require.Eventually(t, func() bool { return f.stored("/moves") == 0 }, time.Minute, 5*time.Millisecond)

		if len(f.heldBy(to)) == 0 { // the move was undone
			require.True(t, struck)
			require.Equal(t, []string{"t"}, f.heldBy(from))
			w.check(t, f.As("guest").Get(f.table("t")))
			f.moveWhole(from+".DB.t", to+".DB.t")
		}
		require.Equal(t, []string{"t"}, f.heldBy(to))
		require.Empty(t, f.heldBy(from))
		w.client = f.Root
		require.True(t, w.append())
		w.check(t, f.As("guest").Get(f.table("t")))
		w.check(t, f.Root.Get(f.inNative("t")))
		return struck
	})
}

func TestMoveSurvivesFaults(t *testing.T) { moveSurvivesFaults(t, native, "c", "n") }

func TestATableThatIsRenamedWhileItsMoveIsInterruptedDoesNotFork(t *testing.T) {
	eachMishap(t, func(t *testing.T, m mishap) bool {
		if !m.applied || !m.fatal {
			return false
		}
		f, s, _ := startSabotaged(t, native, m)
		f.addNative("n")
		f.Root.CreateNamespace("n", f.db)
		s.beside, s.strikesJobs = nil, true
		struck, _ := s.run(f, func(ctx context.Context, session *broker.Session) error {
			path := model.Namespace{f.db, "t"}
			report, err := session.Move(ctx, model.NamespaceNamed("c", path), model.NamespaceNamed("n", path), false)
			for err == nil && !report.Done && !s.isDead() {
				time.Sleep(5 * time.Millisecond)
				report, err = session.MoveReport(ctx, "c", report.ID)
			}
			return err
		})
		if len(f.heldBy("n")) == 0 {
			return struck
		}
		opened, err := f.Server().Broker.OpenCatalog(t.Context(), model.DefaultRealm, "n")
		require.NoError(t, err)
		require.NoError(t, opened.Backend.Rename(t.Context(), model.KindTable, f.ident("t"), f.ident("u")))
		f.Restart()
		require.Eventually(t, func() bool { return f.stored("/moves") == 0 }, time.Minute, 5*time.Millisecond)
		require.Equal(t, []string{"u"}, append(f.heldBy("n"), f.heldBy("c")...))
		return struck
	})
}
