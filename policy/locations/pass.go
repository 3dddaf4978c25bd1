package locations

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	// A pass reads this many tables at once, and loads at most this many a second from an upstream that has no cheaper way
	// to say what changed.
	passWorkers    = 4
	loadsPerSecond = 200
	// wholeSurveyInterval bounds the time for which an upstream's log of changes is relied on.
	wholeSurveyInterval = time.Hour
	// outagePatience is how long purges wait for a table that cannot be read, before it counts as broken.
	outagePatience = time.Hour
	reportInterval = 2 * time.Second
)

// pass brings one catalog's records up to date. It stores each as it goes and skips what has not changed, so a pass that
// was interrupted is resumed by the next.
type pass struct {
	*Inventory
	catalog *Catalog
	limiter *rate.Limiter
	// settingsChanged says that tables which could not be read may be readable now.
	settingsChanged bool

	mu       sync.Mutex
	progress Progress
	// reported is when progress was last stored. It is zero if the pass covers only a part of the catalog.
	reported time.Time
	// unseen holds the live records that the pass has not met yet, by the digest of their name.
	unseen map[string][]glimpse
	// incomplete says that an outage hid a table.
	incomplete bool
}

// glimpse is as much of a record as a pass keeps in memory.
type glimpse struct {
	key         store.Key
	fingerprint string
}

// Pass surveys a catalog. It stores its failure for those who wait, and returns an error only if it cannot.
func (i *Inventory) Pass(ctx context.Context, d Definition) error {
	last, err := i.progress(ctx, d.ID)
	if err != nil {
		return err
	}
	started := time.Now()
	p := &pass{
		Inventory: i, limiter: rate.NewLimiter(loadsPerSecond, loadsPerSecond), settingsChanged: last.Settings != d.settingsDigest(),
		progress: last, reported: started,
	}
	p.progress.Seen = 0
	var changes model.Changes
	if p.catalog, err = i.Host.Open(ctx, d); err == nil {
		changes, err = p.catalog.Changes(ctx, last.Cursor)
	}
	whole := !changes.Complete || p.settingsChanged || last.Incomplete || started.Sub(time.UnixMilli(last.SurveyedMS)) > wholeSurveyInterval
	if err == nil && whole {
		err = p.surveyAll(ctx)
	} else if err == nil {
		err = p.surveyNames(ctx, changes.Names)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		p.progress.Failure, p.progress.FailedMS = fault.From(err).Message, time.Now().UnixMilli()
		return i.saveProgress(ctx, d.ID, p.progress)
	}
	done := Progress{
		StartedMS: started.UnixMilli(), FinishedMS: time.Now().UnixMilli(), SurveyedMS: last.SurveyedMS, Cursor: changes.Cursor,
		Settings: d.settingsDigest(), Incomplete: p.incomplete,
	}
	if whole {
		done.SurveyedMS = done.StartedMS
	}
	return i.saveProgress(ctx, d.ID, done)
}

func (p *pass) surveyAll(ctx context.Context) error {
	if err := p.surveyOnce(ctx); err != nil {
		return err
	}
	gone, err := p.findGone(ctx)
	if err == nil && len(gone) > 0 {
		// One of them may have been renamed into a namespace that the survey had already left.
		p.progress.Seen = 0
		err = p.surveyOnce(ctx)
	}
	if err != nil {
		return err
	}
	return p.forget(ctx, gone)
}

func (p *pass) surveyOnce(ctx context.Context) error {
	p.unseen = map[string][]glimpse{}
	if err := p.recall(ctx, ""); err != nil {
		return err
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(passWorkers + 1)
	workers.Go(func() error {
		for namespace, err := range p.catalog.Namespaces(ctx) {
			if err == nil {
				err = p.surveyNamespace(ctx, namespace, workers)
			}
			// A namespace may have been dropped meanwhile, or be closed to the broker.
			if err != nil && (len(namespace) == 0 || !fault.IsRefusal(err)) {
				return err
			}
		}
		return nil
	})
	return workers.Wait()
}

func (p *pass) surveyNamespace(ctx context.Context, namespace model.Namespace, workers *errgroup.Group) error {
	for sighting, err := range p.catalog.Survey(ctx, namespace) {
		if err != nil {
			return err
		}
		workers.Go(func() error { return p.visit(ctx, sighting) })
	}
	return nil
}

func (p *pass) surveyNames(ctx context.Context, names []model.Ident) error {
	p.unseen = map[string][]glimpse{}
	visited := map[string]bool{}
	for _, id := range names {
		if visited[id.Key()] {
			continue
		}
		visited[id.Key()] = true
		if err := errors.Join(p.limiter.Wait(ctx), p.recall(ctx, store.Digest(id.Key()))); err != nil {
			return err
		}
		sighting, err := p.catalog.Sight(ctx, id)
		if err = ignoreAbsence(err); err == nil && sighting.Kind != "" {
			err = p.visit(ctx, sighting)
		}
		if err != nil {
			return err
		}
	}
	gone, err := p.findGone(ctx)
	if err != nil {
		return err
	}
	return p.forget(ctx, gone)
}

// recall notes the live records whose keys have a prefix.
func (p *pass) recall(ctx context.Context, prefix string) error {
	for t, err := range p.each(ctx, p.catalog.ID, prefix) {
		if err != nil {
			return err
		}
		if t.GoneMS != 0 || t.isStaged() {
			continue
		}
		seen, name := glimpse{key: t.key()}, store.Digest(t.Ident.Key())
		if isIncomplete := t.Problem != "" || t.ScanMark.Incomplete; t.Listed && !t.NeedsScan && (!p.settingsChanged || !isIncomplete) {
			seen.fingerprint = t.Fingerprint
		}
		p.unseen[name] = append(p.unseen[name], seen)
	}
	return nil
}

// visit records one table. A table that is broken does not fail the pass.
func (p *pass) visit(ctx context.Context, sighting model.Sighting) error {
	// The location of a native generic table is only a note, and its creator could name anyone's directory.
	if sighting.Kind == model.KindGenericTable && p.catalog.isNative() {
		return nil
	}
	name := store.Digest(sighting.Ident.Key())
	p.mu.Lock()
	known := p.unseen[name]
	p.mu.Unlock()
	last := glimpse{}
	for _, candidate := range known {
		if last.fingerprint == "" || candidate.fingerprint != "" && candidate.fingerprint == sighting.Fingerprint {
			last = candidate
		}
	}
	met := last.key
	if last.fingerprint == "" || last.fingerprint != sighting.Fingerprint {
		t, err := p.record(ctx, sighting, last)
		if fault.IsAbsent(err) {
			return nil
		}
		if err != nil && ctx.Err() == nil {
			cause := err
			if t, err = p.recordBroken(ctx, sighting, last, cause); err == nil && isPassing(ctx, cause) {
				t, err = p.noteOutage(ctx, t)
			}
		}
		if err != nil {
			return err
		}
		if t != nil {
			met = t.key()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unseen[name] = slices.DeleteFunc(slices.Clone(known), func(g glimpse) bool { return g.key == met }); len(p.unseen[name]) == 0 {
		delete(p.unseen, name)
	}
	if p.progress.Seen++; p.reported.IsZero() || time.Since(p.reported) < reportInterval {
		return nil
	}
	p.reported = time.Now()
	return p.saveProgress(ctx, p.catalog.ID, p.progress)
}

// record returns nil if the table has not changed.
func (p *pass) record(ctx context.Context, sighting model.Sighting, last glimpse) (*Table, error) {
	if sighting.Kind == model.KindGenericTable {
		if last.fingerprint == "" && !p.tellState(ctx, &State{Kind: sighting.Kind, Ident: sighting.Ident}, last) {
			sighting.Fingerprint = ""
		}
		return p.recordDirectories(ctx, newTable(p.catalog.Definition, sighting.Kind, sighting.Ident, ""), sighting, sighting.Fingerprint, "")
	}
	if sighting.Fingerprint == "" {
		if err := p.limiter.Wait(ctx); err != nil {
			return nil, err
		}
	}
	state, fingerprint, err := p.catalog.Examine(ctx, sighting, last.fingerprint)
	if state == nil || err != nil {
		return nil, err
	}
	if !p.tellState(ctx, state, last) {
		fingerprint = ""
	}
	t, err := p.observe(ctx, p.catalog, state, loaded, func(t *Table) {
		// A table without snapshots has nothing to scan, which saves a second write.
		if t.Listed, t.MetadataLocation = true, state.MetadataLocation; !state.hasFiles(t) {
			t.Fingerprint, t.Scanned, t.NeedsScan, t.Problem, t.UnreadableMS = fingerprint, state.MetadataLocation, false, "", 0
		}
	})
	if err != nil || !state.hasFiles(t) {
		return t, err
	}
	return p.scan(ctx, p.catalog, t, state, true, func(t *Table) { t.Fingerprint, t.UnreadableMS = fingerprint, 0 })
}

// recordBroken keeps what was known of a table that cannot be read. Of a new one it takes what the upstream's record says.
func (p *pass) recordBroken(ctx context.Context, sighting model.Sighting, last glimpse, cause error) (*Table, error) {
	fingerprint := sighting.Fingerprint
	if isPassing(ctx, cause) {
		fingerprint = ""
	}
	problem := "It cannot be read: " + fault.From(cause).Message
	if last.key != (store.Key{}) {
		if t, err := p.get(ctx, last.key); err != nil {
			return nil, err
		} else if t != nil && t.UUID != "" {
			return p.amend(ctx, t, func(t *Table) { t.Listed, t.Fingerprint, t.Problem = true, fingerprint, problem })
		}
	}
	if directory, found := strings.CutSuffix(strings.TrimSuffix(sighting.MetadataLocation, path.Base(sighting.MetadataLocation)), "/metadata/"); found {
		sighting.Directories = append(slices.Clip(sighting.Directories), directory)
	}
	return p.recordDirectories(ctx, newTable(p.catalog.Definition, sighting.Kind, sighting.Ident, ""), sighting, fingerprint, problem)
}

func (p *pass) noteOutage(ctx context.Context, t *Table) (*Table, error) {
	t, err := p.amend(ctx, t, func(t *Table) { t.UnreadableMS = cmp.Or(t.UnreadableMS, time.Now().UnixMilli()) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.incomplete = p.incomplete || err == nil && time.Since(time.UnixMilli(t.UnreadableMS)) < outagePatience
	return t, err
}

// recordDirectories records a table by the upstream's record alone, which no credential can forge.
func (p *pass) recordDirectories(ctx context.Context, record *Table, sighting model.Sighting, fingerprint, problem string) (_ *Table, err error) {
	var places []Place
	if len(sighting.Directories) > 0 {
		places = namedPlaces(sighting.Directories[0], sighting.Directories[1:])
		if places, err = p.catalog.narrow(ctx, sighting.Ident.Namespace, places, record); err != nil {
			return nil, err
		}
	}
	before, after, err := p.update(ctx, record, func(t *Table) error {
		t.Kind, t.Places, t.Listed, t.GoneMS, t.Dropped, t.Fingerprint, t.Problem = record.Kind, places, true, 0, false, fingerprint, problem
		t.MetadataLocation = sighting.MetadataLocation
		return nil
	})
	if err != nil {
		return nil, err
	}
	return after, p.announce(ctx, before, after)
}

// findGone asks after each record that the survey did not meet, which may be newer than the survey, or a name that is not
// listed.
func (p *pass) findGone(ctx context.Context) (gone []*Table, _ error) {
	for _, unseen := range p.unseen {
		for _, missed := range unseen {
			t, err := p.get(ctx, missed.key)
			if err != nil {
				return nil, err
			}
			if t == nil || t.GoneMS != 0 || t.isReserved() {
				continue
			}
			if err := p.limiter.Wait(ctx); err != nil {
				return nil, err
			}
			now, err := p.current(ctx, t)
			if ctx.Err() != nil {
				return nil, err
			}
			// A record without a UUID stood in for a table that has now been read.
			if err == nil && (now == nil || t.UUID == "" && t.Kind != model.KindGenericTable) {
				gone = append(gone, t)
			}
		}
	}
	return gone, nil
}

// markGone leaves alone a record that has changed since it was read.
func (i *Inventory) markGone(ctx context.Context, gone []*Table) error {
	for _, t := range gone {
		_, err := i.amend(ctx, t, func(now *Table) {
			if now.version == t.version {
				now.GoneMS, now.Reservation = time.Now().UnixMilli(), nil
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// surveyNear looks for a table that has left its name in the same namespace, where a swap leaves it, if a whole pass would
// take longer than a request can wait. It reports whether it has looked. The next pass finds a table that went elsewhere.
func (i *Inventory) surveyNear(ctx context.Context, left *Table) (bool, error) {
	last, err := i.progress(ctx, left.CatalogID)
	if err != nil || !last.isSlow() {
		return false, err
	}
	p := &pass{Inventory: i, limiter: rate.NewLimiter(loadsPerSecond, loadsPerSecond), unseen: map[string][]glimpse{}}
	if p.catalog, err = i.open(ctx, left); p.catalog == nil {
		return false, err
	}
	if err := p.recall(ctx, ""); err != nil {
		return false, err
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(passWorkers + 1)
	workers.Go(func() error { return ignoreAbsence(p.surveyNamespace(ctx, left.Ident.Namespace, workers)) })
	return true, workers.Wait()
}
