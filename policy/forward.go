package policy

import (
	"slices"

	"icebroker/internal/model"
)

// Forwarding is what an operation does with the old name of a table that has been moved to another catalog.
type Forwarding int

const (
	// Stays is for an operation on the name itself, or on what is bound to it.
	Stays Forwarding = iota
	// Follows reaches the table at its new name.
	Follows
	// Clashes finds the name taken.
	Clashes
	// Revives is Clashes, but leaves in place a forward whose table has been dropped.
	Revives
	// Renames gives the forward another name, and leaves the table where it is.
	Renames
	// Refused needs the new name.
	Refused
)

var forwarding = map[Forwarding][]*Operation{
	Follows: {
		TableExists, LoadTable, UpdateTable, CommitTransaction, DropTable, PurgeTable, LoadCredentials, SignRequest, ReportScanMetrics,
		ReportCommitMetrics, PlanScan, FetchPlan, FetchScanTasks, CancelPlan, DescribeFiles, ViewExists, LoadView, ReplaceView, DropView,
	},
	Clashes: {CreateTable, RegisterTable, RenameTableInto, CreateView, RegisterView, RenameViewInto},
	Revives: {UndropTable, UndropView, UndoConversion},
	Renames: {RenameTable, RenameView},
	Refused: {OverwriteTable, UnregisterTable, ConvertTable, PlanConversion},
}

// forwardingOf goes by an operation's name, because each commit has an operation of its own.
var forwardingOf = func() map[string]Forwarding {
	byName := map[string]Forwarding{}
	for how, listed := range forwarding {
		for _, op := range listed {
			byName[op.Name] = how
		}
	}
	return byName
}()

// OnForward says what the operation does with a forward.
func (o *Operation) OnForward() Forwarding { return forwardingOf[o.Name] }

// alias has the decisions about a moved table made for its old name.
type alias struct{ old, present model.Securable }

// Through returns the caller as it comes through a forward: on the new name it has just the rights that it has on the old.
func (c *Caller) Through(old, present model.Securable) *Caller {
	through := *c
	through.alias = &alias{old, present}
	return &through
}

// judgedAs returns the name whose grants count for an object.
func (c *Caller) judgedAs(on model.Securable) model.Securable {
	if a := c.alias; a != nil && on.Name == a.present.Name && on.Catalog == a.present.Catalog && slices.Equal(on.Namespace, a.present.Namespace) {
		on.Catalog, on.Namespace, on.Name = a.old.Catalog, a.old.Namespace, a.old.Name
	}
	return on
}
