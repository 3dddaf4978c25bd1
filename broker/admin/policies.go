package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// The errors that Polaris's clients expect of policies.
var (
	policyInUse     = fault.Kind{Status: http.StatusBadRequest, Type: "PolicyInUseException"}
	policyOutdated  = fault.Kind{Status: http.StatusConflict, Type: "PolicyVersionMismatchException"}
	policySlotTaken = fault.Kind{Status: http.StatusConflict, Type: "PolicyMappingAlreadyExistsException"}
	noSuchMapping   = fault.Kind{Status: http.StatusNotFound, Type: "NoSuchMappingException"}
)

// ListPolicies returns the names of a namespace's policies, of one type or, if that is empty, of all.
func (s Session) ListPolicies(ctx context.Context, catalog string, namespace model.Namespace, ofType string, page backends.Page) (backends.Listing, error) {
	return broker.Dispatch(ctx, s.Session, policy.ListPolicies, model.NamespaceNamed(catalog, namespace), func(t *broker.Target) (backends.Listing, error) {
		if err := cmp.Or(checkTypeFilter(ofType), checkExists(ctx, t)); err != nil {
			return backends.Listing{}, err
		}
		return t.VisiblePage(ctx, model.KindPolicy, page, func(page backends.Page) (backends.Listing, error) {
			names := slices.DeleteFunc(t.Caller().Directory().PoliciesIn(t.On, ofType), func(name string) bool { return name <= page.Token })
			return page.Cut(names), nil
		})
	})
}

func checkTypeFilter(ofType string) error {
	if ofType == "" {
		return nil
	}
	return model.CheckPolicyType(ofType)
}

// checkExists asks the backend for the target's table, or else for its namespace.
func checkExists(ctx context.Context, t *broker.Target) (err error) {
	switch t.On.Kind {
	case model.KindCatalog:
	case model.KindTable:
		err = t.Backend.Exists(ctx, model.KindTable, t.On.Ident())
	default:
		_, err = t.Backend.LoadNamespace(ctx, t.On.Namespace)
	}
	return err
}

// LoadPolicy returns a policy, which the caller must not change.
func (s Session) LoadPolicy(ctx context.Context, on model.Securable) (*model.Policy, error) {
	return broker.Dispatch(ctx, s.Session, policy.LoadPolicy, on, func(t *broker.Target) (*model.Policy, error) { return policyIn(t, t.Caller().Directory()) })
}

func policyIn(t *broker.Target, directory *model.Directory) (*model.Policy, error) {
	if found := directory.Policies[t.On.Key()]; found != nil {
		return found, nil
	}
	return nil, model.Missing(model.KindPolicy, t.On.Ident())
}

func editPolicies(ctx context.Context, t *broker.Target, edit func(*model.Directory) error) error {
	return t.Broker().Authority().Edit(ctx, t.Realm(), t.Change(t.Operation()), edit)
}

// CreatePolicy adds a policy to a namespace of any backend.
func (s Session) CreatePolicy(ctx context.Context, on model.Securable, created *model.Policy) error {
	return broker.Perform(ctx, s.Session, policy.CreatePolicy, on, func(t *broker.Target) error {
		if err := cmp.Or(created.Check(t.On.Name), checkExists(ctx, t)); err != nil {
			return err
		}
		return editPolicies(ctx, t, func(directory *model.Directory) error {
			if directory.Policies[t.On.Key()] != nil {
				return fault.AlreadyExists.New("Policy already exists: %s", on.Ident())
			}
			directory.Policies[t.On.Key()] = created
			return nil
		})
	})
}

// PolicyUpdate changes the members that it has, if the policy is still at Version.
type PolicyUpdate struct {
	Description *string `json:"description"`
	Content     *string `json:"content"`
	Version     int     `json:"current-policy-version"`
}

// UpdatePolicy returns the policy as it now is.
func (s Session) UpdatePolicy(ctx context.Context, on model.Securable, update PolicyUpdate) (*model.Policy, error) {
	return broker.Dispatch(ctx, s.Session, policy.UpdatePolicy, on, func(t *broker.Target) (updated *model.Policy, err error) {
		err = editPolicies(ctx, t, func(directory *model.Directory) error {
			current, err := policyIn(t, directory)
			if err != nil {
				return err
			}
			if current.Version != update.Version {
				return policyOutdated.New("Policy version mismatch: the request is for version %d, and the policy is at %d", update.Version, current.Version)
			}
			updated = &model.Policy{
				Type: current.Type, Version: current.Version,
				Description: *cmp.Or(update.Description, &current.Description), Content: *cmp.Or(update.Content, &current.Content),
			}
			if *updated != *current {
				updated.Version++
			}
			directory.Policies[t.On.Key()] = updated
			return updated.Check(t.On.Name)
		})
		return updated, err
	})
}

// DropPolicy drops a policy with the grants made on it through the API. One that is attached needs detachAll.
func (s Session) DropPolicy(ctx context.Context, on model.Securable, detachAll bool) error {
	return broker.Perform(ctx, s.Session, policy.DropPolicy, on, func(t *broker.Target) error {
		return editPolicies(ctx, t, func(directory *model.Directory) error {
			if _, err := policyIn(t, directory); err != nil {
				return err
			}
			key, before := t.On.Key(), len(directory.Attachments)
			maps.DeleteFunc(directory.Attachments, func(_ model.PolicySlot, a *model.Attachment) bool { return a.Policy == key })
			if len(directory.Attachments) < before && !detachAll {
				return policyInUse.New("Policy %s is still attached; detach it first, or set detach-all", on.Ident())
			}
			delete(directory.Policies, key)
			directory.MoveBound(t.On, nil)
			return nil
		})
	})
}

// AttachPolicy attaches a policy to its catalog, or to a namespace or table in it. Attaching it again replaces the
// parameters. The attachment follows renames and drops made through the broker.
func (s Session) AttachPolicy(ctx context.Context, on, target model.Securable, parameters map[string]string) error {
	return broker.Perform(ctx, s.Session, policy.AttachPolicy, on, func(t *broker.Target) error {
		if model.PropertiesSize(parameters) > model.MaxPolicySize {
			return fault.BadRequest.New("An attachment's parameters may have at most %d KiB", model.MaxPolicySize>>10)
		}
		to, err := t.AuthorizeAlso(ctx, policy.AttachPolicyTo[target.Kind], target)
		if err == nil {
			err = checkExists(ctx, to)
		}
		if err != nil {
			return err
		}
		return editSlot(ctx, t, to, func(directory *model.Directory, slot model.PolicySlot) error {
			if held := directory.Attachments[slot]; held != nil && held.Policy != t.On.Key() {
				return policySlotTaken.New("Another policy of type %s is attached to %s", slot.Type, target)
			}
			directory.Attachments[slot] = &model.Attachment{Policy: t.On.Key(), Parameters: parameters}
			return nil
		})
	})
}

// DetachPolicy works also when the target was dropped behind the broker's back.
func (s Session) DetachPolicy(ctx context.Context, on, target model.Securable) error {
	return broker.Perform(ctx, s.Session, policy.DetachPolicy, on, func(t *broker.Target) error {
		from, err := t.AuthorizeAlso(ctx, policy.DetachPolicyFrom[target.Kind], target)
		if err != nil {
			return err
		}
		return editSlot(ctx, t, from, func(directory *model.Directory, slot model.PolicySlot) error {
			if held := directory.Attachments[slot]; held == nil || held.Policy != t.On.Key() {
				return noSuchMapping.New("Policy %s is not attached to %s", on.Ident(), target)
			}
			delete(directory.Attachments, slot)
			return nil
		})
	})
}

func editSlot(ctx context.Context, t *broker.Target, target *broker.Target, edit func(*model.Directory, model.PolicySlot) error) error {
	return editPolicies(ctx, t, func(directory *model.Directory) error {
		attached, err := policyIn(t, directory)
		if err != nil {
			return err
		}
		return edit(directory, model.PolicySlot{Target: target.On.Key(), Type: attached.Type})
	})
}

// ApplicablePolicy is a policy that governs an object.
type ApplicablePolicy struct {
	model.Policy
	model.Ident
	// Inherited is set if the policy is attached above the object.
	Inherited bool
}

// ApplicablePolicies returns, for each type or for the one given, the policy that is attached nearest to an object.
func (s Session) ApplicablePolicies(ctx context.Context, on model.Securable, ofType string) ([]ApplicablePolicy, error) {
	return broker.Dispatch(ctx, s.Session, policy.ApplicablePoliciesOn[on.Kind], on, func(t *broker.Target) (applicable []ApplicablePolicy, _ error) {
		if err := cmp.Or(checkTypeFilter(ofType), checkExists(ctx, t)); err != nil {
			return nil, err
		}
		lineage := []model.ObjectKey{t.On.Key()}
		for depth := len(t.On.Namespace); depth > 0; depth-- {
			lineage = append(lineage, model.NamespaceNamed(t.On.Catalog, t.On.Namespace[:depth]).Key())
		}
		lineage = append(lineage, model.CatalogNamed(t.On.Catalog).Key())
		directory := t.Caller().Directory()
		for _, policyType := range model.PolicyTypes {
			for _, target := range lineage {
				if held := directory.Attachments[model.PolicySlot{Target: target, Type: policyType}]; held != nil && cmp.Or(ofType, policyType) == policyType {
					applicable = append(applicable, ApplicablePolicy{*directory.Policies[held.Policy], held.Policy.Securable().Ident(), target != lineage[0]})
					break
				}
			}
		}
		return applicable, nil
	})
}
