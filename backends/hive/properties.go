package hive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// The properties of a namespace that are fields of its database. The others are parameters.
const (
	locationProperty  = "location"
	commentProperty   = "comment"
	ownerProperty     = "hive.metastore.database.owner"
	ownerTypeProperty = "hive.metastore.database.owner-type"
)

func propertiesOf(db *hms.Database) map[string]string {
	fields := map[string]string{locationProperty: db.LocationUri, commentProperty: db.Description, ownerProperty: db.GetOwnerName()}
	if comment, overridden := db.Parameters[commentProperty]; overridden {
		fields[commentProperty] = comment
	}
	if db.GetOwnerName() != "" && db.OwnerType != nil {
		fields[ownerTypeProperty] = db.OwnerType.String()
	}
	properties := map[string]string{}
	maps.Copy(properties, db.Parameters)
	for key, value := range fields {
		if properties[key] = value; value == "" {
			delete(properties, key)
		}
	}
	return properties
}

// setProperties takes properties that checkProperties has passed.
func setProperties(db *hms.Database, properties map[string]string) {
	db.LocationUri, db.Description, db.OwnerName = properties[locationProperty], properties[commentProperty], nil
	if owner := properties[ownerProperty]; owner != "" {
		kind, _ := hms.PrincipalTypeFromString(cmp.Or(properties[ownerTypeProperty], "USER"))
		db.OwnerName, db.OwnerType = &owner, &kind
	}
	db.Parameters = maps.Clone(properties)
	for _, key := range []string{locationProperty, commentProperty, ownerProperty, ownerTypeProperty} {
		delete(db.Parameters, key)
	}
}

// checkProperties refuses a new value that the metastore's database could not hold.
func checkProperties(old, properties map[string]string) error {
	const maxKey, maxValue, maxOwner = 180, 4000, 128
	for key, value := range properties {
		if stored, present := old[key]; present && stored == value {
			continue
		}
		if len(key) > maxKey || len(value) > maxValue || key == ownerProperty && len(value) > maxOwner {
			return fault.BadRequest.New("Property %.200q is too long: a Hive Metastore holds keys of %d bytes, values of %d and owners of %d",
				key, maxKey, maxValue, maxOwner)
		}
	}
	if _, err := hms.PrincipalTypeFromString(cmp.Or(properties[ownerTypeProperty], "USER")); err != nil {
		return fault.BadRequest.New("%s must be USER, ROLE or GROUP", ownerTypeProperty)
	}
	return nil
}

// EditNamespace takes turns with the other edits of every broker, because an alter replaces the whole database and
// has no condition. The lock is on a name of its own, so it holds up no commit.
func (d *driver) EditNamespace(ctx context.Context, namespace model.Namespace, edit func(map[string]string)) error {
	if !isDatabase(namespace) {
		return model.MissingNamespace(namespace)
	}
	select {
	case d.namespaceEditTurn <- struct{}{}:
		defer func() { <-d.namespaceEditTurn }()
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
	if !d.catalog.Connection.LockFree {
		held, err := d.acquireLock(ctx, model.Ident{Namespace: namespace, Name: "(properties)"})
		if err != nil {
			return err
		}
		defer held.release()
	}
	current, err := d.database(ctx, namespace)
	if err != nil {
		return err
	}
	old, wanted := propertiesOf(current.Database), propertiesOf(current.Database)
	edit(wanted)
	wanted[locationProperty] = cmp.Or(wanted[locationProperty], hivetable.DatabaseLocation(d.catalog, namespace))
	if err := checkProperties(old, wanted); err != nil || maps.Equal(old, wanted) {
		return err
	}
	return d.storeProperties(context.WithoutCancel(ctx), current, wanted)
}

// storeProperties reads the database back after each alter. Hive 2 silently keeps the location and the description, and
// every version keeps a description that is emptied; a parameter then overrides it.
func (d *driver) storeProperties(ctx context.Context, current database, wanted map[string]string) (err error) {
	old, comment := propertiesOf(current.Database), wanted[commentProperty]
	if wanted[locationProperty] != old[locationProperty] || comment != old[commentProperty] {
		current, err = d.alterDatabase(ctx, current, func(db *hms.Database) { db.LocationUri, db.Description = wanted[locationProperty], comment })
		if err != nil {
			return err
		}
		if wanted[locationProperty] != old[locationProperty] && current.LocationUri == old[locationProperty] {
			return fault.BadRequest.New("This Hive Metastore cannot change the location of %s; that needs Hive 3 or later", current.Name)
		}
	}
	stored, err := d.alterDatabase(ctx, current, func(db *hms.Database) {
		setProperties(db, wanted)
		if db.Description = current.Description; db.Description != comment {
			db.Parameters[commentProperty] = comment
		}
	})
	if err != nil {
		return err
	}
	return checkStored(old, wanted, propertiesOf(stored.Database))
}

// checkStored is needed because a metastore answers an alter that its database has refused as if it had succeeded.
func checkStored(old, wanted, stored map[string]string) error {
	for _, properties := range []map[string]string{old, wanted} {
		for key := range properties {
			if wanted[key] != old[key] && stored[key] == old[key] && !strings.HasPrefix(key, ownerProperty) {
				return fault.StateUnknown.New("The Hive Metastore did not store the change to property %.200q; its own log has the cause", key)
			}
		}
	}
	return nil
}

// alterDatabase stores what edit makes of a copy of current, and reads the result.
func (d *driver) alterDatabase(ctx context.Context, current database, edit func(*hms.Database)) (database, error) {
	const databaseArgument = 2
	edited := hms.NewDatabase()
	stub, err := patchingStub(d.invoke, databaseArgument, current.sent, edited)
	if err == nil {
		edit(edited)
		err = stub.AlterDatabase(ctx, d.qualified(current.Name), edited)
	}
	if is[*hms.NoSuchObjectException](err) {
		return current, model.MissingNamespace(model.Namespace{current.Name})
	}
	if err != nil {
		return current, mutationError(err)
	}
	if current, err = d.database(ctx, model.Namespace{current.Name}); err != nil {
		return current, fault.StateUnknown.Wrap(errors.New(err.Error()), "Could not read the namespace back from the Hive Metastore")
	}
	return current, nil
}
