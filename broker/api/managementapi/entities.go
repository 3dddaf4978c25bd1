package managementapi

import (
	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// entity is a principal or a role on the wire, and the common part of a catalog.
type entity struct {
	Name       string            `json:"name"`
	ClientID   string            `json:"clientId,omitempty"`
	Federated  *bool             `json:"federated,omitzero"`
	Properties map[string]string `json:"properties"`
	Created    int64             `json:"createTimestamp"`
	Updated    int64             `json:"lastUpdateTimestamp"`
	Version    int               `json:"entityVersion"`
}

func (e *entity) common() model.Entity { return model.Entity{Name: e.Name, Properties: e.Properties} }

func fromEntity(stored model.Entity) entity {
	e := entity{Name: stored.Name, Properties: stored.Properties, Created: stored.CreatedMS, Updated: stored.UpdatedMS, Version: stored.Version}
	if e.Properties == nil {
		e.Properties = map[string]string{}
	}
	return e
}

func fromPrincipal(principal model.Principal) entity {
	e := fromEntity(principal.Entity)
	e.ClientID = principal.ClientID
	return e
}

func fromPrincipalRole(role model.PrincipalRole) entity {
	e := fromEntity(role.Entity)
	e.Federated = &role.Federated
	return e
}

func fromCatalogRole(role model.CatalogRole) entity { return fromEntity(role.Entity) }

type credentials struct {
	ClientID     string          `json:"clientId"`
	ClientSecret settings.Secret `json:"clientSecret"`
}

func fromPrincipalSecret(made admin.PrincipalSecret) map[string]any {
	return map[string]any{"principal": fromPrincipal(made.Principal), "credentials": credentials{made.ClientID, made.Secret}}
}

// one and many turn an operation's result into a response.
func one[T, W any](convert func(T) W) func(T, error) (any, error) {
	return func(result T, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		return convert(result), nil
	}
}

func many[T, W any](key string, convert func(T) W) func([]T, error) (any, error) {
	return one(func(results []T) map[string][]W {
		converted := make([]W, len(results))
		for i, result := range results {
			converted[i] = convert(result)
		}
		return map[string][]W{key: converted}
	})
}

var (
	asPrincipal       = one(fromPrincipal)
	asPrincipals      = many("principals", fromPrincipal)
	asPrincipalSecret = one(fromPrincipalSecret)
	asPrincipalRole   = one(fromPrincipalRole)
	asPrincipalRoles  = many("roles", fromPrincipalRole)
	asCatalogRole     = one(fromCatalogRole)
	asCatalogRoles    = many("roles", fromCatalogRole)
	asCatalog         = one(fromCatalog)
	asCatalogs        = many("catalogs", fromCatalog)
	asGrants          = many("grants", fromGrant)
)

type principalBody struct {
	Principal  entity `json:"principal"`
	MustRotate bool   `json:"credentialRotationRequired"`
}

type principalRoleBody struct {
	Role entity `json:"principalRole"`
}

type catalogRoleBody struct {
	Role entity `json:"catalogRole"`
}

func (b principalBody) check() error     { return required("principal.name", b.Principal.Name) }
func (b principalRoleBody) check() error { return required("principalRole.name", b.Role.Name) }
func (b catalogRoleBody) check() error   { return required("catalogRole.name", b.Role.Name) }

type updateBody struct {
	Version    int               `json:"currentEntityVersion"`
	Properties map[string]string `json:"properties"`
}

func (b updateBody) check() error { return required("currentEntityVersion", b.Version) }

func required[T comparable](field string, value T) error {
	if value == *new(T) {
		return fault.BadRequest.New("The request needs %s", field)
	}
	return nil
}

type grant struct {
	Type       model.Kind      `json:"type"`
	Privilege  model.Privilege `json:"privilege"`
	Namespace  model.Namespace `json:"namespace,omitempty"`
	TableName  string          `json:"tableName,omitempty"`
	ViewName   string          `json:"viewName,omitempty"`
	PolicyName string          `json:"policyName,omitempty"`
}

// name points at the field that names an object of the grant's type, if there is one.
func (g *grant) name() *string {
	fields := map[model.Kind]*string{model.KindTable: &g.TableName, model.KindView: &g.ViewName, model.KindPolicy: &g.PolicyName}
	if field := fields[g.Type]; field != nil {
		return field
	}
	return new(string)
}

func fromGrant(held admin.HeldGrant) grant {
	g := grant{Type: held.Kind, Privilege: held.Privilege, Namespace: held.On().Namespace}
	*g.name() = held.Name
	return g
}

type grantBody struct {
	Grant grant `json:"grant"`
}

// check refuses a name that would be ignored, which would make the grant wider than its author meant.
func (b grantBody) check() error {
	if g := b.Grant; g.TableName+g.ViewName+g.PolicyName != *g.name() {
		return fault.BadRequest.New("A grant of type %q has a tableName, viewName or policyName that does not belong to it", g.Type)
	}
	return nil
}

func (b grantBody) on(catalog string) model.Securable {
	return model.Securable{Kind: b.Grant.Type, Catalog: catalog, Namespace: b.Grant.Namespace, Name: *b.Grant.name()}
}
