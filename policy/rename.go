package policy

import (
	"context"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// CheckRename refuses a rename after which the caller could read or write more of a table or view than before. Grants
// go by name, so whoever may drop a table could otherwise move it to where they may read it.
func (c *Caller) CheckRename(ctx context.Context, from, to model.Securable) error {
	if err := c.checkNoGain(ctx, from, to); err != nil {
		return err
	}
	// A token may leave out the very role that would gain.
	if principal := c.state.directory.Principals[c.name]; principal != nil && !c.self {
		return c.authority.newCaller(c.state, c.name, c.state.rolesOf(principal)).checkNoGain(ctx, from, to)
	}
	return nil
}

func (c *Caller) checkNoGain(ctx context.Context, from, to model.Securable) error {
	uses := []*Operation{LoadTable, ReadData, WriteData}
	if from.Kind == model.KindView {
		uses = []*Operation{LoadView}
	}
	// Whoever may grant under the new name can give themselves the rest.
	grantsBefore, grantsAfter, err := c.allowsOnBoth(ctx, GrantOn[from.Kind], from, to)
	if err != nil {
		return err
	}
	for _, use := range uses {
		before, after, err := c.allowsOnBoth(ctx, use, from, to)
		if err != nil {
			return err
		}
		if !before && (after || grantsAfter && !grantsBefore) {
			return fault.Forbidden.New("Principal %s may not rename %s to %s: it lacks %s on the %s, and the new name would give it that",
				c.name, from, to, use.Needs()[0], from.Kind)
		}
	}
	return nil
}

func (c *Caller) allowsOnBoth(ctx context.Context, op *Operation, from, to model.Securable) (before, after bool, err error) {
	if before, err = c.Allows(ctx, op, from); err == nil {
		after, err = c.Allows(ctx, op, to)
	}
	return before, after, err
}
