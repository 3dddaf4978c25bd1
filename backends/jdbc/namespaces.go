package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/polling"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	locationProperty = "location"
	// existsProperty is the row that keeps a namespace with nothing else in being. It is never shown.
	existsProperty = "exists"
	// namespaceAttempts bounds the retries of a change that meets another writer's rows.
	namespaceAttempts = 15
)

// A namespace has no row of its own. It exists while one of these columns names it, or a namespace beneath it.
var (
	inProperties = namespaceColumn{"iceberg_namespace_properties", "namespace"}
	inTables     = namespaceColumn{"iceberg_tables", "table_namespace"}
)

type namespaceColumn struct{ table, name string }

// The conditions on such a column: it names the namespace $2, or one that matches the pattern $2 from beneath.
const (
	isNamed = "= $2"
	isLike  = "LIKE $2 ESCAPE '!'"
)

var likeEscaper = strings.NewReplacer("!", "!!", "_", "!_", "%", "!%")

// prefixOf is how the stored names of the namespaces beneath one begin.
func prefixOf(namespace model.Namespace) string {
	if len(namespace) == 0 {
		return ""
	}
	return namespace.String() + "."
}

func beneath(namespace model.Namespace) string { return likeEscaper.Replace(prefixOf(namespace)) + "%" }

// mentions reports whether any row of the columns meets a condition.
func (d *driver) mentions(ctx context.Context, s session, condition, argument string, columns ...namespaceColumn) (bool, error) {
	for _, column := range columns {
		statement := fmt.Sprintf("SELECT 1 FROM %s WHERE catalog_name = $1 AND %s LIMIT 1", column.table, s.matches(column.name, condition))
		if found, err := s.query(ctx, statement, d.name, argument); err != nil || len(found.rows) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

func (d *driver) requireNamespace(ctx context.Context, s session, namespace model.Namespace) error {
	if !isStorable(namespace) {
		return model.MissingNamespace(namespace)
	}
	exists, err := d.mentions(ctx, s, isNamed, namespace.String(), inProperties, inTables)
	if err == nil && !exists {
		exists, err = d.mentions(ctx, s, isLike, beneath(namespace), inProperties, inTables)
	}
	if err == nil && !exists {
		return model.MissingNamespace(namespace)
	}
	return err
}

func (d *driver) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	if len(parent) > 0 {
		if err := d.requireNamespace(ctx, d.db.session, parent); err != nil {
			return backends.Listing{}, err
		}
	}
	return backends.WholeListing{Owner: d, Subject: parent.Key(), Fetch: func() ([]backends.Candidate, error) {
		var selects []string
		for _, column := range []namespaceColumn{inProperties, inTables} {
			selects = append(selects, fmt.Sprintf("SELECT %s FROM %s WHERE catalog_name = $1 AND %s",
				d.db.exact(column.name), column.table, d.db.matches(column.name, isLike)))
		}
		found, err := d.db.query(ctx, strings.Join(selects, " UNION "), d.name, beneath(parent))
		var children []string
		for _, row := range found.rows {
			if child, _, _ := strings.Cut(strings.TrimPrefix(row[0], prefixOf(parent)), "."); model.CheckName(child) == nil {
				children = append(children, child)
			}
		}
		return backends.Candidates(model.SortedSet(children), false), err
	}}.Page(page)
}

// storedProperties reads the rows of a namespace that must exist. In a transaction, lock may be " FOR UPDATE".
func (d *driver) storedProperties(ctx context.Context, s session, namespace model.Namespace, lock string) (map[string]string, error) {
	if !isStorable(namespace) {
		return nil, model.MissingNamespace(namespace)
	}
	found, err := s.query(ctx, "SELECT property_key, property_value FROM iceberg_namespace_properties WHERE catalog_name = $1 AND "+
		s.matches("namespace", isNamed)+lock, d.name, namespace.String())
	if err == nil && len(found.rows) == 0 {
		err = d.requireNamespace(ctx, s, namespace)
	}
	properties := map[string]string{}
	for _, row := range found.rows {
		properties[row[0]] = row[1]
	}
	return properties, err
}

func (d *driver) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	properties, err := d.storedProperties(ctx, d.db.session, namespace, "")
	if err != nil {
		return nil, err
	}
	delete(properties, existsProperty)
	properties[locationProperty] = cmp.Or(properties[locationProperty], d.catalog.DefaultLocation(namespace))
	return properties, nil
}

func (d *driver) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error {
	if !isStorable(namespace) {
		return fault.BadRequest.New("Cannot create namespace %s: in a JDBC catalog, a level cannot hold a dot", namespace)
	}
	return d.changeNamespace(ctx, namespace, func(tx session) error {
		if err := d.requireNamespace(ctx, tx, namespace); err == nil {
			return fault.AlreadyExists.New("Namespace already exists: %s", namespace)
		} else if !fault.IsAbsent(err) {
			return err
		}
		if len(namespace) > 1 {
			if err := d.requireNamespace(ctx, tx, namespace.Parent()); err != nil {
				return err
			}
		}
		return d.storeProperties(ctx, tx, namespace, nil, properties)
	})
}

func (d *driver) EditNamespace(ctx context.Context, namespace model.Namespace, edit func(map[string]string)) error {
	return d.changeNamespace(ctx, namespace, func(tx session) error {
		stored, err := d.storedProperties(ctx, tx, namespace, " FOR UPDATE")
		if err != nil {
			return err
		}
		wanted := maps.Clone(stored)
		delete(wanted, existsProperty)
		edit(wanted)
		return d.storeProperties(ctx, tx, namespace, stored, wanted)
	})
}

// storeProperties writes only the rows that differ, so that an engine's change to another property is kept.
func (d *driver) storeProperties(ctx context.Context, tx session, namespace model.Namespace, stored, properties map[string]string) error {
	if _, set := properties[existsProperty]; set {
		return fault.BadRequest.New("A JDBC catalog reserves the namespace property %q", existsProperty)
	}
	wanted := map[string]string{existsProperty: "true"}
	maps.Copy(wanted, properties)
	run := func(statement string, args ...any) error {
		_, err := tx.exec(ctx, statement, append([]any{d.name, namespace.String()}, args...)...)
		return err
	}
	const ofKey = " WHERE catalog_name = $1 AND namespace = $2 AND property_key = $3"
	for key := range stored {
		if _, kept := wanted[key]; !kept {
			if err := run("DELETE FROM iceberg_namespace_properties"+ofKey, key); err != nil {
				return err
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		statement := "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES ($1, $2, $3, $4)"
		if old, present := stored[key]; present && old == wanted[key] {
			continue
		} else if present {
			statement = "UPDATE iceberg_namespace_properties SET property_value = $4" + ofKey
		}
		if err := run(statement, key, wanted[key]); err != nil {
			return err
		}
	}
	return nil
}

// DropNamespace cannot strand a table that is created meanwhile, because that table's row keeps the namespace in being.
func (d *driver) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return d.changeNamespace(ctx, namespace, func(tx session) error {
		if _, err := d.storedProperties(ctx, tx, namespace, " FOR UPDATE"); err != nil {
			return err
		}
		occupied, err := d.mentions(ctx, tx, isNamed, namespace.String(), inTables)
		if err == nil && !occupied {
			occupied, err = d.mentions(ctx, tx, isLike, beneath(namespace), inProperties, inTables)
		}
		if occupied {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty", namespace)
		}
		if err == nil {
			_, err = tx.exec(ctx, "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND "+tx.matches("namespace", isNamed), d.name, namespace.String())
		}
		return err
	})
}

func (d *driver) changeNamespace(ctx context.Context, namespace model.Namespace, change func(session) error) error {
	for attempt := range time.Duration(namespaceAttempts) {
		if err := d.db.transact(ctx, change); !errors.Is(err, bridge.ErrLostRace) {
			return err
		}
		polling.Sleep(ctx, rand.N((attempt+1)*10*time.Millisecond)) // writers who lock the same gap in MySQL deadlock
	}
	return fault.CommitFailed.New(
		"Cannot change namespace %s: others keep changing it, or the database takes its name or a key for another, such as one in another case", namespace)
}
