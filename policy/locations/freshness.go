package locations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
)

const (
	// patience is how long a request waits for a pass before it gets 503.
	patience = 10 * time.Second
	// passInterval is the least pause between two passes that nobody waits for. It grows with the time that a pass takes, so
	// that passes keep an upstream busy for at most a tenth of the time.
	passInterval = time.Minute
	restPerPass  = 9
	// failurePause keeps waiting requests from starting one pass after another against an upstream that is down.
	failurePause = time.Second
)

// Progress is the state of one catalog's inventory.
type Progress struct {
	// StartedMS and FinishedMS are those of the last pass that ended well. SurveyedMS is when the last one began that did
	// not rely on the upstream's log, in which Cursor is a position.
	StartedMS  int64  `json:"started-ms,omitzero"`
	FinishedMS int64  `json:"finished-ms,omitzero"`
	SurveyedMS int64  `json:"surveyed-ms,omitzero"`
	Cursor     string `json:"cursor,omitempty"`
	// Settings is a digest of the settings under which that pass ran.
	Settings string `json:"settings,omitempty"`
	// Incomplete says that an outage hid some table from it.
	Incomplete bool `json:"incomplete,omitzero"`
	// Seen counts the tables that a later pass has met so far. Failure is why that one ended, at FailedMS.
	Seen     int    `json:"seen,omitzero"`
	Failure  string `json:"failure,omitempty"`
	FailedMS int64  `json:"failed-ms,omitzero"`
}

func progressKey(catalogID string) store.Key {
	return store.Key{Scope: catalogID + "/inventory", Name: "progress"}
}

func (i *Inventory) progress(ctx context.Context, catalogID string) (progress Progress, _ error) {
	record, err := i.Store.Get(ctx, progressKey(catalogID))
	if err != nil || record.Version == store.Absent {
		return progress, err
	}
	return progress, json.Unmarshal(record.Value, &progress)
}

func (i *Inventory) saveProgress(ctx context.Context, catalogID string, progress Progress) error {
	value, err := json.Marshal(progress)
	if err == nil {
		_, err = i.Store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: progressKey(catalogID), Expect: store.Any, Value: value}}})
	}
	return err
}

func (p Progress) took() time.Duration {
	return time.Duration(p.FinishedMS-p.StartedMS) * time.Millisecond
}

// isSlow reports whether a request may not see the end of a pass that it sets off.
func (p Progress) isSlow() bool { return p.took() > patience/2 }

func (p Progress) rested(least time.Duration) bool {
	return time.Since(time.UnixMilli(max(p.FinishedMS, p.FailedMS))) >= max(least, restPerPass*p.took())
}

// settingsDigest changes when the catalog may show other tables, or reach other files. It holds no secret.
func (d Definition) settingsDigest() string {
	return store.Digest(fmt.Sprint(d.allowed(), d.upstreamAddress()))
}

func (d Definition) upstreamAddress() string {
	if d.isNative() {
		return d.ID
	}
	return fmt.Sprintf("%s %q %q", d.Connection.Type, d.Connection.URI, d.Connection.RemoteCatalog)
}

// Mints reports whether callers can get credentials for any of a catalog's storage.
func Mints(catalog *model.Catalog) bool {
	return slices.ContainsFunc(catalog.Storages(), func(s *settings.Storage) bool { return s.Provider() != "" && s.Provider() != settings.ProviderNone })
}

// ScheduleDuePasses keeps up the inventory of each catalog that gives out credentials, of those that overlap one, and of
// federated ones that are Followed. Other catalogs are surveyed only when something is asked that needs it.
func (i *Inventory) ScheduleDuePasses(ctx context.Context) error {
	all, err := i.Host.Definitions(ctx)
	if err != nil {
		return err
	}
	var vended location.Set
	for _, d := range all {
		if Mints(d.Catalog) {
			vended = append(vended, d.allowed()...)
		}
	}
	var watched []string
	for _, d := range all {
		if overlap(d.allowed(), vended) {
			watched = append(watched, d.ID)
		} else if !d.Followed || d.isNative() || !d.hasStorage() {
			continue
		}
		progress, failure := i.progress(ctx, d.ID)
		if failure == nil && progress.rested(passInterval) {
			failure = i.Host.SchedulePass(ctx, d)
		}
		err = errors.Join(err, failure)
	}
	i.watched.Store(&watched)
	return err
}

// freshness is how new the inventory must be.
type freshness struct {
	// realm is that of the caller, who is told nothing about the others.
	realm string
	// since is zero if any whole pass will do.
	since time.Time
	// strict is for deleting files and for reports. Nothing older will do, and the wait ends only with the context.
	strict bool
	// afterRename says that a table is known to have left its name, so only a later pass can say where it is.
	afterRename bool
	// background lets the upstream rest between passes.
	background bool
}

func (f freshness) isMetBy(d Definition, p Progress) bool {
	switch {
	case p.StartedMS == 0 || p.Settings != d.settingsDigest():
		return false
	case p.StartedMS > f.since.UnixMilli() || f.since.IsZero():
		return true
	case f.strict || f.afterRename:
		return false
	}
	// A native catalog's tables are recorded as they are made. And where a pass takes longer than a request can wait, the
	// one that an earlier try set off must do.
	return d.isNative() || p.isSlow() && time.Since(time.UnixMilli(p.FinishedMS)) < passInterval
}

// refresh waits until the inventory of every catalog that could have a table in one of the places is new enough.
func (i *Inventory) refresh(ctx context.Context, places location.Set, need freshness) error {
	waiting, err := i.catalogsAround(ctx, places)
	if err != nil {
		return err
	}
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		var behind []Definition
		for _, d := range waiting {
			progress, err := i.progress(ctx, d.ID)
			name := "a catalog that shares this storage"
			if d.Realm == need.realm {
				name = "catalog " + d.Name
			}
			switch met := need.isMetBy(d, progress); {
			case err != nil:
				return err
			case met && progress.Incomplete && need.background:
				if err := i.Host.SchedulePass(ctx, d); err != nil {
					return err
				}
				return fault.Unavailable.New("Some tables of %s could not be read, and may need the same files", name)
			case met:
				continue
			case progress.FailedMS >= began.UnixMilli() && d.Realm == need.realm:
				return fault.Unavailable.New("The inventory of %s cannot be brought up to date: %s", name, progress.Failure)
			case progress.FailedMS >= began.UnixMilli():
				return fault.Unavailable.New("The inventory of %s cannot be brought up to date", name)
			case !need.strict && time.Since(began) > patience:
				return fault.Unavailable.New("The inventory of %s is being taken, and has reached %d tables; try again shortly", name, progress.Seen)
			case time.Since(time.UnixMilli(progress.FailedMS)) > failurePause && (!need.background || progress.rested(0)):
				if err := i.Host.SchedulePass(ctx, d); err != nil {
					return err
				}
			}
			behind = append(behind, d)
		}
		if waiting = behind; len(waiting) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return fault.Unavailable.Wrap(ctx.Err(), "The request ended while it waited for the inventory")
		case <-time.After(pause):
		}
	}
}
