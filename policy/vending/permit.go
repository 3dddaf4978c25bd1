package vending

import (
	"context"

	"icebroker/internal/fault"
	"icebroker/policy"
)

// Vend returns access to a table's locations at the permit's level. The result is shared and never changes.
func (v *Vendor) Vend(ctx context.Context, permit policy.Permit, request Request) (*Grant, error) {
	who, err := v.callerOf(permit)
	if err != nil {
		return nil, err
	}
	return v.vend(ctx, who, request)
}

// Sign signs an S3 request that stays inside a table's locations and within the permit's level. In the
// directories of readOnly it signs only reads and listings. It takes any number of directories.
func (v *Vendor) Sign(ctx context.Context, permit policy.Permit, locations, readOnly []string, request SignRequest) (*SignResponse, error) {
	who, err := v.callerOf(permit)
	if err != nil {
		return nil, err
	}
	return v.sign(ctx, who, locations, readOnly, request)
}

func (v *Vendor) callerOf(permit policy.Permit) (caller, error) {
	if !permit.CanReadData() && !permit.CanWriteData() || permit.Catalog().ID != v.catalog.ID {
		return caller{}, fault.Forbidden.New("Access to a table's files needs TABLE_READ_DATA or TABLE_WRITE_DATA")
	}
	return caller{permit.Principal(), permit.CanWriteData()}, nil
}
