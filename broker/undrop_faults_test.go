package broker_test

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/broker"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/model"
)

func (f *fixture) securable(name string) model.Securable {
	return model.Securable{Kind: model.KindTable, Catalog: "c", Namespace: model.Namespace{f.db}, Name: name}
}

// startSabotaged makes a table t, with a snapshot and a grant to the guest.
func startSabotaged(t *testing.T, b backend, m mishap) (*fixture, *saboteur, *writer) {
	var direct *bt.Client
	s := newSaboteur(m)
	f := start(t, s.behind(b, &direct))
	f.create("t")
	f.grantThroughAPI("t")
	w := &writer{client: cmp.Or(direct, f.Root), route: f.table("t")}
	require.True(t, w.append())
	return f, s, w
}

// requireOnlyCopy requires that the table is live under just this name, whole, with its grant, and safe from the purge.
func (f *fixture) requireOnlyCopy(name string, w *writer) {
	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.Equal(f.t, []string{name}, f.Root.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	loaded := f.As("guest").Get(f.table(name))
	w.check(f.t, loaded)
	require.FileExists(f.t, localPath(loaded.Get("metadata-location").Str))
	require.Empty(f.t, f.listDropped(f.Root).Strings("dropped"))
}

func undropSurvivesFaults(t *testing.T, b backend) {
	t.Run("drop", func(t *testing.T) {
		eachMishap(t, func(t *testing.T, m mishap) bool {
			f, s, w := startSabotaged(t, b, m)
			if b.name != remote.name { // a REST catalog cannot drop a table only if it is unchanged
				s.beside = func() { w.append() }
			}
			struck, err := s.run(f, func(ctx context.Context, session *broker.Session) error {
				return session.Drop(ctx, f.securable("t"), true)
			})
			if f.Root.Get(f.table("t")).Status == 200 {
				require.Error(t, err)
			} else {
				f.undrop(f.Root, "t").Want(200)
			}
			f.requireOnlyCopy("t", w)
			return struck
		})
	})
	t.Run("undrop", func(t *testing.T) {
		eachMishap(t, func(t *testing.T, m mishap) bool {
			f, s, w := startSabotaged(t, b, m)
			f.Root.Delete(f.table("t") + withPurge).Want(204)
			struck, err := s.run(f, func(ctx context.Context, session *broker.Session) error {
				for { // a pass over a busy metastore may take longer than a request waits
					err := session.Undrop(ctx, f.securable("t"), "", f.ident("back"))
					if err == nil || s.isDead() || !strings.Contains(err.Error(), "is being taken") {
						return err
					}
				}
			})
			name := "back"
			if f.undrop(f.Root, "t", f.as("rival")).Status == 200 {
				name = "rival"
				require.Error(t, err)
			} else if f.Root.Get(f.table("back")).Status == 404 {
				require.Error(t, err)
				f.undrop(f.Root, "t", f.as("back")).Want(200)
			}
			f.requireOnlyCopy(name, w)
			return struck
		})
	})
	t.Run("purge", func(t *testing.T) {
		eachMishap(t, func(t *testing.T, m mishap) bool {
			f, s, w := startSabotaged(t, b, m)
			file := f.metadataFile("t")
			f.Root.Delete(f.table("t")).Want(204)
			struck, err := s.run(f, func(ctx context.Context, session *broker.Session) error {
				return session.Erase(ctx, f.securable("t"), "")
			})
			if f.undrop(f.Root, "t").Status == 200 {
				require.Error(t, err)
				f.requireOnlyCopy("t", w)
				return struck
			}
			f.sweepAfter(time.Minute)
			f.Restart() // which takes up the other replica's jobs at once
			f.awaitPurges()
			require.NoFileExists(t, localPath(file))
			return struck
		})
	})
}

func TestUndropSurvivesFaults(t *testing.T) {
	for _, b := range []backend{native, remote} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			undropSurvivesFaults(t, b)
		})
	}
}
