//go:build integration

package glue

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// renameSteps is how many changes a rename makes in Glue. It takes effect at the second.
const renameSteps = 4

// crashing is a broker that is never heard of again from one of its changes on. That change is kept in held.
func (l *lake) crashing(step int, applied bool, held **call) *lake {
	changes := 0
	return l.intercepted(func(c *call) {
		if changes == step {
			c.refuse(400, "UnrecognizedClientException")
		} else if c.mutates() {
			if changes++; changes == step {
				if *held = c; applied {
					c.deliver()
				}
				c.refuse(500, "InternalServiceException")
			}
		}
	})
}

// usable lists the names under which an engine can commit.
func (l *lake) usable(ids ...model.Ident) (names []string) {
	for _, id := range ids {
		if l.stored(id).pointer().Kind == model.KindTable {
			names = append(names, id.Name)
		}
	}
	return names
}

func TestIntegrationARenameSurvivesACrashAtEachStep(t *testing.T) {
	for step := 1; step <= renameSteps; step++ {
		for _, applied := range []bool{false, true} {
			t.Run(fmt.Sprint("step ", step, " applied ", applied), func(t *testing.T) {
				t.Parallel()
				l := open(t)
				from, to := l.create("from"), l.id("to")
				before := l.metadata(from)
				var held *call
				err := l.crashing(step, applied, &held).Rename(t.Context(), model.KindTable, from, to)
				survivor, freed := from, to
				if step > 2 || step == 2 && applied {
					survivor, freed = to, from
				}
				l.Equal(map[int]fault.Outcome{1: fault.Transient, 2: fault.Unknown}[step], fault.OutcomeOf(err), "%v", err)
				l.NotContains(l.usable(from, to), freed.Name)

				readOnly := l.interceptor(func(c *call) { assert.False(t, c.mutates(), "a read-only connection sent %s", c.operation) })
				readOnly.ReadOnly = true
				for _, reader := range []*lake{l.replica(readOnly), l} {
					l.Equal([]string{survivor.Name}, reader.tables())
					l.Equal(before, reader.metadata(survivor))
					l.Empty(l.names(reader.driver.ListGeneric(t.Context(), l.namespace, backends.Page{})))
				}
				l.Equal([]string{survivor.Name}, l.usable(from, to))
				l.Equal(step > 1 && step < 4 || applied == (step == 1), l.stored(freed) != nil, "a placeholder stays for its lease")

				l.driver.lease = 0
				l.create(freed.Name)
				if !applied && step < renameSteps { // the lease is what rules out a late delete
					l.Equal(400, held.deliver())
				}
				l.Equal(before, l.metadata(survivor))
				l.NoError(l.update(survivor, setColour))
				l.Equal([]string{"from", "to"}, l.usable(from, to))
			})
		}
	}
}

func TestIntegrationARenameOutlivesALostAnswerAtEachStep(t *testing.T) {
	for step := 1; step <= renameSteps; step++ {
		l := open(t)
		from, to := l.create("from"), l.id("to")
		err := l.atChange(step, func(c *call) {
			c.deliver()
			c.refuse(400, "OperationTimeoutException")
		}).Rename(t.Context(), model.KindTable, from, to)
		if step == 1 {
			l.ErrorIs(err, fault.Unavailable)
			l.Equal([]string{"from"}, l.usable(from, to))
			l.Nil(l.stored(to))
		} else {
			l.NoError(err)
			l.Equal([]string{"to"}, l.usable(from, to))
			l.Nil(l.stored(from))
		}
	}
}

func TestIntegrationJavaWritesAtEachStepOfARename(t *testing.T) {
	for step := 1; step <= renameSteps; step++ {
		l := open(t)
		from, to := l.id("from"), l.id("to")
		_, err := l.java("create", from)
		l.NoError(err)
		acknowledged := map[string][]string{}
		l.NoError(l.atChange(step, func(*call) {
			for _, id := range []model.Ident{from, to} {
				if marks, err := l.java("append", id); err == nil {
					acknowledged[id.Name] = marks
				}
			}
			_, err := l.java("create", from)
			assert.Error(t, err, "Java created a table over the old name at step %d", step)
		}).Rename(t.Context(), model.KindTable, from, to))

		writable := map[int][]string{1: {"from"}, 2: {"from"}, 4: {"to"}}[step]
		l.Len(acknowledged, len(writable))
		for _, name := range writable {
			l.Contains(l.metadata(to), acknowledged[name][0])
		}
		l.Nil(l.stored(from))
	}
}

func TestIntegrationADropTakesNothingThatCameAfterItsRead(t *testing.T) {
	l := open(t)
	id := l.create("committed")
	last, err := l.atChange(1, func(*call) { assert.NoError(t, l.update(id, setColour)) }).Unregister(t.Context(), id)
	l.NoError(err)
	l.Contains(string(last.Metadata), "colour")

	id = l.create("renamed")
	overtaken := l.atChange(1, func(*call) { assert.NoError(t, l.Rename(t.Context(), model.KindTable, id, l.id("kept"))) })
	l.Equal(model.Missing(model.KindTable, id), overtaken.Drop(t.Context(), model.KindTable, id, false))
	l.Equal([]string{"kept"}, l.tables())
}

func TestIntegrationADropThatGlueDeniesLeavesTheTable(t *testing.T) {
	l := open(t)
	id := l.create("t")
	before := l.stored(id).Parameters
	denied := l.atChange(2, func(c *call) { c.refuse(400, "AccessDeniedException") })
	l.ErrorIs(denied.Drop(t.Context(), model.KindTable, id, false), backends.ErrDenied)
	l.Equal(before, l.stored(id).Parameters)
}
