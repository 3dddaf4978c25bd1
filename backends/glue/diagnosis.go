package glue

import (
	"cmp"
	"context"
	"fmt"

	"icebroker/backends"
	"icebroker/internal/fault"
)

var _ backends.Diagnoser = (*driver)(nil)

// ExplainEmpty always has a doubt, because every region and account has a catalog, and Lake Formation hides without an error.
func (d *driver) ExplainEmpty(context.Context) (*backends.Doubt, error) {
	connection := d.catalog.Connection
	return &backends.Doubt{
		Detail: fmt.Sprintf("Glue shows no table in the region %s of %s", connection.Auth.SigningRegion, cmp.Or(connection.RemoteCatalog, "the identity's own account")),
		Fix:    "If it should, correct the region or the account, or grant the identity DESCRIBE on the tables in Lake Formation.",
	}, nil
}

func (*driver) TryChanges(context.Context) error {
	return fault.Unsupported.New("Glue cannot try a change without making it")
}
