package inspect

import (
	"context"
	"errors"
	"fmt"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// The steps of a check that concern relayed storage access.
const (
	stepRelayToWriter = "relay to a writer"
	stepRelayToReader = "relay to a reader"
)

// checkRelay asks for access to a table as each kind of caller would. Nothing is read or written with it.
func (c *catalogCheck) checkRelay(ctx context.Context, table model.Ident) {
	if relays, _ := broker.Relays(ctx, c.definition, c.Backend); !relays { // the upstream's configuration is loaded by now
		return
	}
	if c.readOnly() {
		c.skip("the connection is read-only", stepRelayToWriter)
	} else {
		c.checkRelayAt(ctx, table, stepRelayToWriter, backends.WriteAccess)
	}
	c.checkRelayAt(ctx, table, stepRelayToReader, backends.ReadAccess)
}

func (c *catalogCheck) checkRelayAt(ctx context.Context, table model.Ident, step string, level backends.Access) {
	key := "auth"
	if level == backends.ReadAccess && c.definition.Connection.ReaderAuth != nil {
		key = "reader-auth"
	}
	fix := "Let the upstream vend credentials to the identity in connection." + key + ", or set storage.vending.provider to none if engines bring their own."
	object, err := c.Backend.Load(ctx, model.KindTable, table, backends.LoadOptions{RefsOnly: true, Relay: level, Mechanism: backends.CredentialsOrSigning})
	switch {
	case errors.Is(err, backends.ErrNoReader):
		// On a read-only connection every caller is a reader.
		c.record(step, failedIf(c.readOnly()), fault.From(err).Message, "Set connection.reader-auth to an identity that may only read at the upstream.")
	case err != nil:
		c.fail(step, err, fix)
	case object.Vended:
		c.pass(step, "the upstream vends a credential for %s to connection.%s; its scope is the upstream's to confine", table, key)
	case object.Sign != nil:
		c.pass(step, "the upstream offers to sign requests for %s to connection.%s", table, key)
	case c.needsNoCredential(object):
		c.skip("the table's storage has no credentials to vend", step)
	default:
		c.record(step, failedIf(c.definition.Storage != nil), fmt.Sprintf("the upstream neither vends a credential nor signs for %s", table), fix)
	}
}

func (c *catalogCheck) needsNoCredential(object *backends.Object) bool {
	summary, err := object.Summary()
	return err == nil && c.Vendor.Provider(summary.Location) == settings.ProviderNone
}

func failedIf(fatal bool) string {
	if fatal {
		return CheckFailed
	}
	return CheckWarning
}
