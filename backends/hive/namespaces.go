package hive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hive/metastore"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// database is a Hive database as the metastore sent it.
type database struct {
	*hms.Database
	// sent also has the fields that are newer than the stubs.
	sent metastore.Struct
}

func (d *driver) database(ctx context.Context, namespace model.Namespace) (database, error) {
	if !isDatabase(namespace) {
		return database{}, model.MissingNamespace(namespace)
	}
	var result metastore.Struct
	found, err := d.recordingStub(&result).GetDatabase(ctx, d.qualified(namespace[0]))
	switch {
	case is[*hms.NoSuchObjectException](err), found != nil && !strings.EqualFold(found.Name, namespace[0]):
		return database{}, model.MissingNamespace(namespace)
	case err == nil && found == nil:
		err = errors.New("the reply holds no database")
	}
	return database{found, result.Field(0)}, unavailable(err)
}

func (d *driver) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	if len(parent) > 0 {
		_, err := d.database(ctx, parent)
		return backends.Listing{}, err
	}
	return backends.WholeListing{Owner: d, Subject: "databases", Fetch: func() ([]backends.Candidate, error) {
		names, err := d.stub().GetDatabases(ctx, d.qualified("*"))
		names = slices.DeleteFunc(names, func(name string) bool { return !isDatabase(model.Namespace{name}) })
		return backends.Candidates(names, false), unavailable(err)
	}}.Page(page)
}

func (d *driver) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	found, err := d.database(ctx, namespace)
	if err != nil {
		return nil, err
	}
	properties := propertiesOf(found.Database)
	properties[locationProperty] = cmp.Or(properties[locationProperty], hivetable.DatabaseLocation(d.catalog, namespace))
	return properties, nil
}

func (d *driver) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error {
	if len(namespace) != 1 {
		return fault.BadRequest.New("Cannot create namespace %s: a Hive Metastore has only one level of namespaces", namespace)
	}
	if err := checkNewName(namespace[0], isDatabase(namespace)); err != nil {
		return err
	}
	complete := map[string]string{ownerProperty: d.settings.User}
	maps.Copy(complete, properties)
	complete[locationProperty] = cmp.Or(complete[locationProperty], hivetable.DatabaseLocation(d.catalog, namespace))
	if err := checkProperties(nil, complete); err != nil {
		return err
	}
	created := &hms.Database{CatalogName: d.catalogName(), Name: namespace[0]}
	setProperties(created, complete)
	err := d.stub().CreateDatabase(ctx, created)
	if is[*hms.AlreadyExistsException](err) {
		return fault.AlreadyExists.New("Namespace already exists: %s", namespace)
	}
	return mutationError(err)
}

func (d *driver) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	if _, err := d.database(ctx, namespace); err != nil {
		return err
	}
	if namespace[0] == "default" && d.settings.Catalog == "" {
		return fault.BadRequest.New("A Hive Metastore's default database cannot be dropped")
	}
	err := d.stub().DropDatabase(ctx, d.qualified(namespace[0]), false, false)
	switch {
	case is[*hms.NoSuchObjectException](err):
		return model.MissingNamespace(namespace)
	case is[*hms.InvalidOperationException](err):
		return fault.NamespaceNotEmpty.Wrap(err, "Namespace %s is not empty. One or more tables, views or functions exist.", namespace)
	}
	return mutationError(err)
}
