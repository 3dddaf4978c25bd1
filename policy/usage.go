package policy

import (
	"strings"

	"icebroker/internal/model"
)

// alsoChecks lists the operations that a request may be authorized for besides the one that it is audited as.
func alsoChecks(op *Operation) []*Operation {
	switch op {
	case CommitTransaction:
		return []*Operation{UpdateTable, CreateTable, ChooseLocation}
	case CreateTable, UpdateTable, CreateView, ReplaceView, CreateNamespace, UpdateNamespace:
		return []*Operation{ChooseLocation}
	case RenameTable:
		return []*Operation{RenameTableInto}
	case RenameView:
		return []*Operation{RenameViewInto}
	case UpdateCatalog:
		return []*Operation{ConfigureCatalog}
	}
	var others []*Operation
	for kind, revoke := range RevokeOn {
		switch {
		case op == revoke:
			others = append(others, RevokeFromRole)
		case op == AttachPolicy && AttachPolicyTo[kind] != nil:
			others = append(others, AttachPolicyTo[kind])
		case op == DetachPolicy && DetachPolicyFrom[kind] != nil:
			others = append(others, DetachPolicyFrom[kind])
		}
	}
	return others
}

// GrantsBehind returns the grants that may have helped a holder of some principal roles to do an operation. It errs
// towards naming a grant, because its callers suggest revoking the others. Merely seeing an object counts only for
// grants that give nothing but listing.
func (c *Caller) GrantsBehind(roles []string, op *Operation, on model.Securable) (grants []model.Grant) {
	needs := op.needs
	for _, other := range alsoChecks(op) {
		needs = needs.with(other.needs)
	}
	if needs.hasAny(UpdateTable.needs) {
		for _, narrower := range updatePrivileges {
			needs = needs.with(narrower)
		}
	}
	for _, role := range roles {
		for _, catalogRole := range c.state.index().catalogRoles[role] {
			if catalogRole.Catalog != on.Catalog {
				continue
			}
			for _, grant := range c.state.index().grants[catalogRole] {
				reaches := Covers(grant.On(), on)
				lists := op.rule == ifVisible && op != GetConfig && strings.HasSuffix(string(grant.Privilege), "_LIST")
				if reaches && implied[grant.Privilege].hasAny(needs) || lists && (reaches || Covers(on, grant.On())) {
					grants = append(grants, grant)
				}
			}
		}
	}
	return grants
}
