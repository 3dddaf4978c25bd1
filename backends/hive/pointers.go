package hive

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// encryptionKey marks a table whose metadata Java checks against a hash of its own rendering, which we cannot make.
const encryptionKey = "encryption.key-id"

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (stamp string, err error) {
	if len(swaps) != 1 {
		return "", fault.Unsupported.New("A Hive Metastore cannot commit to several tables at once")
	}
	swap := swaps[0]
	if _, encrypted := swap.New.Summary().Properties[encryptionKey]; encrypted {
		return "", encryptedTable(swap.Ident)
	}
	columns, err := hiveColumns(swap.New)
	if err != nil {
		return "", err
	}
	if swap.Base.Kind == "" {
		annotateColumns(columns, swap.Annotations)
		return d.create(ctx, swap, columns)
	}
	err = d.exclusively(ctx, swap.Ident, swap.Base, func(ctx context.Context, c *exclusiveChange) error {
		if _, encrypted := c.current.Parameters[encryptionKey]; encrypted {
			return encryptedTable(swap.Ident)
		}
		return d.inMostDetail(ctx, c, swap, columns, func(detail detail) (err error) {
			stamp, err = d.commit(ctx, c, swap, columns, detail)
			return err
		})
	})
	return stamp, err
}

func encryptedTable(id model.Ident) error {
	return fault.Unsupported.New("Cannot commit to %s: a Hive table with %s must be written by the engine directly", id, encryptionKey)
}

func (d *driver) checkTarget(ctx context.Context, id model.Ident) error {
	if _, err := d.database(ctx, id.Namespace); err != nil {
		return err
	}
	return checkNewName(id.Name, safeName(id.Name))
}

func (d *driver) create(ctx context.Context, swap bridge.Swap, columns []*hms.FieldSchema) (stamp string, err error) {
	if err := d.checkTarget(ctx, swap.Ident); err != nil {
		return "", err
	}
	err = d.exclusively(ctx, swap.Ident, swap.Base, func(ctx context.Context, c *exclusiveChange) error {
		err := d.inMostDetail(ctx, c, swap, columns, func(detail detail) error {
			table := d.newTable(swap.Ident)
			applySwap(table, swap, detail.columns(columns), detail)
			stamp = stampOf(table)
			return c.invoker.Stub().CreateTable(ctx, table)
		})
		switch {
		case is[*hms.AlreadyExistsException](err):
			return bridge.ErrLostRace
		case is[*hms.NoSuchObjectException](err):
			return model.MissingNamespace(swap.Ident.Namespace)
		}
		return err
	})
	return stamp, err
}

// commit moves the pointer and updates the columns, which Iceberg's readers do not use. By default a metastore refuses
// to change the type at any position, but it compares only the positions that both lists have. So the alter that moves
// the pointer carries the columns up to the first difference, and a second alter adds the rest.
func (d *driver) commit(ctx context.Context, c *exclusiveChange, swap bridge.Swap, columns []*hms.FieldSchema, detail detail) (stamp string, err error) {
	stored := columnsOf(c.current.Table)
	if columns = detail.columns(columns); swap.Old != nil && string(swap.Old.SchemaJSON()) == string(swap.New.SchemaJSON()) {
		columns = asStored(stored, columns)
	}
	first := columns
	if swap.Kind == model.KindTable {
		first = compatiblePrefix(stored, columns)
	}
	err = d.alterCurrent(ctx, c, func(table *hms.Table) {
		applySwap(table, swap, first, detail)
		stamp = stampOf(table)
	})
	if isInvalidChange(err) && d.pointerMoved(ctx, c) {
		return "", bridge.ErrLostRace
	}
	if err == nil && len(first) < len(columns) {
		if err := d.completeColumns(ctx, c, swap.MetadataLocation, columns); err != nil {
			slog.WarnContext(ctx, "The metastore lacks some columns of a table until its next commit", "table", c.id.String(), "error", err)
		}
	}
	return stamp, err
}

func (d *driver) completeColumns(ctx context.Context, c *exclusiveChange, location string, columns []*hms.FieldSchema) error {
	committed, err := d.read(ctx, c.id)
	if err != nil || committed.pointer().MetadataLocation != location {
		return err
	}
	if err := c.lock.confirm(ctx); err != nil {
		return err
	}
	c.current = committed
	err = d.alterCurrent(ctx, c, func(table *hms.Table) { descriptorOf(table).Cols = columns })
	c.unanswered = errors.Is(err, metastore.ErrNoReply)
	return err
}

// pointerMoved reports whether a writer that takes no lock has changed what the name holds.
func (d *driver) pointerMoved(ctx context.Context, c *exclusiveChange) bool {
	now, err := d.read(ctx, c.id)
	return err == nil && now.pointer() != c.current.pointer()
}

func isManaged(table *hms.Table) bool {
	return !strings.EqualFold(table.Parameters["EXTERNAL"], "true")
}

func (d *driver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	if err := d.checkTarget(ctx, to); err != nil {
		return err
	}
	return d.exclusively(ctx, from, base, func(ctx context.Context, c *exclusiveChange) error {
		if base.Kind == model.KindTable && isManaged(c.current.Table) {
			return fault.BadRequest.New("Cannot rename %s: the metastore manages it and would move its files; any commit makes it external", from)
		}
		err := d.alterCurrent(ctx, c, func(table *hms.Table) {
			table.DbName, table.TableName = to.Namespace[0], to.Name
			if table.Sd != nil { // the next commit adds the rest
				table.Sd.Cols = columnsBefore(table.Sd.Cols, isUnparsable)
			}
		})
		if !isInvalidChange(err) {
			return err
		}
		holder, _ := d.Read(ctx, to)
		switch moved := d.pointerMoved(ctx, c); {
		case moved && holder == base:
			return nil // the metastore retried internally, and its first attempt had succeeded
		case moved || holder.Kind != "":
			return bridge.ErrLostRace
		}
		return err
	})
}

func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	return d.exclusively(ctx, id, base, func(ctx context.Context, c *exclusiveChange) error {
		err := c.invoker.Stub().DropTable(ctx, d.qualified(id.Namespace[0]), id.Name, false)
		if is[*hms.NoSuchObjectException](err) {
			return bridge.ErrLostRace
		}
		return err
	})
}
