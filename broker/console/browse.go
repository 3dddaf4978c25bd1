package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"icebroker/backends"
	"icebroker/broker/inspect"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

const (
	// listChunk is how many names are asked of a backend at once. Grants and filters may leave few of them.
	listChunk   = 500
	listTimeout = time.Minute
	// glanceTimeout bounds a question to an upstream that a page can do without.
	glanceTimeout = 3 * time.Second
)

// tab is one view of an object. Its name is also its template's.
type tab struct {
	name, label string
	// offered reports whether the tab would open.
	offered func(*page, model.Securable) bool
	show    func(*page, model.Securable) error
}

func always(*page, model.Securable) bool { return true }

func may(op *policy.Operation) func(*page, model.Securable) bool {
	return func(p *page, on model.Securable) bool { return p.mayOn(op, on) }
}

// mayInCatalog is may for an operation on the whole catalog that holds the object. A catalog of mounts holds none.
func mayInCatalog(op *policy.Operation) func(*page, model.Securable) bool {
	return func(p *page, on model.Securable) bool {
		holder := p.resolve(on).Catalog
		return !p.session.HasMounts(holder) && p.mayOn(op, model.CatalogNamed(holder))
	}
}

var (
	contentsTab = tab{"contents", "Contents", always, showContents}
	accessTab   = tab{"access", "Access", may(policy.ExplainAccess), showAccess}
	moveTab     = tab{"move", "Move", mayInCatalog(policy.MoveObjects), showMoveForm}
	tabsOf      = map[model.Kind][]tab{
		model.KindCatalog: {
			contentsTab, {"dropped", "Dropped", mayInCatalog(policy.ListDropped), showDropped}, {"survey", "Survey", maySurvey, showSurvey},
			accessTab, {"catalog-roles", "Roles", may(policy.ListCatalogRoles), showCatalogRoles},
			{"settings", "Settings", may(policy.GetCatalog), showSettings}, {"storage", "Storage credentials", may(policy.GetCatalog), showSettings},
			{"yaml", "YAML", may(policy.GetCatalog), showYAML}, moveTab,
		},
		model.KindNamespace: {contentsTab, {"details", "Details", always, showNamespace}, accessTab, moveTab},
		model.KindTable: {
			{"schema", "Schema", may(policy.LoadTable), showSchema}, {"snapshots", "Snapshots", may(policy.LoadTable), showSnapshots},
			{"files", "Files", mayCountFiles, showFiles}, {"details", "Details", may(policy.LoadTable), showDetails},
			accessTab, {"activity", "Activity", mayInCatalog(policy.ReadCatalogHistory), showActivity}, moveTab,
		},
		model.KindView: {
			{"sql", "SQL", may(policy.LoadView), showSQL}, {"details", "Details", may(policy.LoadView), showDetails}, accessTab, moveTab,
		},
		inspect.KindGeneric: {{"details", "Details", may(policy.LoadTable), showGeneric}, accessTab},
		model.KindPolicy:    {{"policy", "Policy", may(policy.LoadPolicy), showPolicy}, accessTab},
	}
)

func showObject(p *page) error {
	on := objectIn(p.r.URL.Query())
	if err := securable(on).CheckShape(); err != nil {
		return err
	}
	trail := crumbs(on)
	p.Area, p.Icon, p.Data["On"] = "catalogs", string(on.Kind), on
	p.Crumbs, p.Title = trail[:len(trail)-1], trail[len(trail)-1].Label
	tabs := tabsOf[on.Kind]
	offered := slices.DeleteFunc(slices.Clone(tabs), func(t tab) bool { return !t.offered(p, on) })
	current := slices.Concat(offered, tabs)[0]
	asked := slices.IndexFunc(tabs, func(t tab) bool { return t.name == p.Value("tab") })
	if asked >= 0 {
		current = tabs[asked]
	}
	for _, t := range offered {
		p.Tabs = append(p.Tabs, anchor{t.label, objectLink(on, "tab", t.name), t.name == current.name})
	}
	p.view = current.name
	err := current.show(p, on)
	if asked < 0 && len(offered) == 0 && errors.Is(err, fault.Forbidden) && p.session.CheckEntry(p.ctx, on.Catalog) == nil {
		p.view, p.Data["Refusal"] = "unreadable", fault.From(err).Message
		return nil
	}
	return err
}

// find returns the kind of an object, or the error for a missing one. It does not wait long for an upstream.
func find(p *page, on model.Securable) (_ model.Kind, err error) {
	patience := listTimeout
	if catalog := p.session.Caller().Directory().Catalogs[p.resolve(on).Catalog]; catalog != nil && catalog.Connection != nil {
		patience = glanceTimeout
	}
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	// One who may not load a policy or a generic table may still see it listed.
	listed := func(kind model.Kind) error {
		listing, err := p.inspect().Browse(ctx, kind, model.NamespaceNamed(on.Catalog, on.Namespace), backends.Page{})
		if err == nil && !slices.Contains(listing.Names, on.Name) {
			return model.Missing(securable(on).Kind, on.Ident())
		}
		return err
	}
	switch on.Kind {
	case model.KindNamespace:
		err = p.session.NamespaceExists(ctx, on.Catalog, on.Namespace)
	case model.KindPolicy:
		err = listed(on.Kind)
	case model.KindView:
		err = p.session.Exists(ctx, on)
	case model.KindTable, inspect.KindGeneric: // their grants are of one kind
		if err = p.session.Exists(ctx, securable(on)); fault.IsAbsent(err) {
			return inspect.KindGeneric, listed(inspect.KindGeneric)
		}
		return model.KindTable, err
	}
	return on.Kind, err
}

// crumbs leads from the overview to an object.
func crumbs(on model.Securable) []anchor {
	trail := []anchor{{Label: "Catalogs", URL: Base}}
	for depth, name := range append([]string{on.Catalog}, on.Namespace...) {
		trail = append(trail, anchor{Label: name, URL: objectLink(model.Securable{Catalog: on.Catalog, Namespace: on.Namespace[:depth]})})
	}
	if on.Name != "" {
		trail = append(trail, anchor{Label: on.Name, URL: objectLink(on)})
	}
	return trail
}

// group is one page of the objects of one kind in a namespace.
type group struct {
	Kind  model.Kind
	Names []string
	Next  string
}

func showContents(p *page, on model.Securable) error {
	ctx, cancel := context.WithTimeout(p.ctx, listTimeout)
	defer cancel()
	var groups []group
	for _, kind := range inspect.BrowsedKinds {
		if cmp.Or(p.Value("only"), string(kind)) != string(kind) {
			continue
		}
		listed, err := listGroup(ctx, p, kind, on)
		if err != nil {
			return err
		}
		if len(listed.Names) > 0 {
			groups = append(groups, listed)
		}
	}
	p.Data["Groups"] = groups
	return nil
}

// listGroup fills a page from as many chunks as it takes. A position is a chunk's token and an index into it.
func listGroup(ctx context.Context, p *page, kind model.Kind, on model.Securable) (group, error) {
	listed, token := group{Kind: kind}, p.Value("token")
	skip, _ := strconv.Atoi(p.Value("skip"))
	for {
		chunk, err := p.inspect().Browse(ctx, kind, on, backends.Page{Token: token, Size: listChunk})
		for i, name := range chunk.Names {
			switch {
			case i < skip || !holds(name, p.Value("filter")):
			case len(listed.Names) == pageSize:
				listed.Next = p.With("only", string(kind), "token", token, "skip", strconv.Itoa(i))
				return listed, nil
			default:
				listed.Names = append(listed.Names, name)
			}
		}
		if token, skip = chunk.Next, 0; err != nil || token == "" {
			return listed, err
		}
	}
}

func showNamespace(p *page, on model.Securable) (err error) {
	if p.Data["Properties"], err = p.session.LoadNamespace(p.ctx, on.Catalog, on.Namespace); err != nil {
		return err
	}
	return addPolicies(p, on)
}

// addPolicies shows the policies that govern an object to those who may read them, and nothing to others.
func addPolicies(p *page, on model.Securable) error {
	if policy.ApplicablePoliciesOn[on.Kind] == nil {
		return nil
	}
	applicable, err := p.admin().ApplicablePolicies(p.ctx, on, "")
	if p.Data["Policies"] = applicable; fault.IsRefusal(err) {
		return nil
	}
	return err
}

func showGeneric(p *page, on model.Securable) error {
	table, err := p.session.LoadGeneric(p.ctx, securable(on))
	if err == nil {
		p.Data["Facts"] = []fact{{"Format", table.Format}, {"Location", table.Location}, {"Comment", table.Doc}}
		p.Data["Properties"] = table.Properties
	}
	return err
}

func showPolicy(p *page, on model.Securable) (err error) {
	p.Data["Policy"], err = p.admin().LoadPolicy(p.ctx, on)
	return err
}
