// Package conf reads, checks and writes the configuration file.
//
// Load returns a File: the settings of the Server, and a Realm of declarations for each realm. Its error is Mistakes,
// each with its file and line. Marshal writes a Realm without its secrets, and Schema describes the file to editors.
// The file's keys are the JSON tags of these types and of the settings that they embed, as settings.Fields reads them.
//
// It may import internal.
package conf

import (
	"path/filepath"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Owners with a meaning of their own.
const (
	// DefaultOwner owns what a file without an owner key declares.
	DefaultOwner model.Owner = "default"
	// BuiltInOwner owns the catalog of a server that has no file. It gives way to every file.
	BuiltInOwner model.Owner = "built-in"
)

// File is a whole configuration, with references expanded and defaults filled in.
type File struct {
	Server Server `json:"server,omitzero"`
	// Realm is the default realm.
	Realm
	Realms map[string]OtherRealm `json:"realms,omitempty"`

	// Paths lists the files and folders that were named, and the secret files that were read, for watching.
	Paths []string `json:"-"`
}

// Realm is what one owner declares in one realm.
type Realm struct {
	// RealmSettings also holds the owner of the whole declaration.
	model.RealmSettings
	// Revision is any text. Changing it makes an earlier version of the file count as new.
	Revision string `json:"revision,omitempty"`
	// StrandTables names the catalogs, namespaces and tables that this file may leave outside the allowed locations.
	StrandTables []string             `json:"strand-tables,omitempty"`
	Principals   map[string]Principal `json:"principals,omitempty"`
	Catalogs     map[string]Catalog   `json:"catalogs,omitempty"`
}

// Masked returns a deep copy with settings.Masked for each secret, and for each property that looks like one.
func (r *Realm) Masked() *Realm {
	masked := settings.MaskSecrets(r)
	for _, catalog := range masked.Catalogs {
		for key := range catalog.Properties {
			if model.IsSecretProperty(key) {
				catalog.Properties[key] = settings.Masked
			}
		}
	}
	return masked
}

// OtherRealm is a realm besides the default one.
type OtherRealm struct {
	RootSecret settings.Secret `json:"root-secret,omitempty" secret:"value"`
	Realm
}

// Principal is someone who calls the broker. Its name is its client id.
type Principal struct {
	// Secret is empty for a principal that signs in through an identity provider.
	Secret settings.Secret `json:"secret,omitempty" secret:"value"`
	// PreviousSecret also signs in, while clients move from it to Secret.
	PreviousSecret settings.Secret `json:"previous-secret,omitempty" secret:"value"`
	Roles          []string        `json:"roles,omitempty"`
	ActsFor        []string        `json:"acts-for,omitempty"`
}

// Catalog declares a catalog and roles in it.
type Catalog struct {
	model.CatalogSettings
	Properties map[string]string `json:"properties,omitempty"`
	Roles      map[string]Role   `json:"roles,omitempty"`
}

// IsReference reports whether the entry only names someone else's catalog, to mount it or to add roles to it.
func (c *Catalog) IsReference() bool {
	return c.Connection == nil && c.Storage == nil && c.ScanPlanning == "" && c.PlainTables == nil &&
		len(c.MoreStorage)+len(c.Namespaces)+len(c.Mounts)+len(c.Properties) == 0
}

// Role is a catalog role.
type Role struct {
	// Members are principal roles.
	Members []string `json:"members,omitempty"`
	Grants  []Grant  `json:"grants,omitempty"`
}

// Grant gives privileges on the catalog, on a namespace, or on one table, view or policy.
type Grant struct {
	Namespace  model.Namespace   `json:"namespace,omitempty"`
	Table      string            `json:"table,omitempty"`
	View       string            `json:"view,omitempty"`
	Policy     string            `json:"policy,omitempty"`
	Privileges []model.Privilege `json:"privileges"`
}

// Object returns the kind of object that the grant is on and, for a table, view or policy, its name.
func (g *Grant) Object() (model.Kind, string) {
	switch {
	case g.Table != "":
		return model.KindTable, g.Table
	case g.View != "":
		return model.KindView, g.View
	case g.Policy != "":
		return model.KindPolicy, g.Policy
	case len(g.Namespace) > 0:
		return model.KindNamespace, ""
	}
	return model.KindCatalog, ""
}

// Default is the configuration of a server without a file: a native catalog "lake" on local files. An empty dataDir
// means DefaultDataDir.
func Default(dataDir string) *File {
	file := &File{Server: Server{DataDir: dataDir}}
	file.Server.fillDefaults()
	warehouse := "file://" + filepath.ToSlash(filepath.Join(file.Server.DataDir, "lake"))
	file.Owner = BuiltInOwner
	file.Catalogs = map[string]Catalog{
		"lake": {CatalogSettings: model.CatalogSettings{Storage: &settings.Storage{Warehouse: warehouse}}},
	}
	return file
}
