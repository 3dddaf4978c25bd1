package broker

import (
	"context"
	"errors"
	"maps"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/vending"
)

// operationsOn names the operations that tables and views have in common.
var operationsOn = map[model.Kind]struct {
	list, exists, load, create, register, drop, rename, renameInto, undrop *policy.Operation
}{
	model.KindTable: {
		policy.ListTables, policy.TableExists, policy.LoadTable, policy.CreateTable,
		policy.RegisterTable, policy.DropTable, policy.RenameTable, policy.RenameTableInto, policy.UndropTable,
	},
	model.KindView: {
		policy.ListViews, policy.ViewExists, policy.LoadView, policy.CreateView,
		policy.RegisterView, policy.DropView, policy.RenameView, policy.RenameViewInto, policy.UndropView,
	},
}

// Loaded is one state of a table or view, with what the caller needs to reach its files.
type Loaded struct {
	*backends.Object
	// Grant is nil unless the caller asked for storage access and there is some to give.
	Grant *vending.Grant
	// StorageConfig holds client settings for the table's storage when there is no Grant.
	StorageConfig map[string]string
	// Withheld marks a commit's answer to a caller who may not load the table. Its Object is blank.
	Withheld bool

	revision string
	id       model.Ident
}

// Settings returns the client settings of an answer without a Grant.
func (l *Loaded) Settings() map[string]string {
	if len(l.Restrictions) == 0 {
		return l.StorageConfig
	}
	all := maps.Clone(l.Restrictions)
	maps.Copy(all, l.StorageConfig)
	return all
}

// Tag identifies the whole answer, so that a client never keeps old settings or an expiring credential. It is empty
// if the answer must not be reused.
func (l *Loaded) Tag() string {
	switch {
	case l.ETag == "" || l.Grant != nil && l.Grant.Tag == "":
		return ""
	case l.Grant != nil:
		return l.ETag + "." + l.revision + "." + l.Grant.Tag
	}
	return l.ETag + "." + l.revision
}

// MetadataKey identifies Metadata among those of every catalog, or is empty for a staged table.
func (l *Loaded) MetadataKey() string {
	if l.ETag == "" {
		return ""
	}
	return l.revision + "/" + l.ETag + "\x00" + l.id.Key()
}

// LoadOptions shape a load.
type LoadOptions struct {
	RefsOnly bool
	Access   Delegation
}

// Load returns a table or view.
func (s *Session) Load(ctx context.Context, on model.Securable, options LoadOptions) (*Loaded, error) {
	loaded, err := s.load(ctx, on, options)
	// Engines probe for a view before a table, or the reverse, and go on only after a 404.
	if errors.Is(err, fault.Forbidden) {
		if absence := s.Exists(ctx, on); fault.IsAbsent(absence) {
			return nil, absence
		}
	}
	return loaded, err
}

func (s *Session) load(ctx context.Context, on model.Securable, options LoadOptions) (*Loaded, error) {
	return Dispatch(ctx, s, operationsOn[on.Kind].load, on, func(t *Target) (*Loaded, error) { return t.Load(ctx, options) })
}

// Load returns the target's table or view.
func (t *Target) Load(ctx context.Context, options LoadOptions) (*Loaded, error) {
	relay, err := t.relayLevel(ctx, options.Access)
	var object *backends.Object
	if err == nil {
		object, err = t.Backend.Load(ctx, t.On.Kind, t.On.Ident(), backends.LoadOptions{RefsOnly: options.RefsOnly, Relay: relay, Mechanism: options.Access.mechanism()})
	}
	if err == nil {
		err = t.checkAssumed(object)
	}
	if err != nil {
		return nil, t.viewsOptional(err)
	}
	return t.deliver(ctx, object, options.Access, relay)
}

// Exists returns nil, or the error for a missing table or view.
func (s *Session) Exists(ctx context.Context, on model.Securable) error {
	return Perform(ctx, s, operationsOn[on.Kind].exists, on, func(t *Target) error {
		return t.viewsOptional(t.Backend.Exists(ctx, t.On.Kind, t.On.Ident()))
	})
}

// viewsOptional answers the probes for views that engines make through a mount, even on a backend that has none.
func (t *Target) viewsOptional(err error) error {
	if t.On.Kind == model.KindView && errors.Is(err, fault.Unsupported) {
		return model.Missing(model.KindView, t.On.Ident())
	}
	return err
}

func (t *Target) loaded(object *backends.Object) *Loaded {
	if summary, err := object.Summary(); err == nil {
		t.entry.Subjects[0].UUID = summary.UUID
	}
	return &Loaded{Object: object, revision: t.Settings().Revision, id: t.On.Ident()}
}

// ReportMetrics takes an engine's report of a scan, or of a commit.
func (s *Session) ReportMetrics(ctx context.Context, on model.Securable, ofCommit bool, report []byte) error {
	op := policy.ReportScanMetrics
	if ofCommit {
		op = policy.ReportCommitMetrics
	}
	return Perform(ctx, s, op, on, func(t *Target) error { return t.Backend.ReportMetrics(ctx, t.On.Ident(), report) })
}
