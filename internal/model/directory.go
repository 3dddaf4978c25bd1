package model

import (
	"cmp"
	"fmt"
	"maps"

	"icebroker/internal/fault"
)

// Names that every realm has.
const (
	DefaultRealm     = "POLARIS"
	RootPrincipal    = "root"
	ServiceAdminRole = "service_admin"
	CatalogAdminRole = "catalog_admin"
)

// Directory is everything that administrators define in one realm. One that a request reads is shared and never
// changes. An edit works on a copy of the maps, and replaces the entities that it changes.
type Directory struct {
	Settings       *RealmSettings
	Principals     map[string]*Principal
	PrincipalRoles map[string]*PrincipalRole
	Catalogs       map[string]*Catalog
	CatalogRoles   map[RoleName]*CatalogRole
	Memberships    map[Membership]Owner
	Assignments    map[Assignment]Owner
	Grants         map[Grant]Owner
	Policies       map[ObjectKey]*Policy
	Attachments    map[PolicySlot]*Attachment
	// Moves holds the renames and drops, by id, whose effect on grants is not recorded yet.
	Moves map[string]*Move
	// Forwarding holds the catalogs out of which something has been moved. Only their names can be forwards.
	Forwarding map[string]bool
	// Sources records, for each owner, which versions of its file have been applied.
	Sources map[Owner]*Source
}

// Clone returns a directory with maps of its own, none of them nil, that hold the same entities.
func (d *Directory) Clone() *Directory {
	return &Directory{
		Settings: d.Settings, Principals: cloneMap(d.Principals), PrincipalRoles: cloneMap(d.PrincipalRoles),
		Catalogs: cloneMap(d.Catalogs), CatalogRoles: cloneMap(d.CatalogRoles), Memberships: cloneMap(d.Memberships),
		Assignments: cloneMap(d.Assignments), Grants: cloneMap(d.Grants), Moves: cloneMap(d.Moves), Forwarding: cloneMap(d.Forwarding),
		Sources: cloneMap(d.Sources), Policies: cloneMap(d.Policies), Attachments: cloneMap(d.Attachments),
	}
}

func cloneMap[K comparable, V any](original map[K]V) map[K]V {
	if original == nil {
		return map[K]V{}
	}
	return maps.Clone(original)
}

// Owner names the file that declares an object. It is empty for an object made through the API.
type Owner string

// Source holds digests of the versions of one owner's file, oldest first.
type Source struct {
	Digests []string `json:"digests"`
	// Served is the version that a server last applied as its own file.
	Served string `json:"served,omitempty"`
	// Overridden says that a client has applied another version since.
	Overridden bool `json:"overridden,omitempty"`
}

// Entity is what named objects have in common.
type Entity struct {
	// ID is random, so an object that is dropped and made again inherits nothing.
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Owner      Owner             `json:"owner,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Version counts changes, from 1.
	Version int `json:"version"`
	// Revision is random and new at each change, so it can key a cache.
	Revision  string `json:"revision"`
	CreatedMS int64  `json:"created-ms"`
	UpdatedMS int64  `json:"updated-ms"`
}

// Common gives generic code the Entity within a named object.
func (e *Entity) Common() *Entity { return e }

// Principal is someone or something that calls the broker.
type Principal struct {
	Entity
	ClientID string `json:"client-id"`
	// SecretHash is empty for a principal that cannot sign in with a secret.
	SecretHash string `json:"secret-hash,omitempty"`
	// PreviousSecretHash is that of a second secret, which signs in while clients move to the first.
	PreviousSecretHash string `json:"previous-secret-hash,omitempty"`
	// ActsFor lists the principal roles in which this principal may act for an end user.
	ActsFor []string `json:"acts-for,omitempty"`
	// MustRotate says that the secret is good for nothing but getting another.
	MustRotate bool `json:"must-rotate,omitempty"`
}

// PrincipalRole is a group of principals.
type PrincipalRole struct {
	Entity
	// Federated gives the role to outside identities whose roles claim names it.
	Federated bool `json:"federated,omitempty"`
}

// CatalogRole holds grants within one catalog.
type CatalogRole struct {
	Entity
}

// RoleName names a catalog role.
type RoleName struct {
	Catalog string `json:"catalog"`
	Role    string `json:"role"`
}

func (r RoleName) String() string { return r.Catalog + "/" + r.Role }

// Membership puts a principal in a principal role.
type Membership struct {
	Principal     string `json:"principal"`
	PrincipalRole string `json:"principal-role"`
}

func (m Membership) String() string { return m.Principal + " in " + m.PrincipalRole }

// BuiltIn reports whether every realm has the membership.
func (m Membership) BuiltIn() bool { return m == Membership{RootPrincipal, ServiceAdminRole} }

// Assignment gives a catalog role to a principal role.
type Assignment struct {
	PrincipalRole string `json:"principal-role"`
	RoleName
}

func (a Assignment) String() string { return a.RoleName.String() + " to " + a.PrincipalRole }

// BuiltIn reports whether every new catalog gets the assignment.
func (a Assignment) BuiltIn() bool {
	return a.PrincipalRole == ServiceAdminRole && a.Role == CatalogAdminRole
}

// Privilege is one of Polaris's privilege names.
type Privilege string

// Grant gives a catalog role a privilege on an object, by its folded name, and on everything beneath it.
type Grant struct {
	RoleName
	Kind Kind `json:"type"`
	// Namespace is a Namespace.Key, which keeps Grant comparable.
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	Privilege Privilege `json:"privilege"`
}

// NewGrant is the grant of a privilege on an object to a role of the object's catalog.
func NewGrant(role string, privilege Privilege, on Securable) Grant {
	return Grant{RoleName{on.Catalog, role}, on.Kind, on.Namespace.Key(), on.Name, privilege}
}

// AdminGrants are those that every new catalog gives its catalog_admin role.
func AdminGrants(catalog string) [2]Grant {
	on := Securable{Kind: KindCatalog, Catalog: catalog}
	return [2]Grant{
		NewGrant(CatalogAdminRole, "CATALOG_MANAGE_ACCESS", on), NewGrant(CatalogAdminRole, "CATALOG_MANAGE_METADATA", on),
	}
}

// BuiltIn reports whether the grant is one of AdminGrants.
func (g Grant) BuiltIn() bool {
	admin := AdminGrants(g.Catalog)
	return g == admin[0] || g == admin[1]
}

func (g Grant) String() string {
	return fmt.Sprintf("%s on %s %s to %s", g.Privilege, g.Kind, g.On(), g.RoleName)
}

// Check refuses a grant whose privilege or name does not fit its kind of object.
func (g Grant) Check() error {
	if err := g.On().CheckShape(); err != nil {
		return err
	}
	if !g.Privilege.GrantableOn(g.Kind) {
		return fault.BadRequest.New("%q is not a privilege that can be granted on a %s", g.Privilege, g.Kind)
	}
	return nil
}

// CheckShape refuses an object whose names are invalid or do not fit its kind.
func (s Securable) CheckShape() error {
	named := s.Kind != KindCatalog && s.Kind != KindNamespace
	switch {
	case levelLetters[s.Kind] == "":
		return fault.BadRequest.New("Unknown type %q: use catalog, namespace, table, view or policy", s.Kind)
	case s.Kind == KindCatalog && len(s.Namespace) > 0:
		return fault.BadRequest.New("A catalog has no namespace")
	case s.Kind != KindCatalog && len(s.Namespace) == 0:
		return fault.BadRequest.New("A %s needs a namespace of at least one level", s.Kind)
	case !named && s.Name != "":
		return fault.BadRequest.New("A %s has no table, view or policy name", s.Kind)
	case named:
		return cmp.Or(s.Namespace.Check(), CheckName(s.Name))
	}
	return s.Namespace.Check()
}

// On returns the object of the grant.
func (g Grant) On() Securable {
	return Securable{Kind: g.Kind, Catalog: g.Catalog, Namespace: NamespaceFromKey(g.Namespace), Name: g.Name}
}

// Move is a rename or drop that was about to go to a backend. It is stored first, so that grants follow the object
// even if the broker dies before it hears the outcome.
type Move struct {
	From Securable `json:"from"`
	// To is nil for a drop.
	To *Securable `json:"to,omitempty"`
	// UUID tells the table or view from a later one of the same name.
	UUID string `json:"uuid,omitempty"`
	// DeadlineMS is the time after which a move that has not happened never will.
	DeadlineMS int64 `json:"deadline-ms"`
}

// CatalogByID returns nil if the realm has no such catalog.
func (d *Directory) CatalogByID(id string) *Catalog {
	for _, catalog := range d.Catalogs {
		if catalog.ID == id {
			return catalog
		}
	}
	return nil
}
