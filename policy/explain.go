package policy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Chain leads from a principal role to a grant.
type Chain struct {
	PrincipalRole string `json:"principal-role"`
	// CatalogRole and On are empty for the privileges of service_admin.
	CatalogRole string           `json:"catalog-role,omitempty"`
	Privilege   model.Privilege  `json:"privilege"`
	On          *model.Securable `json:"on,omitempty"`
	// Owner is the file that declares the grant, if one does.
	Owner model.Owner `json:"owner,omitempty"`
}

func (c Chain) String() string {
	if c.On == nil {
		return c.PrincipalRole + " → " + string(c.Privilege)
	}
	return c.PrincipalRole + " → " + c.CatalogRole + " → " + string(c.Privilege) + " on " + string(c.On.Kind) + " " + c.On.String()
}

// Explanation says why a principal may or may not do an operation.
type Explanation struct {
	Principal string          `json:"principal"`
	Roles     []string        `json:"roles"`
	Operation string          `json:"operation"`
	Object    model.Securable `json:"object,omitzero"`
	Allowed   bool            `json:"allowed"`
	// Needs lists the operation's privileges, and Missing those that no grant gives.
	Needs   []string `json:"needs"`
	Missing []string `json:"missing"`
	// Chains lead to the grants that give a needed privilege. If the operation needs none, they lead to the grants that
	// make the object visible.
	Chains []Chain `json:"chains"`
	// OPA is the policy agent's mode, if one had a say.
	OPA string `json:"opa,omitempty"`
	// Status and Refusal are what the principal would be told.
	Status  int    `json:"status,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// Explain decides as for a request by a principal with all its roles. The caller must be authorized for ExplainAccess
// on the catalog, or for ManageService, or be asking about itself.
func (c *Caller) Explain(ctx context.Context, principal string, op *Operation, on model.Securable) (*Explanation, error) {
	subject := c
	if principal != c.name {
		found := c.state.directory.Principals[principal]
		if found == nil {
			return nil, fault.NotFound.New("Principal does not exist: %s", principal)
		}
		subject = c.authority.newCaller(c.state, principal, c.state.rolesOf(found))
		subject.loadActedRoles(found)
	}
	d, err := subject.decide(ctx, op, on, c.state.directory.Catalogs[on.Catalog])
	if err != nil {
		return nil, err
	}
	result := &Explanation{
		Principal: principal, Roles: append([]string{}, subject.roles...), Operation: op.Name, Object: on, Allowed: d.permits(op),
		Needs: op.Needs(), Missing: subject.byGrants(op, on).missing.names(), Chains: subject.chainsFor(op, on, d.allowed),
	}
	if opa := subject.opaFor(op); opa != nil {
		result.OPA = cmp.Or(opa.Mode, model.OPAAdditional)
	}
	if !result.Allowed {
		refusal := fault.From(subject.refusal(op, on, d))
		result.Status, result.Refusal = refusal.Kind.Status, refusal.Message
	}
	return result, nil
}

func (c *Caller) chainsFor(op *Operation, on model.Securable, inFull bool) []Chain {
	anchor := op.anchor(on)
	if op.rule == onCatalog {
		anchor = container(on.Catalog, nil)
	}
	helps := func(grant model.Grant) bool {
		if op.rule == ifVisible || op.rule == onObjectOrBrowse && !inFull {
			return Covers(anchor, grant.On()) || Covers(grant.On(), anchor) && implied[grant.Privilege].hasAny(revealingPrivileges(anchor.Kind))
		}
		return Covers(grant.On(), anchor) && implied[grant.Privilege].hasAny(op.needs)
	}
	chains := []Chain{}
	if op.administers() && c.service.hasAny(op.needs) {
		chains = append(chains, Chain{PrincipalRole: model.ServiceAdminRole, Privilege: "SERVICE_MANAGE_ACCESS"})
	}
	for _, role := range c.roles {
		chains = append(chains, c.state.chains(role, on.Catalog, helps)...)
	}
	return chains
}

// Covers reports whether a grant on one object reaches another.
func Covers(outer, inner model.Securable) bool {
	if outer.Name != "" {
		return outer.Kind == inner.Kind && outer.Ident().Key() == inner.Ident().Key()
	}
	return outer.Namespace.Contains(inner.Namespace)
}

func (s *snapshot) chains(role, catalog string, wanted func(model.Grant) bool) (chains []Chain) {
	for _, catalogRole := range s.index().catalogRoles[role] {
		if catalogRole.Catalog != catalog {
			continue
		}
		for _, grant := range s.index().grants[catalogRole] {
			if wanted(grant) {
				chains = append(chains, Chain{role, grant.Role, grant.Privilege, new(grant.On()), s.directory.Grants[grant]})
			}
		}
	}
	slices.SortFunc(chains, func(a, b Chain) int { return strings.Compare(a.String(), b.String()) })
	return chains
}

// Holder is someone whose grants reach an object.
type Holder struct {
	// Principal is empty for the external identities in Group.
	Principal string `json:"principal,omitempty"`
	// Group is provider:group.
	Group string `json:"group,omitempty"`
	// Privileges lists all that the chains give on the object, implied ones too.
	Privileges []string `json:"privileges"`
	Chains     []Chain  `json:"chains"`
	// Actors lists the principals that may use some of this access by acting for the principal.
	Actors []string `json:"actors,omitempty"`
}

// Holders is everyone with access to an object.
type Holders struct {
	Object  model.Securable `json:"object"`
	Holders []Holder        `json:"holders"`
	// OPA is the policy agent's mode, if there is one. Holders does not reflect its policy.
	OPA string `json:"opa,omitempty"`
}

// Who lists everyone whose grants reach an object. The caller must be authorized for ExplainAccess on it.
func (c *Caller) Who(on model.Securable) *Holders {
	directory := c.state.directory
	result := &Holders{Object: on, Holders: []Holder{}}
	if directory.Settings != nil && directory.Settings.OPA != nil {
		result.OPA = cmp.Or(directory.Settings.OPA.Mode, model.OPAAdditional)
	}
	relevant := privilegesOn(on.Kind)
	byRole := map[string][]Chain{}
	for role := range directory.PrincipalRoles {
		byRole[role] = c.state.chains(role, on.Catalog, func(grant model.Grant) bool {
			return Covers(grant.On(), on) && implied[grant.Privilege].hasAny(relevant)
		})
	}
	proxies := slices.DeleteFunc(slices.Collect(maps.Values(directory.Principals)), func(p *model.Principal) bool { return len(p.ActsFor) == 0 })
	for _, member := range c.state.members() {
		roles := slices.DeleteFunc(member.roles, func(role string) bool { return len(byRole[role]) == 0 })
		var held privileges
		for _, role := range roles {
			for _, chain := range byRole[role] {
				held, member.Chains = held.with(implied[chain.Privilege]), append(member.Chains, chain)
			}
		}
		if member.Privileges = held.without(held.without(relevant)).names(); len(roles) > 0 {
			member.Actors = actorsOf(member.Principal, roles, proxies)
			result.Holders = append(result.Holders, member.Holder)
		}
	}
	return result
}

type roleMember struct {
	Holder
	roles []string
}

// members lists the principals and then the external groups, each with its roles.
func (s *snapshot) members() (all []roleMember) {
	for _, name := range slices.Sorted(maps.Keys(s.directory.Principals)) {
		all = append(all, roleMember{Holder{Principal: name}, slices.Sorted(slices.Values(s.index().roles[name]))})
	}
	for _, provider := range slices.Sorted(maps.Keys(s.providers())) {
		settings := s.providers()[provider]
		groups := slices.AppendSeq(slices.Collect(maps.Keys(settings.Roles)), maps.Keys(s.directory.PrincipalRoles))
		for _, group := range model.SortedSet(groups) {
			all = append(all, roleMember{Holder{Group: provider + ":" + group}, model.SortedSet(groupRoles(s.directory, settings, []string{group}))})
		}
	}
	return all
}

func actorsOf(principal string, roles []string, proxies []*model.Principal) (actors []string) {
	for _, proxy := range proxies {
		if principal != "" && principal != model.RootPrincipal && len(actedRoles(proxy, roles)) > 0 {
			actors = append(actors, proxy.Name)
		}
	}
	return model.SortedSet(actors)
}
