package console

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"icebroker/internal/fault"
)

// action is something that a form asks for, under the parameter "do".
type action struct {
	run func(*page) error
	// done is the notice after success. Without one, the page is shown at once, with what run put on it.
	done string
	// fields are the inputs to blame for a refusal: the first one that the form has.
	fields []string
	// confirm is a question to ask first, and its consequence on a second line. ${name} stands for a parameter.
	confirm string
	// preview adds to the question what is about to happen.
	preview func(*page, *confirmation) error
	// reads marks an action that stores nothing.
	reads bool
}

var actions = map[string]action{
	"test-catalog":  {run: testCatalog, reads: true},
	"check-catalog": {run: checkCatalog, reads: true},
	"save-catalog":  {run: saveCatalog, done: "The catalog is saved."},
	"save-anyway":   {run: saveCatalog, done: "The catalog is saved."},
	"delete-catalog": {run: deleteCatalog, done: "The catalog is deleted.",
		confirm: "Delete the catalog ${catalog}?\nIts roles, grants and policies go with it, and engines can no longer name it. No table or file is touched."},

	"undrop": {run: undrop, done: "It is back."},
	"adopt": {run: adopt, done: "The directory is adopted.", preview: previewAdoption,
		confirm: "Adopt ${place}?\nEveryone with access to ${table} will get the same access to every file in this directory."},
	"plan-move": {run: startMove, done: "The dry run has begun.", fields: []string{"to"}},
	"move": {run: startMove, done: "The move has begun.",
		confirm: "Move ${from} to ${to}?\nNo file is copied. Forwards under the old names keep the broker's engines working; other clients of the old catalog lose the tables."},

	"create-principal": {run: createPrincipal, fields: []string{"principal"}},
	"rotate-secret": {run: rotateSecret,
		confirm: "Rotate the secret of ${principal}?\nWhen root does this, the old secret and its tokens stop working at once. When principals rotate their own, these last until the next rotation."},
	"delete-principal": {run: deletePrincipal, done: "The principal is deleted.",
		confirm: "Delete the principal ${principal}?\nIts secret and its tokens stop working at once."},

	"create-role": {run: createRole, done: "The role is created.", fields: []string{"role"}},
	"delete-role": {run: deleteRole, done: "The role is deleted.",
		confirm: "Delete the principal role ${role}?\nIts members lose all the access that they have through it."},
	"add-member": {run: addMember, done: "The principal is in the role.", fields: []string{"principal", "role"}},
	"remove-member": {run: removeMember, done: "The principal is out of the role.",
		confirm: "Remove ${principal} from ${role}?\nIt loses all the access that it has through this role."},

	"create-catalog-role": {run: createCatalogRole, done: "The role is created.", fields: []string{"catalog-role"}},
	"delete-catalog-role": {run: deleteCatalogRole, done: "The role is deleted.",
		confirm: "Delete the catalog role ${catalog-role}?\nIts grants go with it."},
	"assign": {run: assign, done: "The role is assigned.", fields: []string{"role"}, preview: previewAssignment,
		confirm: "Assign ${catalog-role} to ${role}?\nIts members gain every grant of this catalog role, and any that is added later."},
	"unassign": {run: unassign, done: "The role is taken away.",
		confirm: "Revoke ${catalog-role} from ${role}?\nIts members lose all the access that they have through this catalog role."},

	"grant": {run: grant, done: "Access is granted.", fields: []string{"privilege"}, preview: previewGrant,
		confirm: "Grant ${privilege} to ${role}${catalog-role}?"},
	"revoke": {run: revoke, done: "The grant is revoked.",
		confirm: "Revoke ${privilege} from ${catalog-role}?\nEveryone who holds this role loses the privilege on ${object}."},
}

// confirmation asks before an action, and sends its form again.
type confirmation struct {
	Question, Consequence, Verb string
	Form                        url.Values
	// Gives is set if the action adds grants, which Gains lists.
	Gives bool
	Gains []gain
}

// fieldError is an error that one field caused.
type fieldError struct {
	error
	field string
}

func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return fieldError{err, field}
}

func (b fieldError) Unwrap() error { return b.error }

// act runs the action of a posted form.
func (p *page) act() {
	name := p.r.PostForm.Get("do")
	chosen, known := actions[name]
	if !known {
		p.refuse("", fault.BadRequest.New("The form names no action"))
		return
	}
	var err error
	switch {
	case chosen.confirm != "" && p.r.PostForm.Get("confirmed") == "":
		err = chosen.ask(p)
	case chosen.reads:
		err = chosen.run(p)
	default:
		if err = p.once(chosen.run); err == nil && chosen.done != "" {
			next, _ := url.Parse(cmp.Or(p.next, p.With())) // both come from link
			query := next.Query()
			query.Set("done", p.proofOf(name))
			p.next = linkWith(strings.TrimPrefix(next.Path, Base), query)
		}
	}
	if err != nil {
		p.next = ""
		p.refuse(chosen.fieldOf(p, err), err)
	}
}

func (a action) ask(p *page) error {
	question, consequence, _ := strings.Cut(a.confirm, "\n")
	verb, _, _ := strings.Cut(question, " ")
	asked := confirmation{Question: os.Expand(question, p.typed), Consequence: os.Expand(consequence, p.typed), Verb: verb, Form: p.r.PostForm}
	if a.preview != nil {
		if err := a.preview(p, &asked); err != nil {
			return err
		}
	}
	p.Data["Confirm"] = asked
	return nil
}

func (a action) fieldOf(p *page, err error) string {
	if !fault.IsRefusal(err) || errors.Is(err, fault.Forbidden) {
		return ""
	}
	if cause, found := errors.AsType[fieldError](err); found {
		return cause.field
	}
	if i := slices.IndexFunc(a.fields, p.r.PostForm.Has); i >= 0 {
		return a.fields[i]
	}
	return ""
}

// button is a form that only has a button.
type button struct {
	Label string
	Form  url.Values
}

func newButton(label, action string, namesAndValues ...string) button {
	return button{label, pairs(append(namesAndValues, "do", action)...)}
}
