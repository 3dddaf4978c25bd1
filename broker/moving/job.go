package moving

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/jobs"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/directory"
	"icebroker/policy/locations"
)

const (
	workers          = 4
	progressInterval = 500 * time.Millisecond
	// maxProblems bounds a stored report.
	maxProblems = 1000
)

// Parts are what a Mover needs of the broker.
type Parts struct {
	Store     store.Store
	Cache     *cache.Cache
	Inventory *locations.Inventory
	Authority *policy.Authority
	Jobs      *jobs.Queue
	// Open returns nil for a catalog that has been deleted.
	Open func(ctx context.Context, realm, catalogID string) (*registry.Catalog, error)
	// Moved records a move that has happened. After a crash it may be told twice.
	Moved func(ctx context.Context, realm string, f *Forward, state *locations.State) error
}

// Mover moves objects, and keeps their forwards, in every realm.
type Mover struct {
	Parts
	moves *jobs.Kind
}

// New returns a Mover that moves nothing until StartJobs.
func New(parts Parts) *Mover {
	m := &Mover{Parts: parts}
	m.moves = &jobs.Kind{Name: "moves", Run: m.run}
	return m
}

// StartJobs starts the moves that are queued, and resumes those that were cut short.
func (m *Mover) StartJobs() { m.Jobs.Register(m.moves) }

// Order is a move of a table, a view, or a namespace or catalog with all that lies beneath it.
type Order struct {
	ID          string          `json:"id"`
	Source      model.Securable `json:"source"`
	Destination model.Securable `json:"destination"`
	// DestinationID is the id of the destination's catalog.
	DestinationID string `json:"destination-id"`
	DryRun        bool   `json:"dry-run,omitzero"`
}

// Report is the progress of an Order, and in the end its outcome.
type Report struct {
	Order `json:",embed"`
	Done  bool `json:"done"`
	// Moved counts, in a dry run, the objects that would be.
	Moved   int `json:"moved"`
	Skipped int `json:"skipped"`
	// Problems has the reasons for the first thousand of those that were skipped, or that left something behind.
	Problems []Problem `json:"problems"`
	// Access is filled by a dry run.
	Access []AccessChange `json:"access,omitempty"`
}

// Problem is about one object.
type Problem struct {
	Object model.Securable `json:"object"`
	Reason string          `json:"reason"`
}

func reportKey(catalogID, id string) store.Key {
	return store.Key{Scope: catalogID + "/move-reports", Name: id}
}

func (m *Mover) saveReport(ctx context.Context, catalogID string, report *Report) error {
	value, err := json.Marshal(report)
	if err == nil {
		_, err = m.Store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: reportKey(catalogID, report.ID), Expect: store.Any, Value: value}}})
	}
	return err
}

// Report returns the progress of a move out of a catalog.
func (m *Mover) Report(ctx context.Context, catalogID, id string) (*Report, error) {
	if err := model.CheckName(id); err != nil {
		return nil, err
	}
	record, err := m.Store.Get(ctx, reportKey(catalogID, id))
	if err != nil || record.Version == store.Absent {
		return nil, cmp.Or(err, fault.NotFound.New("No move out of this catalog has the id %s", id))
	}
	var report Report
	return &report, json.Unmarshal(record.Value, &report)
}

// Start queues the move of whatever has a folded path: a table, a view, or else a namespace. An empty path is the catalog.
func (m *Mover) Start(ctx context.Context, source, destination *registry.Catalog, from, to model.Namespace, dryRun bool, change directory.Change) (*Report, error) {
	c := source.Inventoried
	order := Order{
		ID: strings.ToLower(rand.Text()), DestinationID: destination.Inventoried.ID, DryRun: dryRun,
		Source: model.NamespaceNamed(c.Name, from), Destination: model.NamespaceNamed(destination.Inventoried.Name, to),
	}
	switch {
	case (len(from) == 0) != (len(to) == 0):
		return nil, fault.BadRequest.New("Name two whole catalogs, or give both names in full, as in: icebroker move old.sales new.sales")
	case c.ID == order.DestinationID:
		return nil, fault.BadRequest.New("Both names are in catalog %s; rename the table instead", c.Name)
	}
	identOf := func(path model.Namespace) model.Ident {
		return model.Ident{Namespace: path.Parent(), Name: path[len(path)-1]}
	}
	var sighting model.Sighting
	var err error
	if len(from) > 1 {
		sighting, err = c.Sight(ctx, identOf(from))
	}
	switch {
	case err != nil || len(from) == 0:
	case sighting.Kind != "" && len(to) == 1:
		err = fault.BadRequest.New("%s is a %s, so the destination needs a namespace and a name", order.Source, sighting.Kind)
	case sighting.Kind != "":
		order.Source, order.Destination = nameOf(c, sighting.Kind, identOf(from)), nameOf(destination.Inventoried, sighting.Kind, identOf(to))
	default:
		if _, err = source.Backend.LoadNamespace(ctx, from); fault.IsAbsent(err) {
			err = fault.NotFound.New("Catalog %s itself holds no table, view or namespace %s; it may have been moved already", c.Name, from)
		}
	}
	if err == nil {
		err = pair{m, source, destination}.checkCatalogs(ctx, model.KindTable)
	}
	if err == nil && !dryRun {
		// From now on every request looks for a forward first.
		err = m.Authority.Edit(ctx, c.Realm, change, func(d *model.Directory) error {
			d.Forwarding[c.Name] = true
			return nil
		})
	}
	report := &Report{Order: order}
	if err == nil {
		err = m.saveReport(ctx, c.ID, report)
	}
	if err == nil {
		err = m.Jobs.Add(ctx, m.moves, order.ID, jobs.Job{Realm: c.Realm, CatalogID: c.ID}, order)
	}
	return report, err
}

// job is one run of an Order. A run that was cut short is resumed from the forwards that it left.
type job struct {
	*Mover
	realm, sourceID string
	// access is nil except in a dry run.
	access *accessTally

	mu       sync.Mutex
	report   Report
	reported time.Time
}

func (m *Mover) run(ctx context.Context, queued *jobs.Job) error {
	j := &job{Mover: m, realm: queued.Realm, sourceID: queued.CatalogID}
	if err := json.Unmarshal(queued.Details, &j.report.Order); err != nil {
		return err
	}
	if j.report.DryRun {
		system, err := m.Authority.System(ctx, j.realm)
		if err != nil {
			return err
		}
		j.access = newAccessTally(system)
	}
	// Requests wait for these, so they come first.
	for f, err := range m.each(ctx, j.sourceID, "") {
		if err == nil && f.Job == j.report.ID {
			f, err = j.resume(ctx, f)
		}
		if err != nil {
			return errors.New(err.Error()) // never a refusal, which would end the job
		}
		if f.Job == j.report.ID && f.leads() {
			j.count(ctx, f.From, true, f.Problem)
		}
	}
	if err := j.moveAll(ctx); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		j.count(ctx, j.report.Source, false, fault.From(err).Message)
	}
	j.report.Done, j.report.Access = true, j.access.changes()
	slices.SortFunc(j.report.Problems, func(a, b Problem) int { return strings.Compare(a.Object.String(), b.Object.String()) })
	return m.saveReport(ctx, j.sourceID, &j.report)
}

var errSourceDeleted = fault.NoSuchCatalog.New("The source catalog has been deleted")

// open takes the catalogs as they are now, because a long job may outlast their settings.
func (j *job) open(ctx context.Context) (p pair, err error) {
	p.Mover = j.Mover
	if p.source, err = j.Open(ctx, j.realm, j.sourceID); p.source == nil {
		return p, cmp.Or(err, errSourceDeleted)
	}
	p.destination, err = j.Open(ctx, j.realm, j.report.DestinationID)
	return p, err
}

func (j *job) openBoth(ctx context.Context) (pair, error) {
	p, err := j.open(ctx)
	if err == nil && p.destination == nil {
		err = fault.NoSuchCatalog.New("Catalog %s has been deleted", j.report.Destination.Catalog)
	}
	return p, err
}

func (j *job) moveAll(ctx context.Context) error {
	p, err := j.openBoth(ctx)
	if err != nil {
		return err
	}
	from, to := j.report.Source, j.report.Destination
	if from.Kind == model.KindNamespace {
		return j.moveNamespace(ctx, from.Namespace, to.Namespace)
	}
	if j.report.Moved > 0 {
		return nil
	}
	sighting, err := p.source.Inventoried.Sight(ctx, from.Ident())
	if err == nil && sighting.Kind == "" {
		err = model.Missing(from.Kind, from.Ident())
	}
	if err == nil {
		err = j.createNamespace(ctx, p, to.Namespace, nil)
	}
	if err == nil {
		j.move(ctx, sighting, to.Ident())
	}
	return err
}

func (j *job) moveNamespace(ctx context.Context, from, to model.Namespace) error {
	p, err := j.openBoth(ctx)
	if err != nil {
		return err
	}
	if len(from) > 0 {
		if err := j.moveContents(ctx, p, from, to); err != nil {
			return err
		}
	}
	children, err := p.source.Backend.ListNamespaces(ctx, from, backends.Page{})
	for _, name := range children.Names {
		if err := j.moveNamespace(ctx, from.Child(name), to.Child(name)); err != nil {
			j.count(ctx, model.NamespaceNamed(j.report.Source.Catalog, from.Child(name)), false, fault.From(err).Message)
		}
	}
	return err
}

// moveContents moves a namespace's own tables and views.
func (j *job) moveContents(ctx context.Context, p pair, from, to model.Namespace) error {
	properties, err := p.source.Backend.LoadNamespace(ctx, from)
	if err == nil {
		err = j.createNamespace(ctx, p, to, properties)
	}
	if err != nil {
		return err
	}
	// The listing is read whole first, because some upstreams page by position.
	var sightings []model.Sighting
	for sighting, err := range p.source.Inventoried.Survey(ctx, from) {
		if err != nil {
			return err
		}
		if !IsHidden(sighting.Ident.Name) {
			sightings = append(sightings, sighting)
		}
	}
	var running errgroup.Group
	running.SetLimit(workers)
	for _, sighting := range sightings {
		running.Go(func() error {
			j.move(ctx, sighting, model.Ident{Namespace: to, Name: sighting.Ident.Name})
			return nil
		})
	}
	return running.Wait()
}

// createNamespace makes a namespace and those above it, unless they exist. It gets the destination's default location.
func (j *job) createNamespace(ctx context.Context, p pair, namespace model.Namespace, properties map[string]string) error {
	namespace = p.destination.Inventoried.Fold(namespace)
	_, err := p.destination.Backend.LoadNamespace(ctx, namespace)
	if !fault.IsAbsent(err) {
		return err
	}
	if err = namespace.Check(); err != nil || j.report.DryRun {
		return err
	}
	if len(namespace) > 1 {
		if err := j.createNamespace(ctx, p, namespace.Parent(), nil); err != nil {
			return err
		}
	}
	properties = maps.Clone(properties)
	maps.DeleteFunc(properties, func(key, _ string) bool { return strings.HasPrefix(strings.ToLower(key), "location") })
	if _, err = p.destination.Backend.CreateNamespace(ctx, namespace, properties); fault.Is(err, fault.AlreadyExists) {
		return nil
	}
	return err
}

// move returns when the object is at one of its names for good, or when the job is interrupted.
func (j *job) move(ctx context.Context, sighting model.Sighting, to model.Ident) {
	name := model.Securable{Kind: sighting.Kind, Catalog: j.report.Source.Catalog, Namespace: sighting.Ident.Namespace, Name: sighting.Ident.Name}
	p, err := j.openBoth(ctx)
	var f *Forward
	if err == nil {
		f, err = p.plan(ctx, sighting, to)
	}
	if err != nil {
		j.count(ctx, name, false, fault.From(err).Message)
		return
	}
	if j.report.DryRun {
		j.access.add(f.From, f.To)
		j.count(ctx, name, true, "")
		return
	}
	f.Job = j.report.ID
	if err = j.save(ctx, f); err == nil {
		err = p.advance(ctx, f)
	}
	if err != nil {
		hidden := f.Hidden
		if f, err = j.resume(ctx, f); err != nil || f.Hidden != hidden {
			j.count(ctx, name, false, "Its move could not be recorded, or another move came first")
			return
		}
	}
	j.count(ctx, name, f.leads(), f.Problem)
}

// resume tries until a move has ended one way or the other, because requests for the table wait for that.
func (j *job) resume(ctx context.Context, seen *Forward) (*Forward, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		f, err := j.get(ctx, seen.key)
		if err == nil && (f.Hidden != seen.Hidden || f.Phase == done || f.Phase == void) {
			return f, nil
		}
		var p pair
		if err == nil {
			p, err = j.open(ctx)
		}
		if err == nil {
			f.Attempts++ // which also stops an earlier run at its next step
			err = j.save(ctx, f)
		}
		if err == nil {
			err = p.advance(ctx, f)
		}
		if err == nil || errors.Is(err, errSourceDeleted) || !sleep(ctx, pause) {
			return f, err
		}
		slog.WarnContext(ctx, "a move was cut short, and is resumed", "object", seen.From.String(), "error", err)
	}
}

func (j *job) count(ctx context.Context, object model.Securable, moved bool, problem string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if moved {
		j.report.Moved++
	} else {
		j.report.Skipped++
	}
	if problem != "" && len(j.report.Problems) < maxProblems {
		j.report.Problems = append(j.report.Problems, Problem{object, problem})
	}
	if time.Since(j.reported) > progressInterval {
		j.reported = time.Now()
		_ = j.saveReport(ctx, j.sourceID, &j.report) // the last one counts
	}
}
