package policy

import (
	"context"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// decision is what a caller may do about one operation on one object.
type decision struct {
	// seesCatalog says that the caller may know that the catalog exists. seesAnchor says the same of the object
	// that Operation.anchor returns.
	seesCatalog, seesAnchor bool
	// allowed says that the caller may do the operation in full.
	allowed bool
	// reads and writes are the caller's access to a table's files.
	reads, writes bool
	// missing holds the needed privileges that the caller lacks. It is empty if OPA is what refuses.
	missing privileges
}

// Authorize returns a permit for an operation, or the error to answer with: 403 for a caller with no grant in the
// catalog, the 404 of a missing object for what they may not see, and 403 for what they may see but not do.
// The object of a create, or of a rename's destination, is the one that would then exist.
func (c *Caller) Authorize(ctx context.Context, op *Operation, on model.Securable) (Permit, error) {
	catalog := c.state.directory.Catalogs[on.Catalog]
	d, err := c.decide(ctx, op, on, catalog)
	if err != nil {
		return Permit{}, err
	}
	if !d.permits(op) {
		return Permit{}, c.refusal(op, on, d)
	}
	return Permit{
		realm: c.state.realm, principal: c.name, catalog: catalog, on: on,
		reads: d.reads, writes: d.writes, browsesOnly: !d.allowed,
	}, nil
}

// Allows reports whether the caller may do an operation in full. The error is a failure to decide.
func (c *Caller) Allows(ctx context.Context, op *Operation, on model.Securable) (bool, error) {
	d, err := c.decide(ctx, op, on, c.state.directory.Catalogs[on.Catalog])
	return d.seesCatalog && d.allowed, err
}

func (d decision) permits(op *Operation) bool {
	return d.seesCatalog && (d.allowed || d.seesAnchor && op.rule == onObjectOrBrowse)
}

func (c *Caller) decide(ctx context.Context, op *Operation, on model.Securable, catalog *model.Catalog) (decision, error) {
	if catalog == nil && op.rule != onRealm {
		return decision{}, nil
	}
	if c.system {
		return decision{seesCatalog: true, seesAnchor: true, allowed: true, reads: true, writes: true}, nil
	}
	on = c.judgedAs(on)
	d := c.byGrants(op, on)
	if opa := c.opaFor(op); opa != nil {
		return c.withOPA(ctx, opa, op, on, d)
	}
	return d, nil
}

func (c *Caller) byGrants(op *Operation, on model.Securable) decision {
	if op.rule == onRealm {
		missing := op.needs.without(c.service)
		if realm := c.state.directory.Settings; op == ReviewService && realm != nil && len(model.Intersect(c.roles, realm.Reviewers)) > 0 {
			missing = privileges{}
		}
		return decision{seesCatalog: true, seesAnchor: true, allowed: missing.empty(), missing: missing}
	}
	anchor := op.anchor(on)
	s := c.accessTo(anchor)
	d := decision{seesCatalog: s.inCatalog, seesAnchor: s.sees(anchor.Kind)}
	if op == GetConfig && !d.seesCatalog && c.servesUsersOf(on.Catalog) {
		d.seesCatalog, d.seesAnchor = true, true
	}
	usable := s.held
	if op.rule == onCatalog {
		usable = s.catalogWide
	}
	if op.rule == administering && !c.service.empty() {
		usable, d.seesCatalog, d.seesAnchor = usable.with(c.service), true, true
	}
	d.missing = op.needs.without(usable)
	d.allowed = d.seesAnchor && d.missing.empty()
	if on.Kind == model.KindTable {
		d.reads, d.writes = s.held.hasAll(ReadData.needs), s.held.hasAll(WriteData.needs)
	}
	return d
}

func (c *Caller) refusal(op *Operation, on model.Securable, d decision) error {
	anchor := op.anchor(on)
	switch {
	case !d.seesCatalog && !c.service.empty() && c.state.directory.Catalogs[on.Catalog] == nil:
		return fault.NoSuchCatalog.New("Catalog does not exist: %s", on.Catalog)
	case !d.seesCatalog:
		return c.forbidden("Principal %s has no access to a catalog named %s", c.name, on.Catalog)
	case !d.seesAnchor && anchor.Kind != model.KindCatalog:
		return model.Missing(anchor.Kind, anchor.Ident())
	}
	what, why := op.Name, "the policy agent refused"
	if op.rule != onRealm {
		what += " on " + string(on.Kind) + " " + on.String()
	}
	if !d.missing.empty() {
		why = "it lacks " + strings.Join(d.missing.names(), " and ")
		if op.rule == onCatalog {
			why += " on the whole catalog"
		}
	}
	return c.forbidden("Principal %s may not %s: %s", c.name, what, why)
}

func (c *Caller) forbidden(format string, args ...any) error {
	if c.whyNoGroups != "" {
		format, args = format+". %s", append(args, c.whyNoGroups)
	}
	return fault.Forbidden.New(format, args...)
}
