package policy

import (
	"context"

	"icebroker/internal/model"
)

// SystemPrincipal names the broker itself. No principal can have this name.
const SystemPrincipal = ":system"

// Permit shows that an operation on an object was allowed. Only this package can make one; the zero one allows nothing.
type Permit struct {
	realm, principal string
	catalog          *model.Catalog
	on               model.Securable
	reads, writes    bool
	browsesOnly      bool
}

// Principal is the name of the caller.
func (p Permit) Principal() string { return p.principal }

// Realm is the name of the caller's realm.
func (p Permit) Realm() string { return p.realm }

// Catalog holds the object. It is nil for an operation on the realm, and in the zero Permit.
func (p Permit) Catalog() *model.Catalog { return p.catalog }

// On is the object of the operation.
func (p Permit) On() model.Securable { return p.on }

// CanReadData reports whether the caller may read the table's files.
func (p Permit) CanReadData() bool { return p.reads }

// CanWriteData reports whether the caller may read and write the table's files.
func (p Permit) CanWriteData() bool { return p.reads && p.writes }

// WithoutWriting returns a permit that is good for reading the table's files at most.
func (p Permit) WithoutWriting() Permit {
	p.writes = false
	return p
}

// BrowsesOnly reports that the caller may know that the namespace exists, but may not read its properties.
func (p Permit) BrowsesOnly() bool { return p.browsesOnly }

// System returns the broker itself as a caller, for its background work. It may do anything in the realm.
func (a *Authority) System(ctx context.Context, realm string) (*Caller, error) {
	state, err := a.current(ctx, realm)
	if err != nil {
		return nil, err
	}
	return &Caller{authority: a, state: state, name: SystemPrincipal, service: servicePrivileges, system: true}, nil
}
