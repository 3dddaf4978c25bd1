//go:build integration

package jdbc

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func TestIntegrationConformance(t *testing.T) {
	for version, lacks := range map[string][]backendtest.Feature{"V0": {backendtest.Views}, "V1": nil} {
		t.Run(version, func(t *testing.T) {
			onEachServer(t, func(t *testing.T, l *lake) {
				l.java(version, "create", "old.t")
				backendtest.Run(t, l.Backend, lacks...)
			})
		})
	}
}

func TestIntegrationBesideJava(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "db.t")
		backendtest.RunBeside(t, l.Backend, ident("db", "t"), func() ([]string, error) {
			return l.database.Java("V1", l.warehouse).Call(t, "append", "db.t")
		})
	})
}

func TestIntegrationBesidePyIceberg(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		_, err := l.python("create_namespace", "db", map[string]string{"owner": "ann"})
		l.NoError(err)
		_, err = l.python("create", "db.t")
		l.NoError(err)
		backendtest.RunBeside(t, l.Backend, ident("db", "t"), func() ([]string, error) { return l.python("race", "db.t") })

		// PyIceberg has left the namespace with one row, and it must outlive that row and the table.
		l.NoError(l.Drop(t.Context(), model.KindTable, ident("db", "t"), false))
		_, err = l.UpdateNamespace(t.Context(), model.Namespace{"db"}, backends.PropertyChange{Removals: []string{"owner"}})
		l.NoError(err)
		_, err = l.python("create", "db.again")
		l.NoError(err)
	})
}

func TestIntegrationFaults(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "old.t")
		proxy, connection := testenv.StartProxy(t, l.database.Addr), l.connection()
		connection.URI = strings.Replace(connection.URI, l.database.Addr, proxy.Addr, 1)
		replicas := backendtest.Replicas(t, connection, l.replica(connection).Backend, l.replica(connection).Backend)
		backendtest.RunFaults(t, replicas, l.Backend, proxy)
	})
}

func TestIntegrationAFaultAtTheCommitItself(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "db.t")
		proxy, connection, id := testenv.StartProxy(t, l.database.Addr), l.connection(), ident("db", "t")
		connection.URI = strings.Replace(connection.URI, l.database.Addr, proxy.Addr, 1) + "?sslmode=disable"
		through := l.replica(connection)
		for _, injected := range []testenv.Fault{testenv.DropReply, testenv.CutAfter, testenv.CutBefore} {
			commits := 0
			proxy.Inject(func(request []byte) testenv.Fault {
				if !bytes.Contains(bytes.ToLower(request), []byte("commit")) || len(request) > 20 {
					return testenv.Pass
				}
				commits++
				return injected
			})
			before := l.load(id).MetadataLocation
			_, err := through.Commit(t.Context(), model.KindTable, id, l.setColour(fmt.Sprint(injected)))
			proxy.Inject(nil)
			l.Equal(1, commits)
			if l.Equal(injected == testenv.CutBefore, before == l.load(id).MetadataLocation); injected == testenv.CutBefore {
				l.ErrorIs(err, fault.StateUnknown)
			} else {
				l.NoError(err)
			}
		}
	})
}

func TestIntegrationAnEngineUpgradesTheSchema(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		hasViews := func() bool {
			capabilities, err := l.Capabilities(t.Context())
			l.NoError(err)
			return capabilities.Endpoints.Has(backends.EndpointCreateView)
		}
		_, err := l.Capabilities(t.Context())
		l.ErrorContains(err, "lacks iceberg_tables")

		l.java("V0", "create", "db.old")
		_, err = l.create(model.KindView, ident("db", "ours"))
		l.ErrorIs(err, fault.Unsupported)
		l.False(hasViews())

		l.java("V1", "create-view", "db.theirs")
		l.Equal([]string{"old"}, l.names(l.List(t.Context(), model.KindTable, model.Namespace{"db"}, backends.Page{})))
		l.True(hasViews())
		_, err = l.create(model.KindView, ident("db", "ours"))
		l.NoError(err)
		_, err = l.create(model.KindTable, ident("db", "new"))
		l.NoError(err)
		_, err = l.Commit(t.Context(), model.KindView, ident("db", "theirs"), l.setColour("blue"))
		l.NoError(err)
		l.ElementsMatch([]string{"db.ours", "db.theirs"}, l.java("V1", "views", "db"))
		l.ElementsMatch([]string{"db.old", "db.new"}, l.java("V1", "tables", "db"))
		l.Len(l.java("V1", "load-view", "db.ours"), 1)
	})
}

func TestIntegrationAnObjectHasOneName(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		ctx := t.Context()
		l.java("V1", "create", "a.b.cafe")
		l.load(ident("a", "b", "cafe"))
		for _, alias := range []model.Ident{
			ident("a.b", "cafe"), ident("A", "b", "cafe"), ident("a", "b ", "cafe"), ident("a", "b", "CAFE"), ident("a", "b", "café"), ident("a", "b", "cafe "),
		} {
			l.Equal(model.Missing(model.KindTable, alias), l.Exists(ctx, model.KindTable, alias))
			l.Equal(model.Missing(model.KindTable, alias), l.Drop(ctx, model.KindTable, alias, false))
		}
		for _, alias := range []model.Namespace{{"a.b"}, {"A"}, {"A", "b"}, {"a", "b "}, {"_"}, {"%"}} {
			_, err := l.LoadNamespace(ctx, alias)
			l.Equal(model.MissingNamespace(alias), err)
			_, err = l.List(ctx, model.KindTable, alias, backends.Page{})
			l.Equal(model.MissingNamespace(alias), err)
		}
		_, err := l.create(model.KindTable, ident("a", "b", "CAFE"))
		l.Equal(l.database.Scheme == "mariadb", fault.Is(err, fault.AlreadyExists), "%v", err)
		_, err = l.CreateNamespace(ctx, model.Namespace{"a.c"}, nil)
		l.ErrorIs(err, fault.BadRequest)

		l.java("V1", "create", "A.other")
		l.Equal([]string{"A", "a"}, l.names(l.ListNamespaces(ctx, nil, backends.Page{})))
		l.Equal([]string{"b"}, l.names(l.ListNamespaces(ctx, model.Namespace{"a"}, backends.Page{})))
		l.ErrorIs(l.DropNamespace(ctx, model.Namespace{"a"}), fault.NamespaceNotEmpty)

		connection := l.connection()
		connection.RemoteCatalog = "another"
		l.Empty(l.names(l.replica(connection).ListNamespaces(ctx, nil, backends.Page{})))
	})
}

func TestIntegrationNamespaceProperties(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		ctx, namespace, other := t.Context(), model.Namespace{"db"}, l.replica(l.connection())
		l.java("V1", "create", "db.t") // the namespace has no row of its own
		var editors errgroup.Group
		want := []string{"location=" + l.warehouse + "/db"}
		for i := range 8 {
			want = append(want, fmt.Sprintf("k%d=v", i))
			editors.Go(func() error {
				_, err := []*lake{l, other}[i%2].UpdateNamespace(ctx, namespace, backends.PropertyChange{Updates: map[string]string{fmt.Sprint("k", i): "v"}})
				return err
			})
		}
		l.NoError(editors.Wait())
		for _, updates := range []map[string]string{{"a": "1", "z": strings.Repeat("x", 1001)}, {"exists": "false"}} {
			_, err := l.UpdateNamespace(ctx, namespace, backends.PropertyChange{Updates: updates})
			l.ErrorIs(err, fault.BadRequest)
		}
		l.ElementsMatch(want, l.java("V1", "properties", "db"))
	})
}

func TestIntegrationATransactionThatLosesOneRaceChangesNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		var swaps []bridge.Swap
		for _, name := range []string{"a", "b"} {
			l.java("V1", "create", "db."+name)
			base, err := l.driver.Read(t.Context(), ident("db", name))
			l.NoError(err)
			swaps = append(swaps, bridge.Swap{Ident: ident("db", name), Kind: model.KindTable, Base: base, MetadataLocation: "file:///next"})
		}
		l.java("V1", "append", "db.b")
		for _, swaps[1].AssertOnly = range []bool{false, true} {
			_, err := l.driver.Swap(t.Context(), swaps...)
			l.ErrorIs(err, bridge.ErrLostRace)
			l.Equal(swaps[0].Base.MetadataLocation, l.load(ident("db", "a")).MetadataLocation)
		}
		l.ErrorIs(l.driver.Drop(t.Context(), swaps[1].Ident, swaps[1].Base), bridge.ErrLostRace)
		l.ErrorIs(l.driver.Rename(t.Context(), swaps[1].Ident, ident("db", "c"), swaps[1].Base), bridge.ErrLostRace)
		l.ErrorIs(l.driver.Rename(t.Context(), swaps[0].Ident, swaps[1].Ident, swaps[0].Base), bridge.ErrLostRace)
	})
}

func TestIntegrationAFileThatIsRewrittenAndRegisteredAgainIsReadAgain(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "db.t")
		id, other := ident("db", "t"), l.replica(l.connection())
		first := other.load(id)
		for _, owner := range []string{"ann", "bob"} {
			rewritten := strings.Replace(string(first.Metadata), `"properties":{`, `"properties":{"owner":"`+owner+`",`, 1)
			l.NoError(os.WriteFile(strings.TrimPrefix(first.MetadataLocation, "file:"), []byte(rewritten), 0o600))
			_, err := l.Register(t.Context(), model.KindTable, id, backends.RegisterRequest{MetadataLocation: first.MetadataLocation, Overwrite: true})
			l.NoError(err)
			l.Contains(string(other.load(id).Metadata), `"owner":"`+owner)
		}
	})
}

func TestIntegrationLongListingsAndBrokenRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "db.t")
		rows, want := []string{"('test', 'db', 'empty', NULL, NULL, 'TABLE')", "('test', 'db', 'newer', 'file:///x', NULL, 'INDEX')"}, []string{"t"}
		for i := range 2 * batchSize {
			want = append(want, fmt.Sprintf("%c_%d", "aB"[i%2], i))
			rows = append(rows, fmt.Sprintf("('test', 'db', '%s', 'file:///x', NULL, NULL)", want[i+1]))
		}
		l.sql("INSERT INTO iceberg_tables VALUES " + strings.Join(rows, ","))
		var listed, sighted []string
		for page, more := (backends.Page{Size: 600}), true; more; more = page.Token != "" {
			listing, err := l.List(t.Context(), model.KindTable, model.Namespace{"db"}, page)
			listed, page.Token = append(listed, l.names(listing, err)...), listing.Next
		}
		for sighting, err := range l.Surveyor(backends.OpenGate).Survey(t.Context(), model.Namespace{"db"}) {
			l.NoError(err)
			sighted = append(sighted, sighting.Ident.Name)
		}
		l.ElementsMatch(want, listed)
		l.ElementsMatch(want, sighted)
		_, err := l.create(model.KindTable, ident("db", "empty"))
		l.ErrorIs(err, fault.AlreadyExists)
	})
}

func TestIntegrationFailuresNameTheirCause(t *testing.T) {
	onEachServer(t, func(t *testing.T, l *lake) {
		l.java("V1", "create", "db.t")
		user := "reader_" + l.database.Name
		if l.database.Scheme == "mariadb" {
			user += "@'127.0.0.1'"
		}
		l.sql("CREATE USER " + user)
		l.sql("GRANT SELECT ON iceberg_tables TO " + user)
		for want, change := range map[string]func(*settings.Connection){
			"could not sign in":           func(c *settings.Connection) { c.Auth.User = "nobody" },
			"no database of the name":     func(c *settings.Connection) { c.URI += "x" },
			"failed or cannot be reached": func(c *settings.Connection) { c.URI += "?sslmode=require" }, // the server has no TLS
		} {
			connection := l.connection()
			change(&connection)
			_, err := l.replica(connection).Commit(t.Context(), model.KindTable, ident("db", "t"), l.setColour("blue"))
			l.ErrorIs(err, fault.Unavailable)
			l.Contains(fault.From(err).Message, want, "%v", err)
		}

		connection := l.connection()
		connection.Auth.User = "reader_" + l.database.Name
		reader := l.replica(connection)
		_, denial := reader.Commit(t.Context(), model.KindTable, ident("db", "t"), l.setColour("blue"))
		l.Equal(fault.Forbidden, fault.From(denial).Kind, "%v", denial)
		for _, table := range []string{"iceberg_tables", "iceberg_namespace_properties"} {
			l.sql("GRANT SELECT ON " + table + " TO " + user)
			for _, privilege := range []string{"INSERT", "UPDATE", "DELETE"} {
				l.ErrorContains(reader.driver.TryChanges(t.Context()), privilege+" on "+table)
				l.sql("GRANT " + privilege + " ON " + table + " TO " + user)
			}
		}
		before := l.load(ident("db", "t")).MetadataLocation
		l.NoError(reader.driver.TryChanges(t.Context()))
		l.Equal(before, l.load(ident("db", "t")).MetadataLocation)
	})
}
