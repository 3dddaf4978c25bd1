package inspect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// The outcomes of a CheckStep. Only CheckFailed fails a check.
const (
	CheckPassed  = "ok"
	CheckWarning = "warning"
	CheckFailed  = "failed"
	CheckSkipped = "skipped"
)

const checkTimeout = 3 * time.Minute

// CheckReport is the result of trying a catalog's settings. It holds no secret.
type CheckReport struct {
	Catalog string      `json:"catalog"`
	OK      bool        `json:"ok"`
	Steps   []CheckStep `json:"steps"`
}

// CheckStep is one thing that was tried.
type CheckStep struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	// Fix says what to change, after a failure or a warning.
	Fix          string `json:"fix,omitempty"`
	Milliseconds int64  `json:"milliseconds"`
	// Setting is the path of the setting that is most likely wrong, if the failure points to one.
	Setting string `json:"setting,omitempty"`
}

// CheckCatalog tries a stored catalog, step by step. It removes what it writes, and writes only among derived
// metadata if the catalog is read-only. It is for administrators of the service.
func (s Session) CheckCatalog(ctx context.Context, name string) (*CheckReport, error) {
	return admin.Run(ctx, s.admin(), admin.InRealm(policy.ManageService, "CHECK", name), func(directory *model.Directory) (*CheckReport, error) {
		catalog, err := admin.FindCatalog(directory, name)
		if err != nil {
			return nil, err
		}
		c := &catalogCheck{definition: catalog, report: s.check(ctx, catalog), started: time.Now()}
		if len(catalog.Mounts) == 0 {
			s.checkSinks(ctx, c)
		}
		return c.report, nil
	})
}

// CheckSettings is CheckCatalog for settings that are not saved, under the rules for saving them. If the catalog
// exists, a secret that is settings.Masked stands for its stored one.
func (s Session) CheckSettings(ctx context.Context, name string, unsaved *model.CatalogSettings) (*CheckReport, error) {
	return admin.Run(ctx, s.admin(), admin.InRealm(policy.ManageService, "CHECK", name), func(directory *model.Directory) (*CheckReport, error) {
		// Its own revision keeps the trial out of the stored catalog's caches.
		trial := &model.Catalog{Entity: model.Entity{ID: rand.Text(), Name: name, Revision: rand.Text()}, CatalogSettings: *unsaved}
		var old *model.CatalogSettings
		if stored := directory.Catalogs[name]; stored != nil {
			trial.ID, old = stored.ID, &stored.CatalogSettings
		}
		if err := s.admin().AdmitSettings(directory, old, trial); err != nil {
			return nil, err
		}
		return s.check(ctx, trial), nil
	})
}

// catalogCheck is one run of the steps. It opens its own connections, so it is independent of the catalog's circuit breaker.
type catalogCheck struct {
	*registry.Catalog
	definition *model.Catalog
	report     *CheckReport
	started    time.Time
}

func (s Session) check(ctx context.Context, catalog *model.Catalog) *CheckReport {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	c := &catalogCheck{definition: catalog, report: &CheckReport{Catalog: catalog.Name, OK: true}, started: time.Now()}
	if len(catalog.Mounts) > 0 {
		for _, point := range slices.Sorted(maps.Keys(catalog.Mounts)) {
			s.checkMount(ctx, c, point)
		}
		return c.report
	}
	permit, err := s.Caller().Authorize(ctx, policy.ManageService, model.Securable{})
	if err == nil {
		c.Catalog, err = s.Broker().Catalogs().Build(permit, catalog)
	}
	if err != nil {
		c.fail("settings", err, "Correct the connection's settings, and the files that they name.")
		return c.report
	}
	defer c.Close()
	c.checkUpstream(ctx)
	c.checkStorage(ctx)
	return c.report
}

func (s Session) checkMount(ctx context.Context, c *catalogCheck, point string) {
	mount, step := c.definition.Mounts[point], "mount "+point
	on := broker.Resolve(s.Caller().Directory(), model.NamespaceNamed(mount.Catalog, mount.Namespace))
	if s.HasMounts(on.Catalog) && on.Kind == model.KindCatalog {
		c.pass(step, "%s is another catalog of mounts", on)
		return
	}
	err := model.MissingNamespace(on.Namespace)
	if !s.HasMounts(on.Catalog) {
		err = s.tryMountTarget(ctx, on)
	}
	switch {
	case errors.Is(err, fault.NoSuchNamespace):
		c.fail(step, err, fmt.Sprintf("Create the namespace %s, or correct the mount's namespace.", on))
	case err != nil:
		c.fail(step, err, fmt.Sprintf("Check the catalog %s.", on.Catalog))
	default:
		c.pass(step, "%s answers", on)
	}
}

func (s Session) tryMountTarget(ctx context.Context, on model.Securable) error {
	target, err := s.Broker().OpenCatalog(ctx, s.Realm(), on.Catalog)
	if err != nil {
		return err
	}
	if len(on.Namespace) > 0 {
		_, err = target.Backend.LoadNamespace(ctx, on.Namespace)
	} else {
		_, err = target.Backend.ListNamespaces(ctx, nil, backends.Page{Size: 1})
	}
	return err
}

func (c *catalogCheck) record(name, status, detail, fix string) {
	c.report.Steps = append(c.report.Steps, CheckStep{name, status, detail, fix, time.Since(c.started).Milliseconds(), ""})
	c.report.OK, c.started = c.report.OK && status != CheckFailed, time.Now()
}

func (c *catalogCheck) pass(name, format string, args ...any) {
	c.record(name, CheckPassed, fmt.Sprintf(format, args...), "")
}

// fail puts the public message in the report, and the full cause in the log.
func (c *catalogCheck) fail(name string, err error, fix string) {
	slog.Warn("a check failed", "catalog", c.definition.Name, "step", name, "error", err)
	c.record(name, CheckFailed, fault.From(err).Message, fix)
}

// blame names the setting behind the step that was just recorded.
func (c *catalogCheck) blame(setting string) { c.report.Steps[len(c.report.Steps)-1].Setting = setting }

func (c *catalogCheck) skip(reason string, names ...string) {
	for _, name := range names {
		c.record(name, CheckSkipped, reason, "")
	}
}
