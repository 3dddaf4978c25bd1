package policy

import (
	"context"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// verdict is what a caller may do about one operation on one object.
type verdict struct {
	// enters says that the caller may know of the catalog, and sees that they may know of the operation's anchor.
	enters, sees, allowed bool
	reads, writes         bool
	// missing is empty if it is OPA that refuses.
	missing privileges
}

// Authorize returns a permit for an operation, or the error to answer with: 403 for a caller with no grant in the
// catalog, the 404 of a missing object for what they may not see, and 403 for what they may see but not do.
// The object of a create, or of a rename's destination, is the one that would then exist.
func (c *Caller) Authorize(ctx context.Context, op *Operation, on model.Securable) (Permit, error) {
	catalog := c.state.directory.Catalogs[on.Catalog]
	v, err := c.decide(ctx, op, on, catalog)
	if err != nil {
		return Permit{}, err
	}
	if !v.permits(op) {
		return Permit{}, c.refusal(op, on, v)
	}
	return Permit{
		realm: c.state.realm, principal: c.name, catalog: catalog, on: on,
		reads: v.reads, writes: v.writes, browsesOnly: !v.allowed,
	}, nil
}

// Allows reports whether the caller may do an operation in full. The error is a failure to decide.
func (c *Caller) Allows(ctx context.Context, op *Operation, on model.Securable) (bool, error) {
	v, err := c.decide(ctx, op, on, c.state.directory.Catalogs[on.Catalog])
	return v.enters && v.allowed, err
}

func (v verdict) permits(op *Operation) bool {
	return v.enters && (v.allowed || v.sees && op.rule == inPart)
}

func (c *Caller) decide(ctx context.Context, op *Operation, on model.Securable, catalog *model.Catalog) (verdict, error) {
	if catalog == nil && op.rule != onRealm {
		return verdict{}, nil
	}
	if c.system {
		return verdict{enters: true, sees: true, allowed: true, reads: true, writes: true}, nil
	}
	v := c.byGrants(op, on)
	if opa := c.opaFor(op); opa != nil {
		return c.withOPA(ctx, opa, op, on, v)
	}
	return v, nil
}

func (c *Caller) byGrants(op *Operation, on model.Securable) verdict {
	if op.rule == onRealm {
		missing := op.needs.without(c.service)
		return verdict{enters: true, sees: true, allowed: missing.empty(), missing: missing}
	}
	anchor := op.anchor(on)
	s := c.standing(anchor)
	v := verdict{enters: s.inCatalog, sees: s.sees(anchor.Kind)}
	if op == GetConfig && !v.enters && c.servesUsersOf(on.Catalog) {
		v.enters, v.sees = true, true
	}
	usable := s.held
	if op.rule == onCatalog {
		usable = s.catalogWide
	}
	if op.rule == administering && !c.service.empty() {
		usable, v.enters, v.sees = usable.with(c.service), true, true
	}
	v.missing = op.needs.without(usable)
	v.allowed = v.sees && v.missing.empty()
	if on.Kind == model.KindTable {
		v.reads, v.writes = s.held.hasAll(ReadData.needs), s.held.hasAll(WriteData.needs)
	}
	return v
}

func (c *Caller) refusal(op *Operation, on model.Securable, v verdict) error {
	anchor := op.anchor(on)
	switch {
	case !v.enters && !c.service.empty() && c.state.directory.Catalogs[on.Catalog] == nil:
		return fault.NoSuchCatalog.New("Catalog does not exist: %s", on.Catalog)
	case !v.enters:
		return fault.Forbidden.New("Principal %s has no access to a catalog named %s", c.name, on.Catalog)
	case !v.sees && anchor.Kind != model.KindCatalog:
		return model.Missing(anchor.Kind, anchor.Ident())
	}
	what, why := op.Name, "the policy agent refused"
	if op.rule != onRealm {
		what += " on " + string(on.Kind) + " " + on.String()
	}
	if !v.missing.empty() {
		why = "it lacks " + strings.Join(v.missing.names(), " and ")
		if op.rule == onCatalog {
			why += " on the whole catalog"
		}
	}
	return fault.Forbidden.New("Principal %s may not %s: %s", c.name, what, why)
}
