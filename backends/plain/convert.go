package plain

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// BackupParameter holds the name under which Convert has kept a table's old entry. While the entry has that name, its files
// are the converted table's.
const BackupParameter = "icebroker.kept-as"

// unwritten is the storage of a dry run.
type unwritten struct{ storage.Datasets }

func (unwritten) Create(context.Context, string, []byte) error { return nil }

func (unwritten) Delete(context.Context, ...string) error { return nil }

// Convert makes a plain table an Iceberg table with the same name, location and data files.
func (t *Tables) Convert(ctx context.Context, id model.Ident, dryRun bool) (backends.Conversion, error) {
	conversion, err := t.convert(ctx, id, dryRun)
	if reason, refused := errors.AsType[unservableError](err); refused {
		err = fault.Unprocessable.New("Table %s cannot be converted: %v", id, reason)
	}
	return conversion, err
}

func (t *Tables) convert(ctx context.Context, id model.Ident, dryRun bool) (backends.Conversion, error) {
	backup := model.Ident{Namespace: id.Namespace, Name: id.Name + "_before_iceberg"}
	d, found, err := t.readForConversion(ctx, id, backup)
	if err != nil {
		return backends.Conversion{}, err
	}
	// Hive and Spark skip this directory, so the old entry keeps its rows. Iceberg deletes none of them until it is told that it may.
	own := d.Location + "/_iceberg"
	properties := map[string]string{"write.metadata.path": own + "/metadata", "write.data.path": own + "/data", "gc.enabled": "false"}
	b := t.newBuild(d, &record{FieldIDs: fieldIDs{}, Sequence: 1, uuid: uuid.NewString()}, own+"/metadata")
	if dryRun {
		b.files = unwritten{t.files}
	}
	conversion, request := backends.Conversion{Location: d.Location, Backup: backup.Name}, backends.RegisterRequest{}
	manifests, err := b.writeManifests(ctx, found.groups, false)
	if err == nil {
		request.Metadata, _, err = b.writeSnapshot(ctx, manifests, properties)
	}
	conversion.Files, conversion.Rows, _ = totalsOf(manifests)
	if err == nil && !dryRun {
		var file fileRef
		if file, err = b.writeMetadata(ctx, request.Metadata); err == nil {
			conversion.MetadataLocation, request.MetadataLocation = file.Path, file.Path
			err = t.replaceEntry(context.WithoutCancel(ctx), id, backup, d, found, request)
		}
	}
	if err != nil && !fault.Is(err, fault.StateUnknown) {
		b.discard(ctx)
	}
	return conversion, err
}

func (t *Tables) readForConversion(ctx context.Context, id, backup model.Ident) (*definition, *listing, error) {
	if _, renames := t.source.(Renamer); !renames {
		return nil, nil, fault.BadRequest.New("Catalog %s cannot keep a table's old entry under another name; only a hive catalog can", t.catalog.Name)
	}
	if t.catalog.Connection.ReadOnly {
		return nil, nil, fault.Forbidden.New("Catalog %s is read-only", t.catalog.Name)
	}
	entry, err := t.entry(ctx, id)
	if fault.IsAbsent(err) && t.Backend.Exists(ctx, model.KindTable, id) == nil {
		return nil, nil, fault.AlreadyExists.New("Table %s is an Iceberg table already", id)
	} else if err != nil {
		return nil, nil, err
	}
	d, err := define(entry)
	if err != nil {
		return nil, nil, unservable("%v", err)
	}
	if taken, err := t.Occupied(ctx, backup); err != nil {
		return nil, nil, err
	} else if taken {
		return nil, nil, fault.AlreadyExists.New("Table %s cannot be converted: its old entry needs the name %s, which is taken", id, backup)
	}
	found, err := t.list(ctx, id, d)
	return d, found, err
}

// replaceEntry looks at the table once more after it has left its name, when no writer can start on it.
func (t *Tables) replaceEntry(ctx context.Context, id, backup model.Ident, d *definition, found *listing, request backends.RegisterRequest) error {
	rename := func(from, to model.Ident) error {
		return t.gate(ctx, func(ctx context.Context) error {
			return t.source.(Renamer).RenamePlain(ctx, from, to.Name, backup.Name)
		})
	}
	err := rename(id, backup)
	if fault.IsRefusal(err) {
		return err
	}
	if err == nil {
		err = t.checkUnchanged(ctx, backup, d, found)
	}
	if err == nil {
		_, err = t.Register(ctx, model.KindTable, id, request)
	}
	if err != nil && (fault.Is(err, fault.StateUnknown) || rename(backup, id) != nil) {
		return fault.StateUnknown.Wrap(err, "Table %s may be half converted: %s. If it is missing, rename %s back to it in the metastore",
			id, fault.From(err).Message, backup)
	}
	return err
}

func (t *Tables) checkUnchanged(ctx context.Context, id model.Ident, d *definition, found *listing) error {
	entry, err := t.entry(ctx, id)
	if err != nil {
		return err
	}
	delete(entry.Parameters, BackupParameter)
	now, err := define(entry)
	if err != nil {
		return unservable("%v", err)
	}
	listed, err := t.list(ctx, id, now)
	if err != nil {
		return err
	}
	_, before := digestsOf(d, found, "")
	if _, after := digestsOf(now, listed, ""); after != before {
		return unservable("it changed during the conversion; stop its writers first")
	}
	return nil
}
