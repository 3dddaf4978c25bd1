package hadoop

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"

	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
)

// trash holds, at the top of the warehouse, the directories of the tables that were dropped without a purge.
const trash = "/.dropped"

var _ bridge.PathBased = (*driver)(nil)

func sameLocation(a, b string) bool {
	first, err := location.Parse(a)
	second, _ := location.Parse(b)
	return err == nil && first == second
}

func (d *driver) TableLocation(ctx context.Context, id model.Ident) (string, error) {
	if err := d.checkWritable(); err != nil {
		return "", err
	}
	if _, err := d.namespacePath(ctx, id.Namespace); err != nil {
		return "", err
	}
	dir, _ := d.tablePath(id)
	return dir, d.checkNewName(id.Namespace.Child(id.Name))
}

// NextFile follows the compression of the old metadata, so that a commit that changes it still competes for the
// same name as the other writers.
func (d *driver) NextFile(swap bridge.Swap) string {
	dir, _ := d.tablePath(swap.Ident)
	return versionFile(dir, swap.Base.Version+1, cmp.Or(swap.Old, swap.New).FileSuffix())
}

func (d *driver) Swap(ctx context.Context, swaps ...bridge.Swap) (string, error) {
	return "", d.writeNextVersion(ctx, swaps[0])
}

func (d *driver) writeNextVersion(ctx context.Context, swap bridge.Swap) error {
	dir, _ := d.tablePath(swap.Ident)
	if err := d.checkSwap(ctx, dir, swap); err != nil {
		return err
	}
	// The next name is also free if the table has been dropped, or has deleted its old versions.
	if err := d.checkUnchanged(ctx, swap.Ident, swap.Base); err != nil {
		return err
	}
	err := d.files.Create(ctx, swap.MetadataLocation, swap.New.File(swap.MetadataLocation))
	if errors.Is(err, fault.AlreadyExists) {
		return bridge.ErrLostRace
	}
	if err == nil {
		d.writeHint(ctx, dir, swap.Base.Version+1)
	}
	return unknownUnlessRefused(err)
}

func (d *driver) checkSwap(ctx context.Context, dir string, swap bridge.Swap) error {
	summary, required := swap.New.Summary(), dir
	if swap.Old != nil {
		required = swap.Old.Summary().Location
	}
	switch {
	case swap.Kind != model.KindTable:
		return fault.Unsupported.New("A Hadoop catalog has no views")
	case swap.MetadataLocation != d.NextFile(swap):
		return fault.Unsupported.New("A Hadoop catalog cannot register a table; move its directory into the warehouse")
	case summary.Location != required && !sameLocation(summary.Location, required):
		return fault.BadRequest.New("Cannot set a custom location for a path-based table. Expected %s but got %s", required, summary.Location)
	case summary.Properties["write.metadata.path"] != "":
		return fault.BadRequest.New("Hadoop path-based tables cannot relocate metadata")
	case swap.Base.Kind == "":
		_, err := d.TableLocation(ctx, swap.Ident)
		return err
	}
	return d.checkWritable()
}

func (d *driver) checkUnchanged(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	now, err := d.Read(ctx, id)
	if err == nil && now != base {
		return bridge.ErrLostRace
	}
	return err
}

func (d *driver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	_, err := d.moveToTrash(ctx, id, base)
	return err
}

func (d *driver) Purge(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	moved, err := d.moveToTrash(ctx, id, base)
	if err != nil {
		return err
	}
	if err := d.files.DeleteTree(ctx, moved); err != nil {
		slog.WarnContext(ctx, "Could not delete all of a purged table", "directory", moved, "error", err)
	}
	return nil
}

// moveToTrash frees a table's name in one step, and loses no file. The directory has to move, because its path is the
// table's name.
func (d *driver) moveToTrash(ctx context.Context, id model.Ident, base bridge.Pointer) (string, error) {
	if err := d.checkWritable(); err != nil {
		return "", err
	}
	if err := d.checkUnchanged(ctx, id, base); err != nil {
		return "", err
	}
	dir, _ := d.tablePath(id)
	moved := location.Join(d.warehouse+trash, strings.Join(id.Namespace.Child(id.Name), "-")) + "-" + strings.ToLower(rand.Text()[:12])
	err := d.files.Move(ctx, dir, moved)
	if errors.Is(err, fault.NotFound) {
		return "", bridge.ErrLostRace
	}
	return moved, unknownUnlessRefused(err)
}
