package broker

import (
	"context"
	"errors"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Target is the object of an authorized operation, with its catalog open. Only Dispatch makes one.
type Target struct {
	*Session
	*registry.Catalog
	// Backend is the catalog's own, which is watched if the operation may change something.
	Backend backends.Backend
	permit  policy.Permit
	// On is the object as its backend names it: beyond any mounts, and folded.
	On    model.Securable
	entry *history.Entry
	// staged is the record of the table that the request has staged, if it has.
	staged *locations.Table
	// route says whether On was reached through a forward.
	route forwarded
}

// maxTries bounds how often a request starts again because its table was moved under it.
const maxTries = 5

// Dispatch resolves an object, authorizes an operation on it, opens its backend, runs do and audits the outcome.
func Dispatch[T any](ctx context.Context, s *Session, op *policy.Operation, on model.Securable, do func(*Target) (T, error)) (T, error) {
	var result T
	err := s.Audit(ctx, op.Name, "", func(entry *history.Entry) error {
		for tries := 1; ; tries++ {
			t, err := s.open(ctx, op, on, entry)
			if err != nil {
				return s.asNamed(on, err)
			}
			entry.Outcome = ""
			if result, err = do(t); err == nil || tries == maxTries || !t.shouldRetry(ctx, op, err) || s.Refresh(ctx) != nil {
				return s.asNamed(on, t.explainReadOnly(ctx, op, err))
			}
			s.checksForwards = true
		}
	})
	return result, err
}

// Perform is Dispatch for an operation with no result.
func Perform(ctx context.Context, s *Session, op *policy.Operation, on model.Securable, do func(*Target) error) error {
	_, err := Dispatch(ctx, s, op, on, func(t *Target) (struct{}, error) { return struct{}{}, do(t) })
	return err
}

func (s *Session) open(ctx context.Context, op *policy.Operation, named model.Securable, entry *history.Entry) (*Target, error) {
	if err := checkNames(named); err != nil {
		return nil, s.authorizeThen(ctx, named.Catalog, err)
	}
	t, err := s.openResolved(ctx, op, named, Resolve(s.caller.Directory(), named), entry)
	if err != nil || t.Speller == nil || t.route.UUID != "" {
		return t, err
	}
	own, err := t.ownSpelling(ctx, op)
	if err != nil {
		entry.Outcome = ""
		return nil, err
	}
	if sameName(own, t.On) {
		return t, nil
	}
	if t, err = s.openResolved(ctx, op, named, own, entry); fault.IsAbsent(err) {
		return nil, absent(op, named)
	}
	return t, err
}

// ownSpelling returns the target as its upstream lists it, which is how grants, policies and settings name it.
func (t *Target) ownSpelling(ctx context.Context, op *policy.Operation) (model.Securable, error) {
	commits := op.Name == policy.UpdateTable.Name || op == policy.CommitTransaction || op == policy.ReplaceView
	afresh := !commits && !history.Reads(op.Name)
	if op != operationsOn[t.On.Kind].renameInto {
		return t.Speller.Spell(ctx, t.On, afresh)
	}
	// A rename may change nothing but the case of a name.
	own, err := t.Speller.Spell(ctx, model.NamespaceNamed(t.On.Catalog, t.On.Namespace), afresh)
	own.Kind, own.Name = t.On.Kind, t.On.Name
	return own, err
}

// openResolved authorizes an operation on the object that a name resolved to, and opens its catalog.
func (s *Session) openResolved(ctx context.Context, op *policy.Operation, named, on model.Securable, entry *history.Entry) (*Target, error) {
	entry.Object, entry.Subjects = on.String(), []history.Subject{{Securable: on}}
	if catalog := s.caller.Directory().Catalogs[on.Catalog]; catalog != nil {
		entry.Catalog, entry.Backend = catalog.Name, registry.Type(catalog)
	}
	if err := s.CompletePendingMoves(ctx, on); err != nil {
		return nil, err
	}
	permit, err := s.authorize(ctx, op, named, on)
	if err == nil {
		err = checkCatalogAllows(op, permit, on)
	}
	if err != nil {
		return nil, err
	}
	catalog, err := s.broker.catalogs.Open(permit)
	if err != nil {
		return nil, err
	}
	t := &Target{Session: s, Catalog: catalog, permit: permit, On: on, entry: entry}
	if err := t.follow(ctx, op); err != nil {
		return nil, err
	}
	if t.Backend = t.Catalog.Backend; !history.Reads(op.Name) {
		t.watch(t.Backend)
	}
	return t, nil
}

// watch has the changes that the request makes through a backend recorded.
func (t *Target) watch(backend backends.Backend) { t.Backend = t.watcher(backend) }

func (t *Target) watcher(backend backends.Backend) *changes.Watcher {
	return &changes.Watcher{
		Backend: backend, Catalog: t.Catalog, Definition: t.Settings(), Entry: t.entry, Archives: t.broker.history.Archive != nil,
		Announcer: t.broker.outbox.Announcer(t.caller.Directory(), t.entry, t.On.Catalog),
	}
}

// AuthorizeAlso authorizes a further operation of the same request, such as a rename's destination, in the same catalog.
func (t *Target) AuthorizeAlso(ctx context.Context, op *policy.Operation, named model.Securable) (*Target, error) {
	var entry history.Entry
	other, err := t.open(ctx, op, named, &entry)
	t.entry.AddObject(&entry)
	if err != nil {
		t.entry.Outcome = history.Denied
		return nil, t.asNamed(named, err)
	}
	if other.Catalog != t.Catalog {
		return nil, fault.BadRequest.New("%s and %s are in different catalogs, and no change can span two backends", t.On, other.On)
	}
	other.entry, other.Backend = t.entry, t.Backend
	return other, nil
}

// require authorizes a further operation on the target's own object.
func (t *Target) require(ctx context.Context, op *policy.Operation) error {
	_, err := t.caller.Authorize(ctx, op, t.On)
	return err
}

// Operation names what was authorized.
func (t *Target) Operation() string { return t.entry.Operation }

// Settings are those of the catalog that holds the object.
func (t *Target) Settings() *model.Catalog { return t.permit.Catalog() }

// Refuse passes on an error that came up before any operation did, such as a malformed body. It is audited, and a
// caller with no business in the catalog learns only that.
func (s *Session) Refuse(ctx context.Context, catalog string, err error) error {
	if s.decided || !fault.IsRefusal(err) {
		return err
	}
	return s.Audit(ctx, "DECODE", "", func(*history.Entry) error { return s.authorizeThen(ctx, catalog, err) })
}

func (s *Session) authorizeThen(ctx context.Context, catalog string, err error) error {
	if model.CheckName(catalog) != nil {
		return err
	}
	if denial := s.CheckEntry(ctx, catalog); denial != nil {
		return denial
	}
	return err
}

func checkNames(on model.Securable) error {
	err := errors.Join(model.CheckName(on.Catalog), on.Namespace.Check())
	if err == nil && on.Kind != model.KindCatalog && on.Kind != model.KindNamespace {
		err = model.CheckName(on.Name)
	}
	return err
}
