package admin

import (
	"context"

	"icebroker/internal/model"
	"icebroker/policy"
)

// MembershipOwner names the file that declares a membership, to a caller who may list memberships. Like May, it lets
// a page leave out what would be refused.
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
