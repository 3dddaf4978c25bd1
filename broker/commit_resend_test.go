package broker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/broker"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

func createRef(kind, name string, snapshot int) string {
	return fmt.Sprintf(`{"requirements":[{"type":"assert-ref-snapshot-id","ref":%[1]q,"snapshot-id":null}],
		"updates":[{"action":"set-snapshot-ref","ref-name":%[1]q,"type":%[2]q,"snapshot-id":%[3]d}]}`, name, kind, snapshot)
}

// changeSchema returns the commit that gives a table, as it is now, these optional columns of type long.
func (f *fixture) changeSchema(table string, columns map[int]string) string {
	current := f.Root.Get(f.table(table)).Want(200).Get("metadata")
	var fields []string
	for id := range 10 {
		if name := columns[id]; name != "" {
			fields = append(fields, fmt.Sprintf(`{"id":%d,"name":%q,"required":false,"type":"long"}`, id, name))
		}
	}
	return fmt.Sprintf(`{"requirements":[{"type":"assert-current-schema-id","current-schema-id":%d},
		{"type":"assert-last-assigned-field-id","last-assigned-field-id":%d}],
		"updates":[{"action":"add-schema","schema":{"type":"struct","fields":[%s]}},{"action":"set-current-schema","schema-id":-1}]}`,
		current.Get("current-schema-id").Int(), current.Get("last-column-id").Int(), strings.Join(fields, ","))
}

// commitElsewhere sends a commit to table t, as root, to another replica.
func (f *fixture) commitElsewhere(body string) (outcome error) {
	commit, err := metadata.ParseCommit([]byte(body))
	require.NoError(f.t, err)
	_, _ = newSaboteur(mishap{step: 1000}).run(f, func(ctx context.Context, s *broker.Session) error {
		_, outcome = s.Commit(ctx, model.Securable{Kind: model.KindTable, Catalog: "c", Namespace: model.Namespace{f.db}, Name: "t"}, commit)
		return nil
	})
	return outcome
}

func TestAnAppliedCommitIsNeverRefusedWhenResent(t *testing.T) {
	for _, b := range []backend{native, remote} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, b)
			f.create("t")
			route, maker, first := f.table("t"), f.As("maker"), bt.Append("main", 0, 1, 1)
			require.NoError(t, f.commitElsewhere(first))

			for _, kind := range []string{"tag", "branch"} {
				require.NoError(t, f.commitElsewhere(createRef(kind, kind, 1)))
				f.Root.Post(route, createRef(kind, kind, 1)).Want(200, `"refs"`)
				if b.name == native.name { // the other's upstream is a broker too, to which all commits are root's
					maker.Post(route, createRef(kind, kind, 1)).Want(409)
				}
			}
			f.Root.Post(route, bt.Append("branch", 1, 2, 2)).Want(200)
			f.Root.Post(route, createRef("branch", "branch", 1)).Want(500, "An earlier attempt")
			f.Root.Post(route, update(`{"action":"set-snapshot-ref","ref-name":"tag","type":"tag","snapshot-id":2}`)).Want(200)
			f.Root.Post(route, bt.Append("other", 0, 3, 3)).Want(200)
			f.Root.Post(route, update(`{"action":"set-snapshot-ref","ref-name":"tag","type":"tag","snapshot-id":3}`)).Want(200)
			f.Root.Post(route, createRef("tag", "tag", 1)).Want(500, "An earlier attempt")
			for range 2 {
				f.Root.Post(route, createRef("tag", "tag", 2)).Want(409)
			}

			transaction := `{"table-changes":[{"identifier":{"namespace":["` + f.db + `"],"name":"t"},` + createRef("tag", "v1", 1)[1:] + `]}`
			for range 2 {
				f.Root.Post("c/transactions/commit", transaction).Want(204)
			}

			added := f.changeSchema("t", map[int]string{7: "a"})
			require.NoError(t, f.commitElsewhere(added))
			renamed := f.changeSchema("t", map[int]string{7: "b"})
			f.Root.Post(route, renamed).Want(200)
			f.Root.Post(route, f.changeSchema("t", map[int]string{7: "c"})).Want(200)
			require.EqualValues(t, 3, f.Root.Post(route, added).Want(200).Get("metadata.current-schema-id").Int())
			f.Root.Post(route, renamed).Want(500, "An earlier attempt")

			// These refusals are made before the backend is asked.
			appended, painted := bt.Append("main", 1, 4, 4), update(setProperty("colour", "blue"))
			maker.Post(route, appended).Want(200)
			maker.Post(route, painted).Want(200)
			f.Apply(strings.Replace(f.config, "CATALOG_MANAGE_CONTENT", "TABLE_READ_DATA", 1))
			maker.Post(route, appended).Want(500, "An earlier attempt", "lacks TABLE_ADD_SNAPSHOT")
			maker.Post(route, painted).Want(403)
			f.As("guest").Post(route, appended).Want(403)

			f.rename(f.Root, "t", "u").Want(204)
			require.ErrorIs(t, f.commitElsewhere(first), fault.StateUnknown)

			require.NoError(t, f.Server().Broker.Sweep(t.Context(), time.Now()))
			f.Root.Post(route, first).Want(500)
			require.NoError(t, f.Server().Broker.Sweep(t.Context(), time.Now().Add(model.ChangeDeadline)))
			left, err := f.Server().Broker.Inventory().Store.List(t.Context(), store.Range{Scope: "/attempts"})
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}

// The second commit of each pair has the same text as the first, but is a new one that lost a race.
func TestARepeatedChangeOfARefNeverSucceedsWithoutEffect(t *testing.T) {
	setRef := func(kind, name string, snapshot int, more string) string {
		return fmt.Sprintf(`{"action":"set-snapshot-ref","ref-name":%q,"type":%q,"snapshot-id":%d%s}`, name, kind, snapshot, more)
	}
	for _, b := range []backend{native, remote} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			f := start(t, b)
			f.create("t")
			route := f.table("t")
			f.Root.Post(route, bt.Append("main", 0, 1, 1)).Want(200)
			f.Root.Post(route, bt.Append("main", 1, 2, 2)).Want(200)

			rollback := `{"requirements":[{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":2}],"updates":[` + setRef("branch", "main", 1, "") + `]}`
			for range 2 {
				f.Root.Post(route, rollback).Want(200, `"current-snapshot-id":1`)
			}
			f.Root.Post(route, update(setRef("branch", "main", 2, ""))).Want(200)
			f.Root.Post(route, bt.Append("main", 2, 3, 3)).Want(200)
			f.Root.Post(route, rollback).Want(500, "An earlier attempt")

			for _, rival := range []string{setRef("tag", "v", 2, ""), setRef("branch", "v", 1, ""), setRef("tag", "v", 1, `,"max-ref-age-ms":60000`)} {
				f.Root.Post(route, createRef("tag", "v", 1)).Want(200, `"v"`)
				f.Root.Post(route, update(rival)).Want(200)
				f.Root.Post(route, createRef("tag", "v", 1)).Want(500, "An earlier attempt")
				f.Root.Post(route, update(`{"action":"remove-snapshot-ref","ref-name":"v"}`)).Want(200)
			}
		})
	}
}

func TestADenialDoesNotHideAnUnknownOutcome(t *testing.T) {
	f := start(t, remote)
	f.create("t")
	f.loseReplyTo.Store(new("/tables/t"))
	f.As("maker").Post(f.table("t"), update(setProperty("k", "v"))).Want(500)

	f.loseReplyTo.Store(nil)
	f.down.Store(false)
	f.RestartWith(strings.Replace(f.config, "CATALOG_MANAGE_CONTENT", "TABLE_READ_DATA", 1))
	f.As("maker").Post(f.table("t"), update(setProperty("k", "v"))).Want(500, "An earlier attempt")
	f.As("maker").Post(f.table("t"), update(setProperty("k", "w"))).Want(403)
}

func TestANativeCommitThatTheStoreLeftUnconfirmedIsNotRefused(t *testing.T) {
	f := start(t, native)
	f.create("t")
	body := bt.Append("main", 0, 1, 1)
	commit, err := metadata.ParseCommit([]byte(body))
	require.NoError(t, err)
	s := newSaboteur(mishap{step: 1000})
	_, _ = s.run(f, func(ctx context.Context, session *broker.Session) error {
		s.swallows = func(batch store.Batch) bool {
			return len(batch.Writes) > 1 && batch.Writes[len(batch.Writes)-1].Key.Scope == "/attempts"
		}
		_, err := session.Commit(ctx, model.Securable{Kind: model.KindTable, Catalog: "c", Namespace: model.Namespace{f.db}, Name: "t"}, commit)
		require.ErrorIs(t, err, fault.StateUnknown)
		return nil
	})
	f.rename(f.Root, "t", "u").Want(204)
	f.Root.Post(f.table("t"), body).Want(500, "An earlier attempt")
}
