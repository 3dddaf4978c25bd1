package model

import "slices"

// boundGrants lists an object's grants that were made through the API. Unlike a file's, they follow it when it is renamed.
func (d *Directory) boundGrants(on Securable) []Grant {
	var grants []Grant
	namespace := on.Namespace.Key()
	for grant, owner := range d.Grants {
		if owner == "" && grant.Name == on.Name && grant.Namespace == namespace && grant.Kind == on.Kind && grant.Catalog == on.Catalog {
			grants = append(grants, grant)
		}
	}
	return grants
}

// HasBound reports whether an object has policies attached, or grants that were made through the API.
func (d *Directory) HasBound(on Securable) bool {
	return len(d.boundGrants(on)) > 0 || slices.ContainsFunc(PolicyTypes, func(policyType string) bool {
		return d.Attachments[PolicySlot{Target: on.Key(), Type: policyType}] != nil
	})
}

// MoveBound moves what is bound to an object, or removes it if to is nil.
func (d *Directory) MoveBound(from Securable, to *Securable) {
	for _, grant := range d.boundGrants(from) {
		delete(d.Grants, grant)
		if to != nil {
			grant.Namespace, grant.Name = to.Namespace.Key(), to.Name
			if _, held := d.Grants[grant]; !held {
				d.Grants[grant] = ""
			}
		}
	}
	for _, policyType := range PolicyTypes {
		slot := PolicySlot{Target: from.Key(), Type: policyType}
		held := d.Attachments[slot]
		if delete(d.Attachments, slot); held != nil && to != nil {
			d.Attachments[PolicySlot{Target: to.Key(), Type: policyType}] = held
		}
	}
}

// Bound is a copy of what is bound to an object, which outlasts the object's name.
type Bound struct {
	Grants []BoundGrant `json:"grants,omitempty"`
	// Attachments are by type of policy.
	Attachments map[string]*Attachment `json:"attachments,omitempty"`
}

// BoundGrant has its role's id, so that a later role of the same name inherits nothing.
type BoundGrant struct {
	Role      string    `json:"role"`
	RoleID    string    `json:"role-id"`
	Privilege Privilege `json:"privilege"`
}

// BoundTo copies what is bound to an object.
func (d *Directory) BoundTo(on Securable) Bound {
	bound := Bound{Attachments: map[string]*Attachment{}}
	for _, grant := range d.boundGrants(on) {
		bound.Grants = append(bound.Grants, BoundGrant{grant.Role, d.CatalogRoles[grant.RoleName].ID, grant.Privilege})
	}
	for _, policyType := range PolicyTypes {
		if held := d.Attachments[PolicySlot{Target: on.Key(), Type: policyType}]; held != nil {
			bound.Attachments[policyType] = held
		}
	}
	return bound
}

// Bind gives an object the grants and policies of a copy, except those whose role or policy is gone.
func (d *Directory) Bind(on Securable, bound Bound) {
	for _, saved := range bound.Grants {
		grant := NewGrant(saved.Role, saved.Privilege, on)
		role := d.CatalogRoles[grant.RoleName]
		if _, held := d.Grants[grant]; !held && role != nil && role.ID == saved.RoleID {
			d.Grants[grant] = ""
		}
	}
	for policyType, held := range bound.Attachments {
		if found := d.Policies[held.Policy]; found != nil && found.Type == policyType {
			d.Attachments[PolicySlot{Target: on.Key(), Type: policyType}] = held
		}
	}
}

// PoliciesIn lists a namespace's policies by name: those of one type or, if that is empty, all.
func (d *Directory) PoliciesIn(namespace Securable, ofType string) []string {
	var names []string
	within := namespace.Key()
	for key, found := range d.Policies {
		if key.Catalog == within.Catalog && key.Namespace == within.Namespace && (ofType == "" || found.Type == ofType) {
			names = append(names, key.Name)
		}
	}
	slices.Sort(names)
	return names
}
