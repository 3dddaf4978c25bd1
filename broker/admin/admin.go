// Package admin changes and describes a realm: its principals, roles, grants, catalogs and policies.
//
// A Session offers these operations to the caller of a broker.Session. Each is a Task, which Run authorizes and audits.
// Session.Plan and Session.Apply reconcile a realm with a file that a client sends, and a ServerFile does so with the
// server's own. Package reconcile works out the differences.
//
// It may import broker and the layers beneath it, but not inspect or the APIs.
package admin

import (
	"context"
	"net/http"
	"strings"

	"icebroker/broker"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// errDeclared refuses a change to something that a file owns.
var errDeclared = fault.Kind{Status: http.StatusConflict, Type: "DeclaredInFileException"}

// Session offers the administrative operations to one caller.
type Session struct{ *broker.Session }

// As returns the administrative operations of a session.
func As(session *broker.Session) Session { return Session{session} }

// Task is an administrative operation and its object.
type Task struct {
	op *policy.Operation
	// on is a catalog or something in one, or zero for an operation on the realm.
	on model.Securable
	// object is for the audit line.
	object string
}

// InRealm is a task on the realm itself. The object is for the audit line.
func InRealm(op *policy.Operation, object ...string) Task {
	return Task{op: op, object: strings.Join(object, ", ")}
}

func inCatalog(op *policy.Operation, catalog string, object ...string) Task {
	return Task{op, model.CatalogNamed(catalog), strings.Join(append([]string{catalog}, object...), ", ")}
}

// Run authorizes a task, runs do and audits the outcome. It opens no backend.
func Run[T any](ctx context.Context, s Session, t Task, do func(*model.Directory) (T, error)) (T, error) {
	var result T
	err := s.Audit(ctx, t.op.Name, t.object[:min(len(t.object), 4*model.MaxNameLength)], func(entry *history.Entry) error {
		if s.Caller().Directory().Catalogs[t.on.Catalog] != nil {
			entry.Subjects = []history.Subject{{Securable: t.on}}
		}
		permit, err := s.Caller().Authorize(ctx, t.op, t.on)
		if err != nil {
			return err
		}
		if entry.Outcome = ""; permit.Catalog() != nil {
			entry.Catalog = t.on.Catalog
		}
		result, err = do(s.Caller().Directory())
		return err
	})
	return result, err
}

// runEdit is Run for a task that edits the directory. It returns the directory as the edit left it.
func (s Session) runEdit(ctx context.Context, t Task, edit func(*model.Directory) error) (*model.Directory, error) {
	return Run(ctx, s, t, func(*model.Directory) (*model.Directory, error) {
		return s.editDirectory(ctx, t, s.Change(t.op.Name), edit)
	})
}

func (s Session) editDirectory(ctx context.Context, t Task, change directory.Change, edit func(*model.Directory) error) (*model.Directory, error) {
	var edited *model.Directory
	err := s.Broker().Authority().Edit(ctx, s.Realm(), change, func(directory *model.Directory) error {
		// The permit is for the catalog that the request began with, not for a later one of that name.
		if permitted := s.Caller().Directory().Catalogs[t.on.Catalog]; permitted != nil {
			if now := directory.Catalogs[t.on.Catalog]; now == nil || now.ID != permitted.ID {
				return fault.NoSuchCatalog.New("Catalog does not exist: %s", t.on.Catalog)
			}
		}
		edited = directory
		return edit(directory)
	})
	if err != nil {
		return nil, err
	}
	// The console shows the result in this same session. Refresh fails, harmlessly, if the edit ended the caller's token.
	_ = s.Refresh(ctx)
	return edited, nil
}

// runEditWithoutResult is runEdit for a task with no result.
func (s Session) runEditWithoutResult(ctx context.Context, t Task, edit func(*model.Directory) error) error {
	_, err := s.runEdit(ctx, t, edit)
	return err
}

// RefuseInput returns the error for bad input to an operation, and audits it. A caller who may not do the operation
// gets the denial instead. catalog is empty for an operation on the realm.
func (s Session) RefuseInput(ctx context.Context, op *policy.Operation, catalog string, refusal error) error {
	if s.Audited() {
		return refusal
	}
	_, err := Run(ctx, s, inCatalog(op, catalog), func(*model.Directory) (any, error) { return nil, refusal })
	return err
}

// RefuseUnless returns the denial of an operation in a catalog, and audits it. It records nothing for one who may.
func (s Session) RefuseUnless(ctx context.Context, op *policy.Operation, catalog string) error {
	if _, err := s.Caller().Authorize(ctx, op, model.CatalogNamed(catalog)); err != nil {
		return s.RefuseInput(ctx, op, catalog, err)
	}
	return nil
}

func refuseOwned(owner model.Owner, noun string, name any) error {
	if owner == "" {
		return nil
	}
	return errDeclared.New("The %s %v is declared in the file with owner %q; change it there", noun, name, owner)
}

// invalid turns the mistakes in some settings into one refusal.
func invalid(problems settings.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	var lines []string
	for _, problem := range problems {
		lines = append(lines, strings.TrimPrefix(strings.Join(problem.Path, ".")+": "+problem.Message, ": "))
	}
	return fault.BadRequest.New("Invalid settings: %s", strings.Join(lines, "; "))
}
