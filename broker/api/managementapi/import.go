package managementapi

import (
	"fmt"
	"net/url"

	"icebroker/internal/model"
)

// Imported is what a Polaris holds, in icebroker's terms.
type Imported struct {
	// Directory has each catalog with its storage and properties, and without a connection. Polaris reveals no principal's secret.
	*model.Directory
	// External holds the catalogs whose tables Polaris does not keep itself.
	External map[string]bool
	// Skipped says what icebroker cannot express, and why.
	Skipped []string

	get func(path string, into any) error
}

// Import reads a Polaris's catalogs, principals, roles and grants. get decodes the answer to a path beneath its management API.
func Import(get func(path string, into any) error) (*Imported, error) {
	i := &Imported{Directory: new(model.Directory).Clone(), External: map[string]bool{}, get: get}
	var listed struct {
		Catalogs   []catalog `json:"catalogs"`
		Principals []entity  `json:"principals"`
		Roles      []entity  `json:"roles"`
	}
	for _, path := range []string{"/catalogs", "/principals", "/principal-roles"} {
		if err := get(path, &listed); err != nil {
			return nil, err
		}
	}
	for _, role := range listed.Roles {
		i.PrincipalRoles[role.Name] = &model.PrincipalRole{Entity: role.common(), Federated: role.Federated != nil && *role.Federated}
	}
	for _, principal := range listed.Principals {
		roles, err := i.roleNames("/principals/" + url.PathEscape(principal.Name) + "/principal-roles")
		if err != nil {
			return nil, err
		}
		i.Principals[principal.Name] = &model.Principal{Entity: principal.common(), ClientID: principal.ClientID}
		for _, role := range roles {
			i.Memberships[model.Membership{Principal: principal.Name, PrincipalRole: role}] = ""
		}
	}
	for _, found := range listed.Catalogs {
		if err := i.addCatalog(found); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (i *Imported) roleNames(path string) (names []string, _ error) {
	var listed struct {
		Roles []entity `json:"roles"`
	}
	err := i.get(path, &listed)
	for _, role := range listed.Roles {
		names = append(names, role.Name)
	}
	return names, err
}

func (i *Imported) addCatalog(found catalog) error {
	made := &model.Catalog{Entity: model.Entity{Name: found.Name}}
	if err := (catalogUpdate{Properties: found.Properties, Storage: found.Storage}).apply(made); err != nil {
		i.Skipped = append(i.Skipped, fmt.Sprintf("catalog %s: %v", found.Name, err))
		return nil
	}
	i.Catalogs[found.Name], i.External[found.Name] = made, found.Type == "EXTERNAL"
	path := "/catalogs/" + url.PathEscape(found.Name) + "/catalog-roles"
	roles, err := i.roleNames(path)
	for n := 0; n < len(roles) && err == nil; n++ {
		err = i.addCatalogRole(model.RoleName{Catalog: found.Name, Role: roles[n]}, path+"/"+url.PathEscape(roles[n]))
	}
	return err
}

func (i *Imported) addCatalogRole(role model.RoleName, path string) error {
	var listed struct {
		Grants []grant `json:"grants"`
	}
	members, err := i.roleNames(path + "/principal-roles")
	if err == nil {
		err = i.get(path+"/grants", &listed)
	}
	i.CatalogRoles[role] = &model.CatalogRole{Entity: model.Entity{Name: role.Role}}
	for _, member := range members {
		i.Assignments[model.Assignment{PrincipalRole: member, RoleName: role}] = ""
	}
	for _, found := range listed.Grants {
		made := model.NewGrant(role.Role, found.Privilege, grantBody{found}.on(role.Catalog))
		if problem := made.Check(); problem != nil {
			i.Skipped = append(i.Skipped, fmt.Sprintf("the grant of %s: %v", made, problem))
		} else {
			i.Grants[made] = ""
		}
	}
	return err
}
