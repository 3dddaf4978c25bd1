package console

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"icebroker/broker/admin"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var (
	errSettings  = fault.BadRequest.New("Some settings need correcting. Nothing was saved.")
	errUntested  = fault.BadRequest.New("These settings fail their test. Nothing was saved.")
	errOvertaken = fault.CommitFailed.New("Someone else has saved this catalog since you opened it, so nothing was saved. " +
		"Each field that differs says what is stored now. Save again to keep what you see.")
)

// formFor returns the form of the page: for a new catalog, or for one tab of the catalog in the address. After an
// action, it is the form as that left it.
func formFor(p *page) (form *catalogForm, catalog *model.Catalog, err error) {
	if form, made := p.Data["Form"].(*catalogForm); made {
		return form, p.Data["Catalog"].(*model.Catalog), nil
	}
	name, mounts, held := p.r.URL.Query().Get("catalog"), spareMounts, &model.CatalogSettings{}
	if name != "" {
		stored, err := p.admin().GetCatalog(p.ctx, name)
		if err != nil {
			return nil, nil, err
		}
		if catalog, mounts, held = &stored, len(stored.Mounts), &stored.CatalogSettings; stored.Owner == "" {
			mounts += spareMounts
		}
	}
	visible, err := p.admin().VisibleCatalogs(p.ctx)
	var others []string
	for _, other := range visible {
		if other.Name != name {
			others = append(others, other.Name)
		}
	}
	sections := append(settingsSections(held), mountSection(mounts, others))
	if catalog == nil {
		sections = slices.Concat(identitySections(), sections, allStorageSections(held))
	} else if p.Value("tab") == "storage" {
		sections = allStorageSections(held)
	}
	form = newCatalogForm(catalog, sections)
	p.Data["Form"], p.Data["Catalog"] = form, catalog
	return form, catalog, err
}

func showNewCatalog(p *page) error {
	p.Area, p.Title, p.Crumbs, p.view = "catalogs", "New catalog", []anchor{{Label: "Catalogs", URL: Base}}, "catalog-form"
	if !p.May("CREATE_CATALOG") {
		return fault.Forbidden.New("Principal %s may not create catalogs", p.Principal)
	}
	p.Data["Editable"] = true
	_, _, err := formFor(p)
	return err
}

func showSettings(p *page, on model.Securable) error {
	form, catalog, err := formFor(p)
	if err != nil {
		return err
	}
	p.Data["Editable"] = catalog.Owner == "" && len(form.shown) > 0 && p.May("CONFIGURE_CATALOG", on.Catalog)
	p.Data["Properties"] = catalog.Properties
	return addPolicies(p, on)
}

// readCatalogForm reads the posted form. It fails unless the settings could be saved, and leaves the reasons in the form.
func readCatalogForm(p *page) (catalog model.Catalog, err error) {
	form, stored, err := formFor(p)
	if err != nil {
		return catalog, err
	}
	var problems settings.Problems
	catalog.CatalogSettings, problems = form.submit(p.r.PostForm)
	if stored != nil {
		// The version that the browser saw, so that saving never undoes someone else's change.
		form.Version, _ = strconv.Atoi(p.Value("version"))
		catalog.Name, catalog.Version = stored.Name, form.Version
		if form.Version != stored.Version {
			form.Version = stored.Version
			form.showStored()
			return catalog, errOvertaken
		}
	} else if catalog.Name = entity(p, "name").Name; model.CheckName(catalog.Name) != nil {
		problems.Add("name", "%s", fault.From(model.CheckName(catalog.Name)).Message)
	} else if slices.Contains(names(p.admin().ListCatalogs(p.ctx)), catalog.Name) {
		problems.Add("name", "a catalog of this name exists")
	}
	found, err := p.inspect().ValidateSettings(p.ctx, catalog.Name, &catalog.CatalogSettings)
	for i := range found {
		found[i].Path = form.inForm(found[i].Path)
	}
	if problems = append(problems, found...); err == nil && len(problems) > 0 {
		form.show(problems)
		err = errSettings
	}
	return catalog, err
}

func testCatalog(p *page) error {
	catalog, err := readCatalogForm(p)
	if err == nil {
		_, err = runTest(p, catalog)
	}
	return err
}

// runTest shows the report of a test, and its advice beside the fields that it blames.
func runTest(p *page, catalog model.Catalog) (passed bool, err error) {
	report, err := p.inspect().CheckSettings(p.ctx, catalog.Name, &catalog.CatalogSettings)
	if err != nil {
		return false, err
	}
	form := p.Data["Form"].(*catalogForm)
	for _, step := range report.Steps {
		if path := form.inForm(pathOf(step.Setting)); form.isActive(strings.Join(path, ".")) {
			form.show(settings.Problems{{Path: path, Message: step.Fix}})
		}
	}
	p.Data["Report"] = report
	return report.OK, nil
}

func checkCatalog(p *page) (err error) {
	p.Data["Report"], err = p.inspect().CheckCatalog(p.ctx, p.Value("catalog"))
	return err
}

func saveCatalog(p *page) error {
	catalog, err := readCatalogForm(p)
	if err != nil {
		return err
	}
	strands := p.Value("strand-tables") == "true"
	if p.Value("do") != "save-anyway" && !strands {
		if passed, err := runTest(p, catalog); !passed {
			p.Data["Asks"] = true
			return cmp.Or(err, errUntested)
		}
		delete(p.Data, "Report")
	}
	if !p.r.URL.Query().Has("catalog") {
		p.next = link("browse", "catalog", catalog.Name)
		_, err = p.admin().CreateCatalog(p.ctx, catalog)
		return err
	}
	_, err = p.admin().UpdateCatalog(p.ctx, catalog.Name, catalog.Version, strands, func(stored *model.Catalog) error {
		stored.CatalogSettings = catalog.CatalogSettings
		return nil
	})
	p.Data["Strands"] = errors.Is(err, admin.ErrStrands)
	return err
}

func deleteCatalog(p *page) error {
	p.next = Base
	return p.admin().DeleteCatalog(p.ctx, p.Value("catalog"))
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// showYAML includes the catalog's roles for those who may export the realm.
func showYAML(p *page, on model.Securable) error {
	catalog, err := p.admin().GetCatalog(p.ctx, on.Catalog)
	if err != nil {
		return err
	}
	entry := conf.Catalog{CatalogSettings: catalog.CatalogSettings, Properties: catalog.Properties}
	if p.May("MANAGE_SERVICE") {
		realm, err := p.admin().Export(p.ctx, "")
		if err != nil {
			return err
		}
		entry = realm.Catalogs[on.Catalog]
	}
	catalogs := map[string]conf.Catalog{on.Catalog: entry}
	for _, mount := range catalog.Mounts {
		catalogs[mount.Catalog] = conf.Catalog{} // a file names what it mounts, even if it does not declare it
	}
	yaml, err := conf.Marshal(&conf.Realm{Catalogs: catalogs}, func(path []string) string {
		return "${" + notInVariable.ReplaceAllString(strings.ToUpper("catalog_"+strings.Join(path[1:], "_")), "_") + "}"
	})
	p.Data["YAML"] = string(yaml)
	return err
}
