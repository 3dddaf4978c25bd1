package admin

import (
	"slices"
	"strings"

	"icebroker/broker/history"
	"icebroker/internal/model"
	"icebroker/policy"
)

// usage gathers which grants and tables the entries of the history have used. It must get the newest entry first.
type usage struct {
	caller     *policy.Caller
	operations map[string]*policy.Operation
	grants     map[model.Grant]bool
	// read has the tables by their present paths, and readUUIDs by their UUIDs.
	read, readUUIDs map[string]bool
	// renamed gives the present name of what had a path at the time of the entry in hand.
	renamed map[string]model.Securable
	// arrived gives, by UUID, the present name of a table that was created, as by an undrop, after the entry in hand.
	arrived map[string]model.Securable
	judged  map[use]bool
}

type use struct {
	roles, path string
	op          *policy.Operation
}

func newUsage(caller *policy.Caller) *usage {
	u := &usage{
		caller: caller, operations: map[string]*policy.Operation{}, grants: map[model.Grant]bool{},
		read: map[string]bool{}, readUUIDs: map[string]bool{}, renamed: map[string]model.Securable{}, judged: map[use]bool{},
		arrived: map[string]model.Securable{},
	}
	for _, op := range policy.Operations() {
		u.operations[op.Name] = op
	}
	return u
}

func (u *usage) add(e *history.Entry) {
	op := u.operations[e.Operation]
	if op == nil || e.Outcome == history.Denied {
		return
	}
	for _, subject := range e.Subjects {
		if subject.To != nil {
			present := u.presentName(*subject.To)
			delete(u.renamed, history.PathOf(*subject.To).Key())
			u.renamed[history.PathOf(subject.Securable).Key()] = present
		}
		present := u.presentName(subject.Securable)
		if later, found := u.arrived[subject.UUID]; found {
			present = later
		} else if subject.Effect == history.Created && subject.UUID != "" {
			u.arrived[subject.UUID] = present
		}
		// A grant on the table has followed it, and one on its namespace has stayed.
		for _, on := range []model.Securable{subject.Securable, present} {
			u.judge(e.Roles, op, on)
			if e.Credential != nil && e.Credential.Write {
				u.judge(e.Roles, policy.WriteData, on)
			}
		}
		if e.Outcome == history.Allowed && (op == policy.LoadTable || slices.Contains(op.Needs(), "TABLE_READ_DATA")) {
			u.read[history.PathOf(present).Key()] = true
			if subject.UUID != "" {
				u.readUUIDs[subject.UUID] = true
			}
		}
	}
}

func (u *usage) presentName(on model.Securable) model.Securable {
	if present, found := u.renamed[history.PathOf(on).Key()]; found {
		return present
	}
	return on
}

func (u *usage) judge(roles []string, op *policy.Operation, on model.Securable) {
	key := use{strings.Join(roles, "\x00"), string(on.Kind) + history.PathOf(on).Key(), op}
	if u.judged[key] {
		return
	}
	u.judged[key] = true
	for _, grant := range u.caller.GrantsBehind(roles, op, on) {
		u.grants[grant] = true
	}
}
