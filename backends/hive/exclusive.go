package hive

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/backends/hivetable"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// exclusiveChange is the state of a change to one name, while other writers are kept from overwriting it.
type exclusiveChange struct {
	id model.Ident
	// current is what the name holds, or nil.
	current *tableEntry
	// invoker calls the metastore. Without a lock, it calls only a server that has proved to honour the expected value.
	invoker metastore.Invoker
	lock    *lock
	// conditional is set if alters name the pointer that they expect.
	conditional bool
	// unanswered is set once a mutation has gone out without a reply.
	unanswered bool
}

// exclusively runs mutate if the name still holds base, and keeps other writers from slipping in between. Mutate
// returns the metastore's errors as they are, and goes on even if ctx is cancelled.
func (d *driver) exclusively(ctx context.Context, id model.Ident, base bridge.Pointer, mutate func(context.Context, *exclusiveChange) error) error {
	c, err := d.beginExclusive(ctx, id)
	if err != nil {
		return err
	}
	defer d.endExclusive(c)
	if c.current.pointer() != base {
		return bridge.ErrLostRace
	}
	if err := c.lock.confirm(ctx); err != nil {
		return err
	}
	err = mutate(context.WithoutCancel(ctx), c)
	c.unanswered = c.unanswered || errors.Is(err, metastore.ErrNoReply) && !is[*fault.Error](err)
	if err == nil && c.lock.wasLost() {
		return fault.StateUnknown.New("The metastore's lock on %s expired during the change", id)
	}
	return mutationError(err)
}

func (d *driver) beginExclusive(ctx context.Context, id model.Ident) (c *exclusiveChange, err error) {
	c = &exclusiveChange{id: id, invoker: d.invoke, conditional: !d.cannotCompare.Load()}
	if d.catalog.Connection.LockFree && c.conditional {
		if c.current, err = d.read(ctx, id); err != nil || c.current == nil {
			return c, err // creating is atomic on every metastore
		}
		if server := d.client.Preferred(); d.honoursExpectedValue(ctx, server, c.current) {
			c.invoker = server.Invoke
			return c, nil
		}
	}
	if c.lock, err = d.acquireLock(ctx, id); err != nil {
		return nil, err
	}
	if c.current, err = d.read(ctx, id); err != nil {
		c.lock.release()
	}
	return c, err
}

// alterCurrent stores what edit makes of the table that the change has read.
func (d *driver) alterCurrent(ctx context.Context, c *exclusiveChange, edit func(*hms.Table)) error {
	if !c.conditional {
		return d.alter(ctx, c.invoker, c.current, "", edit)
	}
	err := d.alter(ctx, c.invoker, c.current, c.current.Parameters[hivetable.LocationKey], edit)
	// Hive 4.0's own schema for Derby keeps parameters in a type that cannot be compared. Nothing has been changed.
	if metaExceptionContains(err, `update "TABLE_PARAMS"`) && metaExceptionContains(err, "CLOB") {
		d.cannotCompare.Store(true)
		slog.WarnContext(ctx, "Relying on locks alone: the metastore's database cannot check an expected value", "catalog", d.catalog.Name)
		return bridge.ErrLostRace
	}
	return err
}

// endExclusive releases the lock, but not while an unanswered mutation may still be applied. That mutation could
// otherwise overwrite the next holder's commit, or be overwritten by it after we have reported success.
func (d *driver) endExclusive(c *exclusiveChange) {
	if c.lock == nil || !c.unanswered {
		c.lock.release()
		return
	}
	go func() {
		defer c.lock.release()
		ctx, cancel := context.WithTimeout(d.background, d.settings.Timeout)
		defer cancel()
		for wait := range backoff(time.Second) {
			if now, err := d.read(ctx, c.id); err == nil && now.differsFrom(c.current) || !polling.Sleep(ctx, wait) {
				return
			}
		}
	}()
}

// differsFrom reports whether one of our mutations shows: each moves the pointer or adds columns. It ignores the stamp,
// which a client that takes no lock can change.
func (e *tableEntry) differsFrom(other *tableEntry) bool {
	return e.pointer().MetadataLocation != other.pointer().MetadataLocation || e != nil && len(columnsOf(e.Table)) != len(columnsOf(other.Table))
}

// probeResults remembers, for each metastore, what honoursExpectedValue last found.
type probeResults struct {
	honoured     sync.Map // *metastore.Server to true
	inconclusive sync.Map // *metastore.Server to the time of a probe that proved nothing
}

// honoursExpectedValue asks for an alter that cannot succeed, since it moves a table to a database that does not
// exist, and that expects a wrong pointer. Only a metastore that checks the pointer complains about that.
func (d *driver) honoursExpectedValue(ctx context.Context, server *metastore.Server, e *tableEntry) bool {
	if _, proved := d.probeResults.honoured.Load(server); proved {
		return true
	}
	if at, inconclusive := d.probeResults.inconclusive.Load(server); inconclusive && time.Since(at.(time.Time)) < time.Minute {
		return false
	}
	if kindOf(e.Table) == bridge.KindForeign {
		return false
	}
	err := d.alter(ctx, server.Invoke, e, "icebroker's check of this feature", func(table *hms.Table) {
		table.DbName = "icebroker_absent_" + strings.ToLower(rand.Text())
	})
	if isModified(err) {
		d.probeResults.honoured.Store(server, true)
		return true
	}
	if !errors.Is(err, metastore.ErrNoReply) && !errors.Is(err, metastore.ErrNotSent) {
		d.probeResults.inconclusive.Store(server, time.Now())
		slog.WarnContext(ctx, "Taking locks despite lock-free: the metastore does not show that it honours an expected value",
			"catalog", d.catalog.Name, "answer", err)
	}
	return false
}
