package plain

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"unicode/utf8"

	"github.com/google/uuid"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// BackupParameter holds the name under which Convert has kept a table's old entry. While the entry has that name, its files
// are the converted table's.
const BackupParameter = "icebroker.kept-as"

// KeepAs returns the parameters of an external table, whose files stay where they are when it is renamed or dropped.
func KeepAs(backup string, parameters map[string]string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, parameters)
	kept["EXTERNAL"], kept[BackupParameter] = "TRUE", backup
	delete(kept, "external.table.purge")
	delete(kept, "TRANSLATED_TO_EXTERNAL")
	return kept
}

func backupOf(id model.Ident) model.Ident {
	return model.Ident{Namespace: id.Namespace, Name: id.Name + "_before_iceberg"}
}

// notInherited matches the parameters that describe the old entry's files or engines, and those that Iceberg would act on.
var notInherited = regexp.MustCompile(`(?i)^((spark|hive|engine|icebroker|write|read|commit|gc|history|schema|encryption|external|parquet)\.|` +
	`impala|presto_|trino_|crawler|last_modified_|column_stats_|numfiles)|` +
	`^(external|translated_to_external|transient_lastddltime|transactional|bucketing_version|do_not_update_stats|numrows|numpartitions|totalsize|rawdatasize|` +
	`table_type|metadata_location|format-version|uuid|classification|updated_by_crawler|sizekey|objectcount|recordcount|averagerecordsize)$`)

// inheritedProperties are what the table's owners said about it, which would otherwise end with the old entry.
func inheritedProperties(entry *Entry) map[string]string {
	properties := map[string]string{"comment": entry.Description}
	for key, value := range entry.Properties {
		if !notInherited.MatchString(key) {
			properties[key] = value
		}
	}
	maps.DeleteFunc(properties, func(key, value string) bool { return value == "" || !utf8.ValidString(key+value) })
	return properties
}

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
	if !dryRun && t.catalog.Connection.ReadOnly {
		return backends.Conversion{}, t.errReadOnly()
	}
	backup := backupOf(id)
	entry, d, err := t.readForConversion(ctx, id, backup)
	if err != nil {
		return backends.Conversion{}, err
	}
	found, err := t.list(ctx, id, d)
	if err != nil {
		return backends.Conversion{}, err
	}
	// Hive and Spark skip this directory, so the old entry keeps its rows. Iceberg deletes none of them until it is told that it may.
	own := d.Location + "/_iceberg"
	properties := inheritedProperties(entry)
	properties["write.metadata.path"], properties["write.data.path"], properties["gc.enabled"] = own+"/metadata", own+"/data", "false"
	b := t.newBuild(d, &record{FieldIDs: fieldIDs{}, Sequence: 1, uuid: uuid.NewString()}, own+"/metadata")
	if dryRun {
		b.files = unwritten{t.files}
	}
	conversion := backends.Conversion{Location: d.Location, Backup: backup.Name, Outlying: found.places[1:]}
	request := backends.RegisterRequest{Annotations: &model.Annotations{Owner: entry.Owner}}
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

func (t *Tables) errReadOnly() error {
	return fault.Forbidden.New("Catalog %s is read-only; remove read-only from its connection to change the metastore", t.catalog.Name)
}

// UndoConversion gives the old entry its name back, once the Iceberg table has been dropped.
func (t *Tables) UndoConversion(ctx context.Context, id model.Ident) (backends.Conversion, error) {
	if t.catalog.Connection.ReadOnly {
		return backends.Conversion{}, t.errReadOnly()
	}
	backup := backupOf(id)
	entry, err := t.entry(ctx, backup)
	if fault.IsAbsent(err) || err == nil && entry.Parameters[BackupParameter] != backup.Name {
		return backends.Conversion{}, fault.NoSuchTable.New("There is no conversion of %s to undo: %s is not its old entry", id, backup)
	} else if err != nil {
		return backends.Conversion{}, err
	}
	if taken, err := t.Occupied(ctx, id); err != nil {
		return backends.Conversion{}, err
	} else if taken {
		return backends.Conversion{}, fault.AlreadyExists.New("Drop or rename the table %s first; its commits since the conversion are not in the old entry", id)
	}
	err = t.source.RenamePlain(context.WithoutCancel(ctx), t.gate, backup, id.Name, backup.Name)
	return backends.Conversion{Location: entry.Storage.Location, Backup: backup.Name}, err
}

func (t *Tables) readForConversion(ctx context.Context, id, backup model.Ident) (*Entry, *definition, error) {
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
	return entry, d, nil
}

// replaceEntry looks at the table once more after it has left its name, when no writer can start on it.
func (t *Tables) replaceEntry(ctx context.Context, id, backup model.Ident, d *definition, found *listing, request backends.RegisterRequest) error {
	rename := func(from, to model.Ident) error { return t.source.RenamePlain(ctx, t.gate, from, to.Name, backup.Name) }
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
		return fault.StateUnknown.Wrap(err, "Table %s may be half converted: %s. If it is missing, bring it back with icebroker convert --undo",
			id, fault.From(err).Message)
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
