package admin

import (
	"context"

	"icebroker/broker"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// Explain says why a principal may or may not do an operation on an object, which is zero for one on the realm.
// Anyone with a grant in the catalog may ask about themselves; the catalog's and the service's administrators, about anyone.
func (s Session) Explain(ctx context.Context, principal string, op *policy.Operation, named model.Securable) (*policy.Explanation, error) {
	on := broker.Resolve(s.Caller().Directory(), named)
	t := s.explainTask(ctx, on, principal, op.Name)
	if principal == s.Principal() && t.op == policy.ExplainAccess {
		t.op = policy.GetConfig
	}
	return Run(ctx, s, t, func(*model.Directory) (*policy.Explanation, error) {
		return s.Caller().Explain(ctx, principal, op, on)
	})
}

// Who lists everyone whose grants reach an object. The administrator of a namespace may ask about what it holds.
func (s Session) Who(ctx context.Context, named model.Securable) (*policy.Holders, error) {
	on := broker.Resolve(s.Caller().Directory(), named)
	t := s.explainTask(ctx, on)
	if !s.May(ctx, t.op, t.on) && s.May(ctx, policy.ExplainAccess, on) {
		t.on = on
	}
	return Run(ctx, s, t, func(directory *model.Directory) (*policy.Holders, error) {
		return s.Caller().Who(on), catalogEntities.exists(directory, on.Catalog)
	})
}

// explainTask needs the right to explain access in the catalog or, failing that, the right to manage the service.
func (s Session) explainTask(ctx context.Context, on model.Securable, about ...string) Task {
	t := inCatalog(policy.ExplainAccess, on.Catalog)
	if on.Catalog == "" || !s.May(ctx, t.op, t.on) && s.May(ctx, policy.ManageService, model.Securable{}) {
		t = InRealm(policy.ManageService)
	}
	t.object = InRealm(nil, append(about, on.String())...).object
	return t
}

// ListChanges reads the realm's log of administrative changes.
func (s Session) ListChanges(ctx context.Context, query directory.ChangeQuery) (*directory.ChangePage, error) {
	return Run(ctx, s, InRealm(policy.ListChanges), func(*model.Directory) (*directory.ChangePage, error) {
		return s.Broker().Authority().Changes(ctx, s.Realm(), query)
	})
}
