package admin

import (
	"context"
	"slices"
	"strings"

	"icebroker/internal/model"
	"icebroker/policy"
)

// Reach is Who, with the other grants that a review of an object must see.
type Reach struct {
	*policy.Holders
	// Unheld reach the object, but nobody has them yet. A chain has no principal role if none holds its catalog role.
	Unheld []policy.Chain
	// Beneath are the grants on what the object holds.
	Beneath []policy.Chain
}

// Reach needs what Who needs.
func (s Session) Reach(ctx context.Context, named model.Securable) (*Reach, error) {
	who, err := s.Who(ctx, named)
	if err != nil {
		return nil, err
	}
	staffed := map[string]bool{}
	for _, holder := range who.Holders {
		for _, chain := range holder.Chains {
			staffed[chain.PrincipalRole] = true
		}
	}
	reach, on, directory := &Reach{Holders: who}, who.Object, s.Caller().Directory()
	holding := teamsHolding(directory)
	for grant, owner := range directory.Grants {
		if grant.Catalog != on.Catalog {
			continue
		}
		teams := holding[grant.RoleName]
		if teams == nil {
			teams = []string{""}
		}
		for _, team := range teams {
			chain := policy.Chain{PrincipalRole: team, CatalogRole: grant.Role, Privilege: grant.Privilege, On: new(grant.On()), Owner: owner}
			switch above := policy.Covers(*chain.On, on); {
			case above && !staffed[team] && len(policy.Effects(grant.Privilege, on.Kind)) > 0:
				reach.Unheld = append(reach.Unheld, chain)
			case !above && policy.Covers(on, *chain.On):
				reach.Beneath = append(reach.Beneath, chain)
			}
		}
	}
	for _, chains := range [][]policy.Chain{reach.Unheld, reach.Beneath} {
		slices.SortFunc(chains, func(a, b policy.Chain) int { return strings.Compare(a.String(), b.String()) })
	}
	return reach, nil
}
