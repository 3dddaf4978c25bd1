// Package model defines the entities that icebroker stores, and the names of the objects that it serves.
//
// A Directory holds one realm: each Catalog, Principal, PrincipalRole, CatalogRole, Grant and Policy, and the links
// between them. A Securable names a catalog or something in one, by its Namespace and its name. CatalogSettings say
// where a catalog's operations go, and RealmSettings whom a realm trusts. The JSON tags are both the stored form, which
// settings.Encode writes, and the keys of the configuration file.
//
// It may import fault, location and settings from internal. It does no I/O.
package model
