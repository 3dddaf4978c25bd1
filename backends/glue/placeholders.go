package glue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"icebroker/backends/bridge"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// A placeholder is a copy of a table whose pointer is moved to other parameters, so that no engine can load it, commit
// to it, or create a table over it. It has one of two roles.
const (
	// A reservation holds the new name of a rename. It is the table once the old name holds the same change's tombstone.
	reservation = "reservation"
	// A tombstone holds the name of a table that is renamed or dropped.
	tombstone = "tombstone"
)

// placeholderLease outlasts any request of a placeholder's maker. Glue's delete has no condition, so if two brokers
// could send one, the later might hit a new table of that name.
const placeholderLease = 5 * time.Minute

// The parameters of a placeholder. Its peer is the other name of a rename.
const (
	ownPrefix       = "icebroker."
	roleKey         = ownPrefix + "placeholder"
	changeKey       = ownPrefix + "change"
	peerDatabaseKey = ownPrefix + "peer-database"
	peerNameKey     = ownPrefix + "peer-name"
	// baseVersionKey is the VersionId of the table that was copied.
	baseVersionKey = ownPrefix + "base-version"
	// touchKey has a new value in an update whose only purpose is a new version.
	touchKey = ownPrefix + "touched"
)

var hiddenKeys = []string{hivetable.TypeKey, hivetable.LocationKey}

// settleAttempts bounds the rereading of a name that keeps changing.
const settleAttempts = 5

func (e *entry) asPlaceholder(role, change string, peer model.Ident) *tableInput {
	input := e.input()
	for _, key := range hiddenKeys {
		input.Parameters[ownPrefix+key] = input.Parameters[key]
		delete(input.Parameters, key)
	}
	input.Parameters[roleKey], input.Parameters[changeKey], input.Parameters[baseVersionKey] = role, change, aws.ToString(e.VersionId)
	if peer.Name != "" {
		input.Parameters[peerDatabaseKey], input.Parameters[peerNameKey] = peer.Namespace[0], peer.Name
	}
	return input
}

// asTable undoes asPlaceholder.
func (e *entry) asTable() *entry {
	table := *e
	table.Parameters = maps.Clone(e.Parameters)
	for _, key := range hiddenKeys {
		table.Parameters[key] = e.Parameters[ownPrefix+key]
	}
	maps.DeleteFunc(table.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
	return &table
}

// role is empty for anything but a placeholder. One that has been given a pointer again, by hand, is a table.
func (e *entry) role() string {
	if e == nil || e.isLink() || e.Parameters[hivetable.LocationKey] != "" {
		return ""
	}
	return e.Parameters[roleKey]
}

func (e *entry) is(role, change string) bool {
	return e.role() == role && e.Parameters[changeKey] == change
}

func (e *entry) peer() model.Ident {
	return model.Ident{Namespace: model.Namespace{e.Parameters[peerDatabaseKey]}, Name: e.Parameters[peerNameKey]}
}

func (e *entry) hasVersion(version string) bool {
	return e != nil && aws.ToString(e.VersionId) == version
}

// retire replaces a table with a tombstone. From then on, a writer that has read the table fails on its version.
func (d *driver) retire(ctx context.Context, table *entry, change string, to model.Ident) error {
	err := d.update(ctx, table, table.asPlaceholder(tombstone, change, to))
	if fault.OutcomeOf(err) != fault.Unknown && !errors.Is(err, bridge.ErrLostRace) {
		return err
	}
	ctx, cancel := forCleanUp(ctx)
	defer cancel()
	switch retired, cause := d.decide(ctx, change, table.id, aws.ToString(table.VersionId)); {
	case retired:
		return nil
	case cause != nil:
		return fault.StateUnknown.Wrap(errors.New(cause.Error()), "Glue did not confirm the change; the server's log has the cause")
	}
	return bridge.ErrLostRace
}

// decide reports whether a change has retired a table. If not, it makes sure that the change's update, which may still
// be on its way, will find another version than the one it names.
func (d *driver) decide(ctx context.Context, change string, id model.Ident, baseVersion string) (retired bool, err error) {
	for range settleAttempts {
		found, err := d.get(ctx, id)
		if err != nil || found.is(tombstone, change) || !found.hasVersion(baseVersion) || found.pointer().Kind == bridge.KindForeign && found.role() == "" {
			return found.is(tombstone, change), err
		}
		if err := d.touch(ctx, found); !errors.Is(err, bridge.ErrLostRace) {
			return false, err
		}
	}
	return false, errKeepsChanging(id)
}

func (d *driver) touch(ctx context.Context, e *entry) error {
	input := e.input()
	input.Parameters[touchKey] = rand.Text()
	return d.update(ctx, e, input)
}

// activate turns the reservation of a rename that has taken effect into the table, unless another broker has done so.
func (d *driver) activate(ctx context.Context, change string, id model.Ident) error {
	for range settleAttempts {
		found, err := d.get(ctx, id)
		if err != nil || !found.is(reservation, change) {
			return err
		}
		if err := d.update(ctx, found, found.asTable().input()); !errors.Is(err, bridge.ErrLostRace) && !fault.Is(err, fault.StateUnknown) {
			return err
		}
	}
	return errKeepsChanging(id)
}

func errKeepsChanging(id model.Ident) error {
	return fault.Unavailable.New("Other writers keep changing %s in Glue; try again", id)
}

// lookUp is get for a caller that wants the table, wherever a rename stands.
func (d *driver) lookUp(ctx context.Context, id model.Ident) (*entry, error) {
	found, err := d.get(ctx, id)
	if err != nil {
		return nil, err
	}
	return d.settle(ctx, found)
}

// settle returns the table that a placeholder stands for, or else the placeholder, or nil if the name has become free.
// It also tidies up after a broker that stopped halfway, but its answer does not depend on being allowed to.
func (d *driver) settle(ctx context.Context, found *entry) (*entry, error) {
	for range settleAttempts {
		if found.role() == "" {
			return found, nil
		}
		isTable := false
		if found.role() == reservation {
			source, err := d.get(ctx, found.peer())
			if err != nil {
				return nil, err
			}
			isTable = source.is(tombstone, found.Parameters[changeKey])
		}
		if !d.catalog.Connection.ReadOnly {
			warnOfPlaceholder(ctx, found.id, d.tidy(ctx, found, isTable))
		}
		// The rename may have been finished, and its tombstone deleted, between the two reads.
		again, err := d.get(ctx, found.id)
		switch {
		case err != nil:
			return nil, err
		case !again.is(found.role(), found.Parameters[changeKey]):
			found = again
		case isTable:
			return again.asTable(), nil
		default:
			return again, nil
		}
	}
	return nil, errKeepsChanging(found.id)
}

// tidy finishes a rename that has taken effect, and deletes a placeholder whose lease has lapsed.
func (d *driver) tidy(ctx context.Context, placeholder *entry, isTable bool) error {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	change, peer := placeholder.Parameters[changeKey], placeholder.peer()
	if isTable {
		return d.activate(ctx, change, placeholder.id)
	}
	if placeholder.role() == tombstone { // it is the only proof that its reservation is the table
		if err := d.activate(ctx, change, peer); err != nil {
			return err
		}
	}
	if time.Since(aws.ToTime(cmp.Or(placeholder.UpdateTime, placeholder.CreateTime))) < d.lease {
		return nil
	}
	if placeholder.role() == reservation {
		if retired, err := d.decide(ctx, change, peer, placeholder.Parameters[baseVersionKey]); err != nil {
			return err
		} else if retired {
			return d.activate(ctx, change, placeholder.id)
		}
	}
	if err := d.touch(ctx, placeholder); err != nil { // which takes over the lease
		return err
	}
	slog.InfoContext(ctx, "Deleting an abandoned placeholder in Glue", "table", placeholder.id.String(),
		"metadata-location", placeholder.Parameters[ownPrefix+hivetable.LocationKey])
	return d.remove(ctx, placeholder.id)
}
