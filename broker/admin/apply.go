package admin

import (
	"context"
	"slices"
	"strings"

	"icebroker/broker/admin/reconcile"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// The operations that the change log shows for a file that a client sent, and for a server's own.
const (
	ApplyOperation     = "APPLY"
	applyFileOperation = "APPLY_FILE"
)

// Declaration is one owner's file, as a client sends it.
type Declaration struct {
	Declared conf.Realm `json:"declared"`
	Prune    bool       `json:"prune,omitempty"`
	TakeOver bool       `json:"take-over,omitempty"`
	// WithoutSecrets plans as if each secret were the stored one, or a new one where none is stored.
	WithoutSecrets bool `json:"without-secrets,omitempty"`
	// StrandTables allows settings that leave existing tables outside the allowed locations.
	StrandTables bool `json:"strand-tables,omitempty"`
}

// Plan says what Apply would change, or why it would refuse.
func (s Session) Plan(ctx context.Context, file *Declaration) (*reconcile.Plan, error) {
	op := s.ReviewOperation(ctx)
	// A plan that compared a reviewer's secrets with the stored ones would confirm guesses.
	if file.WithoutSecrets || op == policy.ReviewService {
		file = &Declaration{Declared: *file.Declared.Masked(), Prune: file.Prune, TakeOver: file.TakeOver, WithoutSecrets: true}
	}
	return s.reconcile(ctx, op, "PLAN", file, false)
}

// ReviewOperation is the operation under which the caller plans and exports.
func (s Session) ReviewOperation(ctx context.Context) *policy.Operation {
	if s.May(ctx, policy.ManageService, model.Securable{}) {
		return policy.ManageService
	}
	return policy.ReviewService
}

// Apply brings the realm in line with a file, in one transaction, and says what changed.
func (s Session) Apply(ctx context.Context, file *Declaration) (*reconcile.Plan, error) {
	if file.WithoutSecrets {
		return nil, s.RefuseInput(ctx, policy.ManageService, "", fault.BadRequest.New("Only a plan can do without secrets"))
	}
	return s.reconcile(ctx, policy.ManageService, ApplyOperation, file, true)
}

func (s Session) reconcile(ctx context.Context, op *policy.Operation, operation string, file *Declaration, save bool) (*reconcile.Plan, error) {
	declared := &file.Declared
	options := reconcile.Options{
		Prune: file.Prune, TakeOver: file.TakeOver, WithoutSecrets: file.WithoutSecrets,
		Admit: func(old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
			return s.Caller().AdmitSettings(old, next)
		},
	}
	return Run(ctx, s, InRealm(op, operation, string(declared.Owner)), func(current *model.Directory) (plan *reconcile.Plan, err error) {
		if err := invalid(declared.CheckDeclaration()); err != nil {
			return nil, err
		}
		var next *model.Directory
		var unsurveyed []string
		if !file.WithoutSecrets {
			unsurveyed = s.refreshInventories(ctx, current.Catalogs, declaredCatalogs(declared))
		}
		err = editFromFile(ctx, s.Broker(), s.Realm(), s.Change(operation), save, func(directory *model.Directory) error {
			if next, plan, err = reconcile.Reconcile(directory, declared, options); err != nil {
				return err
			}
			if save && len(plan.Unpruned) > 0 {
				return fault.Validation.New("The file no longer has catalog %s, and removing a catalog needs --prune; nothing was applied",
					strings.Join(plan.Unpruned, ", "))
			}
			if plan.Stranded, err = strandedBy(ctx, s.Broker(), directory.Catalogs, next.Catalogs, declared.StrandTables...); err != nil {
				return err
			}
			if err := refuseStranding(plan.Stranded, "--strand-tables"); err != nil && save && !file.StrandTables {
				return err
			}
			plan.Warnings = append(plan.Warnings, reconcile.OwnerWarnings(directory, declared, plan, options)...)
			reconcile.VersionOf(declared).RecordSent(next, declared.Owner)
			*directory = *next
			return nil
		})
		if err != nil {
			return nil, err
		}
		if file.WithoutSecrets {
			plan.Warnings = append(plan.Warnings, "this plan is without secrets: it shows no change of a secret's value, and has asked no upstream")
		} else {
			plan.Warnings = slices.Concat(plan.Warnings, unsurveyed, s.warnOfMissingObjects(ctx, next, declared))
		}
		// A reviewer may not see tables, and learns only how many.
		for i := range plan.Stranded {
			if !s.May(ctx, policy.ManageService, model.Securable{}) {
				plan.Stranded[i].Tables = nil
			}
		}
		maskProperties(plan)
		return plan, nil
	})
}

func declaredCatalogs(declared *conf.Realm) map[string]*model.Catalog {
	catalogs := map[string]*model.Catalog{}
	for name, catalog := range declared.Catalogs {
		catalogs[name] = &model.Catalog{CatalogSettings: catalog.CatalogSettings}
	}
	return catalogs
}

func maskProperties(plan *reconcile.Plan) {
	for _, change := range plan.Changes {
		for i, field := range change.Fields {
			if key, found := strings.CutPrefix(field.Key, "properties."); found && model.IsSecretProperty(key) {
				change.Fields[i] = field.Masked()
			}
		}
	}
}

// Export describes one owner's objects, or the whole realm if owner is empty, with secrets masked.
func (s Session) Export(ctx context.Context, owner model.Owner) (*conf.Realm, error) {
	return Run(ctx, s, InRealm(s.ReviewOperation(ctx), "EXPORT", string(owner)), func(directory *model.Directory) (*conf.Realm, error) {
		if owner != "" && directory.Sources[owner] == nil {
			return nil, fault.NotFound.New("No file with owner %q has been applied; the owners are %v", owner, reconcile.Owners(directory))
		}
		return reconcile.Export(directory, owner).Masked(), nil
	})
}
