package policy

import (
	"maps"

	"icebroker/internal/model"
)

// AsIfBound returns the caller as it would be if a name had these grants in place of those that are bound to it now. Rights
// on a dropped table are judged so, because its name may have passed to another.
func (c *Caller) AsIfBound(on model.Securable, bound model.Bound) *Caller {
	if c.system || len(bound.Grants) == 0 && !c.state.directory.HasBound(on) {
		return c
	}
	imagined := *c.state.directory
	imagined.Grants, imagined.Attachments = maps.Clone(imagined.Grants), nil
	imagined.MoveBound(on, nil)
	imagined.Bind(on, model.Bound{Grants: bound.Grants})
	other := *c
	other.state = newSnapshot(c.state.realm, &imagined)
	other.trees = c.authority.newCaller(other.state, c.name, c.roles).trees
	return &other
}
