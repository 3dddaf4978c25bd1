package managementapi

import (
	"cmp"
	"strconv"

	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

const (
	catalogPath       = "/catalogs/{catalogName}"
	catalogRolePath   = catalogPath + "/catalog-roles/{catalogRoleName}"
	principalPath     = "/principals/{principalName}"
	principalRolePath = "/principal-roles/{principalRoleName}"
	assignmentsPath   = principalRolePath + "/catalog-roles/{catalogName}"
)

var catalogRoutes = []route{
	{"GET /catalogs", policy.ListCatalogs, ok, func(r request) (any, error) {
		return asCatalogs(r.Admin().ListCatalogs(r.Context()))
	}},
	{"POST /catalogs", policy.CreateCatalog, created, withBody(func(r request, body catalogBody) (any, error) {
		made, err := body.model()
		if err != nil {
			return nil, err
		}
		return asCatalog(r.Admin().CreateCatalog(r.Context(), made))
	})},
	{"GET " + catalogPath, policy.GetCatalog, ok, func(r request) (any, error) {
		return asCatalog(r.Admin().GetCatalog(r.Context(), r.catalog))
	}},
	{"PUT " + catalogPath, policy.UpdateCatalog, ok, withBody(func(r request, body catalogUpdate) (any, error) {
		return asCatalog(r.Admin().UpdateCatalog(r.Context(), r.catalog, body.Version, r.strandsTables(), body.apply))
	})},
	{"DELETE " + catalogPath, policy.DeleteCatalog, noContent, func(r request) (any, error) {
		return nil, r.Admin().DeleteCatalog(r.Context(), r.catalog)
	}},
}

var principalRoutes = []route{
	{"GET /principals", policy.ListPrincipals, ok, func(r request) (any, error) {
		return asPrincipals(r.Admin().ListPrincipals(r.Context()))
	}},
	{"POST /principals", policy.CreatePrincipal, created, withBody(func(r request, body principalBody) (any, error) {
		return asPrincipalSecret(r.Admin().CreatePrincipal(r.Context(), model.Principal{Entity: body.Principal.common(), MustRotate: body.MustRotate}))
	})},
	{"GET " + principalPath, policy.GetPrincipal, ok, func(r request) (any, error) {
		return asPrincipal(r.Admin().GetPrincipal(r.Context(), r.principal))
	}},
	{"PUT " + principalPath, policy.UpdatePrincipal, ok, withBody(func(r request, body updateBody) (any, error) {
		return asPrincipal(r.Admin().UpdatePrincipal(r.Context(), r.principal, admin.PropertyUpdate(body)))
	})},
	{"DELETE " + principalPath, policy.DeletePrincipal, noContent, func(r request) (any, error) {
		return nil, r.Admin().DeletePrincipal(r.Context(), r.principal)
	}},
	{"POST " + principalPath + "/rotate", policy.RotateCredentials, ok, func(r request) (any, error) {
		return asPrincipalSecret(r.Admin().RotateCredentials(r.Context(), r.principal))
	}},
	{"POST " + principalPath + "/reset", policy.ResetCredentials, ok, func(r request) (any, error) {
		var chosen credentials
		if body, err := r.Body(); err != nil || len(body) > 0 {
			if err = cmp.Or(err, r.Decode(&chosen)); err != nil {
				return nil, err
			}
		}
		return asPrincipalSecret(r.Admin().ResetCredentials(r.Context(), r.principal, chosen.ClientID, chosen.ClientSecret))
	}},
	{"GET " + principalPath + "/principal-roles", policy.ListMemberships, ok, func(r request) (any, error) {
		return asPrincipalRoles(r.Admin().ListMemberships(r.Context(), r.principal))
	}},
	{"PUT " + principalPath + "/principal-roles", policy.AssignPrincipalRole, created, withBody(func(r request, body principalRoleBody) (any, error) {
		return nil, r.Admin().AssignPrincipalRole(r.Context(), model.Membership{Principal: r.principal, PrincipalRole: body.Role.Name})
	})},
	{"DELETE " + principalPath + principalRolePath, policy.RevokePrincipalRole, noContent, func(r request) (any, error) {
		return nil, r.Admin().RevokePrincipalRole(r.Context(), model.Membership{Principal: r.principal, PrincipalRole: r.principalRole})
	}},
}

var principalRoleRoutes = []route{
	{"GET /principal-roles", policy.ListPrincipalRoles, ok, func(r request) (any, error) {
		return asPrincipalRoles(r.Admin().ListPrincipalRoles(r.Context()))
	}},
	{"POST /principal-roles", policy.CreatePrincipalRole, created, withBody(func(r request, body principalRoleBody) (any, error) {
		role := model.PrincipalRole{Entity: body.Role.common(), Federated: *cmp.Or(body.Role.Federated, new(false))}
		return asPrincipalRole(r.Admin().CreatePrincipalRole(r.Context(), role))
	})},
	{"GET " + principalRolePath, policy.GetPrincipalRole, ok, func(r request) (any, error) {
		return asPrincipalRole(r.Admin().GetPrincipalRole(r.Context(), r.principalRole))
	}},
	{"PUT " + principalRolePath, policy.UpdatePrincipalRole, ok, withBody(func(r request, body updateBody) (any, error) {
		return asPrincipalRole(r.Admin().UpdatePrincipalRole(r.Context(), r.principalRole, admin.PropertyUpdate(body)))
	})},
	{"DELETE " + principalRolePath, policy.DeletePrincipalRole, noContent, func(r request) (any, error) {
		return nil, r.Admin().DeletePrincipalRole(r.Context(), r.principalRole)
	}},
	{"GET " + principalRolePath + "/principals", policy.ListMembers, ok, func(r request) (any, error) {
		return asPrincipals(r.Admin().ListMembers(r.Context(), r.principalRole))
	}},
	{"GET " + assignmentsPath, policy.ListAssignments, ok, func(r request) (any, error) {
		return asCatalogRoles(r.Admin().ListAssignments(r.Context(), r.principalRole, r.catalog))
	}},
	{"PUT " + assignmentsPath, policy.AssignCatalogRole, created, withBody(func(r request, body catalogRoleBody) (any, error) {
		r.catalogRole.Role = body.Role.Name
		return nil, r.Admin().AssignCatalogRole(r.Context(), model.Assignment{PrincipalRole: r.principalRole, RoleName: r.catalogRole})
	})},
	{"DELETE " + assignmentsPath + "/{catalogRoleName}", policy.RevokeCatalogRole, noContent, func(r request) (any, error) {
		return nil, r.Admin().RevokeCatalogRole(r.Context(), model.Assignment{PrincipalRole: r.principalRole, RoleName: r.catalogRole})
	}},
}

var catalogRoleRoutes = []route{
	{"GET " + catalogPath + "/catalog-roles", policy.ListCatalogRoles, ok, func(r request) (any, error) {
		return asCatalogRoles(r.Admin().ListCatalogRoles(r.Context(), r.catalog))
	}},
	{"POST " + catalogPath + "/catalog-roles", policy.CreateCatalogRole, created, withBody(func(r request, body catalogRoleBody) (any, error) {
		return asCatalogRole(r.Admin().CreateCatalogRole(r.Context(), r.catalog, model.CatalogRole{Entity: body.Role.common()}))
	})},
	{"GET " + catalogRolePath, policy.GetCatalogRole, ok, func(r request) (any, error) {
		return asCatalogRole(r.Admin().GetCatalogRole(r.Context(), r.catalogRole))
	}},
	{"PUT " + catalogRolePath, policy.UpdateCatalogRole, ok, withBody(func(r request, body updateBody) (any, error) {
		return asCatalogRole(r.Admin().UpdateCatalogRole(r.Context(), r.catalogRole, admin.PropertyUpdate(body)))
	})},
	{"DELETE " + catalogRolePath, policy.DeleteCatalogRole, noContent, func(r request) (any, error) {
		return nil, r.Admin().DeleteCatalogRole(r.Context(), r.catalogRole)
	}},
	{"GET " + catalogRolePath + "/principal-roles", policy.ListAssignees, ok, func(r request) (any, error) {
		return asPrincipalRoles(r.Admin().ListAssignees(r.Context(), r.catalogRole))
	}},
	{"GET " + catalogRolePath + "/grants", policy.ListGrants, ok, func(r request) (any, error) {
		return asGrants(r.Admin().ListGrants(r.Context(), r.catalogRole))
	}},
	{"PUT " + catalogRolePath + "/grants", policy.GetConfig, created, withBody(func(r request, body grantBody) (any, error) {
		return nil, r.Admin().AddGrant(r.Context(), r.catalogRole.Role, body.Grant.Privilege, body.on(r.catalog))
	})},
	{"POST " + catalogRolePath + "/grants", policy.GetConfig, created, withBody(func(r request, body grantBody) (any, error) {
		cascade, err := strconv.ParseBool(cmp.Or(r.Request.URL.Query().Get("cascade"), "false"))
		if err != nil {
			return nil, fault.BadRequest.New("cascade is true or false")
		}
		return nil, r.Admin().RevokeGrant(r.Context(), r.catalogRole.Role, body.Grant.Privilege, body.on(r.catalog), cascade)
	})},
}
