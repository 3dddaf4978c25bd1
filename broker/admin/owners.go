package admin

import (
	"context"

	"icebroker/internal/model"
	"icebroker/policy"
)

// MembershipOwner returns the owner of the file that declares a membership, so that a page offers no change that would
// be refused. It is empty if no file does, or if the caller may not list memberships.
func (s Session) MembershipOwner(ctx context.Context, membership model.Membership) model.Owner {
	if !s.May(ctx, policy.ListMembers, model.Securable{}) {
		return ""
	}
	return s.Caller().Directory().Memberships[membership]
}

// AssignmentOwner is MembershipOwner for an assignment.
func (s Session) AssignmentOwner(ctx context.Context, assignment model.Assignment) model.Owner {
	if !s.May(ctx, policy.ListAssignees, model.CatalogNamed(assignment.Catalog)) {
		return ""
	}
	return s.Caller().Directory().Assignments[assignment]
}
