package console

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"icebroker/broker/admin/reconcile"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// questions are the operations that the Access tab of each kind of object can explain.
var questions = map[model.Kind][]*policy.Operation{
	model.KindCatalog:   {policy.GetConfig, policy.GetCatalog, policy.ListGrants, policy.ConfigureCatalog},
	model.KindNamespace: {policy.ListTables, policy.LoadNamespace, policy.UpdateNamespace, policy.DropNamespace},
	model.KindTable:     {policy.ReadData, policy.WriteData, policy.LoadTable, policy.UpdateTable, policy.DropTable},
	model.KindView:      {policy.LoadView, policy.ReplaceView, policy.DropView},
	model.KindPolicy:    {policy.LoadPolicy, policy.UpdatePolicy, policy.AttachPolicy, policy.DropPolicy},
}

// usualPrivileges come first among those that can be granted.
var usualPrivileges = []model.Privilege{"TABLE_READ_DATA", "TABLE_WRITE_DATA", "CATALOG_MANAGE_CONTENT", "VIEW_READ_PROPERTIES", "POLICY_READ"}

func showAccess(p *page, named model.Securable) error {
	reach, err := p.admin().Reach(p.ctx, securable(named))
	if err != nil {
		return err
	}
	on := reach.Object
	p.Data["Who"], p.Data["Holders"], p.Data["Mounts"] = reach, paged(p, reach.Holders.Holders), mountReaches(p, on)
	p.Data["Unheld"], p.Data["Beneath"] = p.chainList(reach.Unheld), p.chainList(reach.Beneath)
	// A grant may name what does not exist, and must then still be found and revoked.
	if kind, err := find(p, named); fault.IsAbsent(err) {
		p.status, p.Tabs, p.Data["Absent"] = http.StatusNotFound, nil, true
		return nil
	} else if err == nil && kind != named.Kind && p.r.Method == http.MethodGet {
		named.Kind = kind
		p.next = objectLink(named, "tab", "access")
	} else if err != nil && !fault.IsRefusal(err) {
		p.Data["Unverified"] = true
	}
	addGrantForm(p, on)
	if !p.May("EXPLAIN_ACCESS", on.Catalog) {
		return nil
	}
	p.Data["Questions"] = questions[on.Kind]
	if op := policy.OperationNamed(p.Value("operation")); slices.Contains(questions[on.Kind], op) {
		if p.Data["Explanation"], err = p.admin().Explain(p.ctx, strings.TrimSpace(p.Value("principal")), op, on); err != nil {
			p.refuse("principal", err)
		}
	}
	return nil
}

func addGrantForm(p *page, on model.Securable) {
	if !p.session.May(p.ctx, policy.GrantOn[on.Kind], on) {
		return
	}
	var offered []model.Privilege
	for _, privilege := range slices.Concat(usualPrivileges, slices.Sorted(slices.Values(model.Grantable(on.Kind)))) {
		useless := reconcile.CheckGrantOnMounts(p.session.Caller().Directory(), model.NewGrant("", privilege, on)) != nil
		if privilege.GrantableOn(on.Kind) && !useless && !slices.Contains(offered, privilege) {
			offered = append(offered, privilege)
		}
	}
	p.Data["Privileges"], p.Data["Roles"] = offered, roleNames(p)
	if p.May("LIST_CATALOG_ROLES", on.Catalog) {
		roles := names(p.admin().ListCatalogRoles(p.ctx, on.Catalog))
		p.Data["CatalogRoles"] = slices.DeleteFunc(roles, func(role string) bool { return role == model.CatalogAdminRole })
	}
}

// mountReach is who reads through one mount. Known is false if the caller may not review the mount's target.
type mountReach struct {
	Name    string
	Link    model.Securable
	Known   bool
	Holders []string
	// Beneath counts the grants on parts of the target.
	Beneath int
}

func mountReaches(p *page, on model.Securable) (all []mountReach) {
	directory := p.session.Caller().Directory()
	for _, name := range slices.Sorted(maps.Keys(directory.Catalogs[on.Catalog].Mounts)) {
		mount := mountReach{Name: name, Link: p.resolve(model.NamespaceNamed(on.Catalog, model.Namespace{name}))}
		if p.mayOn(policy.ExplainAccess, mount.Link) {
			if reach, err := p.admin().Reach(p.ctx, mount.Link); err == nil {
				mount.Known, mount.Beneath = true, len(reach.Beneath)
				for _, holder := range reach.Holders.Holders {
					mount.Holders = append(mount.Holders, holder.Principal+holder.Group)
				}
			}
		}
		all = append(all, mount)
	}
	return all
}

// chainView is a chain with the links and the button that the caller can use.
type chainView struct {
	policy.Chain
	Team, Role anchor
	Removal    removal
}

// Chain prepares a chain for its template.
func (p *page) Chain(chain policy.Chain) chainView {
	view := chainView{Chain: chain, Team: p.Entity("role", chain.PrincipalRole), Role: anchor{Label: chain.CatalogRole}}
	if chain.On == nil {
		return view
	}
	if p.May("GET_CATALOG_ROLE", chain.On.Catalog) {
		view.Role.URL = link("catalog-role", "catalog", chain.On.Catalog, "catalog-role", chain.CatalogRole)
	}
	// A grant from above is revoked there, where all that it reaches is in view.
	if here := p.Data["On"].(model.Securable); policy.Covers(p.resolve(here), *chain.On) {
		view.Removal = p.GrantRemoval(chain.CatalogRole, chain.Privilege, *chain.On, chain.Owner)
	}
	view.Removal.Owner = chain.Owner
	return view
}

// chainList is the start of a list of chains, and the number of those that are left out.
type chainList struct {
	Shown []chainView
	More  int
}

func (p *page) chainList(chains []policy.Chain) *chainList {
	if len(chains) == 0 {
		return nil
	}
	shown := &chainList{More: max(0, len(chains)-pageSize)}
	for _, chain := range chains[:min(len(chains), pageSize)] {
		shown.Shown = append(shown.Shown, p.Chain(chain))
	}
	return shown
}

// Entity names a principal or a role, with a link for those who may open its page.
func (p *page) Entity(kind, name string) anchor {
	if name == "" || !p.May("GET_PRINCIPAL_ROLE") {
		return anchor{Label: name}
	}
	return anchor{Label: name, URL: link(kind, kind, name)}
}
