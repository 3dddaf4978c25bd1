package jdbc

import (
	"context"
	"errors"
	"fmt"

	"icebroker/backends"
	"icebroker/internal/fault"
)

// shownCatalogs bounds the names in a message.
const shownCatalogs = 10

var _ backends.Diagnoser = (*driver)(nil)

func (d *driver) ExplainEmpty(ctx context.Context) (*backends.Doubt, error) {
	if known, err := d.mentions(ctx, d.db.session, isLike, beneath(nil), inProperties, inTables); err != nil || known {
		return nil, err
	}
	found, err := d.db.query(ctx, fmt.Sprint(
		"SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties ORDER BY 1 LIMIT ", shownCatalogs))
	if err != nil {
		return nil, err
	}
	if len(found.rows) == 0 {
		return &backends.Doubt{Detail: "the database holds no catalog yet", Fix: "If it should, correct the database and currentSchema in the URI."}, nil
	}
	var others []string
	for _, row := range found.rows {
		others = append(others, row[0])
	}
	return &backends.Doubt{
		Detail: fmt.Sprintf("the database has no catalog named %q; it has %q", d.name, others),
		Fix:    "Correct remote-catalog, or create a namespace if the catalog is new.", Likely: true,
	}, nil
}

var errRollBack = errors.New("the trial is over")

// TryChanges runs statements that match no row, because a database checks privileges before it looks for rows.
func (d *driver) TryChanges(ctx context.Context) error {
	err := d.db.transact(ctx, func(tx session) error {
		for _, column := range []namespaceColumn{inTables, inProperties} {
			for _, trial := range [][2]string{
				{"INSERT", "INSERT INTO %[1]s SELECT * FROM %[1]s"}, {"UPDATE", "UPDATE %[1]s SET %[2]s = %[2]s"}, {"DELETE", "DELETE FROM %[1]s"},
			} {
				if _, err := tx.exec(ctx, fmt.Sprintf(trial[1], column.table, column.name)+" WHERE 1 = 0"); err != nil {
					return fault.Unavailable.Wrap(err, "%s on %s failed: %s", trial[0], column.table, fault.From(err).Message)
				}
			}
		}
		return errRollBack
	})
	if errors.Is(err, errRollBack) {
		return nil
	}
	return err
}
