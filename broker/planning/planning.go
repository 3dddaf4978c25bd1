// Package planning plans scans for engines, so that they need not read a table's manifests themselves.
//
// A Planner serves the protocol's four planning operations. It passes them on to an upstream that plans, and otherwise
// runs internal/scan on manifests from the cache. A plan has no state in the broker: its id and its tasks are sealed
// tickets, so any replica can serve them. Only the cancellation of a plan of several pages is stored.
//
// The package also reports on a table's files, and forwards the two operations on functions.
//
// It may import broker and the layers beneath it.
package planning

import (
	"context"
	"crypto/rand"
	"maps"
	"runtime"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/scan"
	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/vending"
)

// The limits of a plan, which docs/reference/scan-planning.md states.
const (
	maxRequestSize = 1 << 20
	maxPageFiles   = 10_000
	maxPageBytes   = 4 << 20
	maxPageTime    = 5 * time.Second
	planLifetime   = 6 * time.Hour
)

// Planner is safe for concurrent use.
type Planner struct {
	store store.Store
	cache *cache.Cache
	keys  *seal.Keyring
	seats *seats
	// cores leaves one to other requests.
	cores *semaphore.Weighted
}

// New returns a Planner whose lapsed records the broker's jobs remove.
func New(b *broker.Broker, s store.Store, c *cache.Cache, keys *seal.Keyring) *Planner {
	p := &Planner{store: s, cache: c, keys: keys, seats: newSeats(), cores: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)-1)))}
	b.Jobs().Tick("forget cancelled plans", time.Hour, func(ctx context.Context) error { return p.ForgetLapsed(ctx, time.Now()) })
	return p
}

// Client is who asks for a plan.
type Client struct {
	*broker.Session
	Access broker.Delegation
	// IsPyIceberg is set for that client, which reads tasks in a way of its own.
	IsPyIceberg bool
	// Send writes a successful answer. Until it returns, the answer's memory counts against the limits.
	Send func(answer Answer) error
}

// Answer is a JSON object in parts.
type Answer struct {
	// Tasks is the object's start, with all that is large. Rest holds any credentials, and closes it.
	Tasks [][]byte
	Rest  []byte
}

// result holds the members of an answer that are not files.
type result struct {
	Status      string               `json:"status,omitzero"`
	PlanID      string               `json:"plan-id,omitzero"`
	PlanTasks   []string             `json:"plan-tasks,omitempty"`
	Credentials []vending.Credential `json:"storage-credentials,omitempty"`
}

const completed = "completed"

// send answers with the given members, which are JSON already, and a result.
func (c Client) send(members map[string]jsontext.Value, rest result) error {
	answer, separator := Answer{Tasks: [][]byte{[]byte("{")}}, ""
	for name, value := range members {
		opening, err := jsontext.AppendQuote([]byte(separator), name)
		if err != nil {
			return err
		}
		answer.Tasks, separator = append(answer.Tasks, append(opening, ':'), value), ","
	}
	encoded, err := json.Marshal(rest)
	if err != nil {
		return err
	}
	if len(encoded) == len("{}") {
		separator = ""
	}
	answer.Rest = append([]byte(separator), encoded[len("{"):]...)
	return c.Send(answer)
}

func credentialsOf(loaded *broker.Loaded) []vending.Credential {
	if loaded.Grant == nil {
		return nil
	}
	return loaded.Grant.Credentials
}

// seated authorizes a planning operation, and runs it in one of the caller's seats.
func (p *Planner) seated(ctx context.Context, s *broker.Session, op *policy.Operation, on model.Securable, do func(*broker.Target) error) error {
	return broker.Perform(ctx, s, op, on, func(t *broker.Target) error {
		leave, err := p.seats.take(ctx, principal{s.Realm(), s.Principal()})
		if err != nil {
			return err
		}
		defer leave()
		return do(t)
	})
}

// Plan takes a PlanTableScanRequest. A plan that the broker makes is complete in this answer, or ends in a plan task.
func (p *Planner) Plan(ctx context.Context, client Client, on model.Securable, request scan.Request, body []byte) error {
	return p.seated(ctx, client.Session, policy.PlanScan, on, func(t *broker.Target) error {
		if len(body) > maxRequestSize {
			return fault.TooLarge.New("A request for a plan may have at most %d MiB", maxRequestSize>>20)
		}
		capabilities, err := t.Backend.Capabilities(ctx)
		if err != nil {
			return err
		}
		if capabilities.Endpoints.Has(backends.EndpointPlanScan) {
			return p.forward(ctx, client, t, backends.Call{Endpoint: backends.EndpointPlanScan, Body: body})
		}
		table, err := p.open(ctx, t, client.Access)
		if err != nil {
			return err
		}
		pinned, err := table.Pin(request)
		if err != nil {
			return err
		}
		plan := ticket{ID: rand.Text(), ExpiresMS: time.Now().Add(planLifetime).UnixMilli()}
		members, tasks, err := p.page(ctx, client, table, plan, task{TableUUID: table.UUID, Scan: pinned})
		if err != nil {
			return err
		}
		plan.Paged = len(tasks) > 0
		return client.send(members, result{completed, p.seal(t, planID, plan), tasks, credentialsOf(table.loaded)})
	})
}

// FetchTasks serves a plan task.
func (p *Planner) FetchTasks(ctx context.Context, client Client, on model.Securable, sealed string) error {
	return p.seated(ctx, client.Session, policy.FetchScanTasks, on, func(t *broker.Target) error {
		plan, err := p.unseal(t, planTask, sealed)
		if err != nil {
			return err
		}
		if plan.Task == nil {
			body, _ := json.Marshal(map[string]string{"plan-task": plan.Upstream}) // it was decoded from JSON
			return p.forward(ctx, client, t, backends.Call{Endpoint: backends.EndpointFetchTasks, Body: body})
		}
		if cancelled, err := p.isCancelled(ctx, plan); cancelled {
			return backends.NoSuchPlanTask.New("The plan was cancelled")
		} else if err != nil {
			return err
		}
		table, err := p.open(ctx, t, broker.Delegation{})
		if err != nil {
			return err
		}
		if table.UUID != plan.Task.TableUUID {
			return backends.NoSuchPlanTask.New("Table %s has been replaced since the plan began", t.On)
		}
		members, tasks, err := p.page(ctx, client, table, plan, *plan.Task)
		if err != nil {
			return err
		}
		return client.send(members, result{PlanTasks: tasks})
	})
}

// page returns the files of one page, and the task of the next.
func (p *Planner) page(ctx context.Context, client Client, table *openTable, plan ticket, at task) (map[string]jsontext.Value, []string, error) {
	bound, err := table.Scan(at.Scan, table.manifests)
	if err != nil {
		return nil, nil, err
	}
	page, err := bound.Page(ctx, at.From, scan.PageOptions{
		MaxFiles: maxPageFiles, MaxBytes: maxPageBytes, Until: time.Now().Add(maxPageTime), ForPyIceberg: client.IsPyIceberg,
	})
	if err != nil {
		return nil, nil, err
	}
	members := map[string]jsontext.Value{"file-scan-tasks": page.FileScanTasks, "delete-files": page.DeleteFiles}
	if page.Next == nil {
		return members, nil, nil
	}
	at.From, plan.Task = *page.Next, &at
	return members, []string{p.seal(table.target, planTask, plan)}, nil
}

// FetchResult polls a plan that an upstream is making. The broker's own never need it.
func (p *Planner) FetchResult(ctx context.Context, client Client, on model.Securable, id string) error {
	return p.seated(ctx, client.Session, policy.FetchPlan, on, func(t *broker.Target) error {
		plan, err := p.unseal(t, planID, id)
		if err != nil {
			return err
		}
		if plan.isForwarded() {
			return p.forward(ctx, client, t, backends.Call{Endpoint: backends.EndpointFetchPlan, PlanID: plan.Upstream})
		}
		if cancelled, err := p.isCancelled(ctx, plan); cancelled {
			return client.send(nil, result{Status: "cancelled"})
		} else if err != nil {
			return err
		}
		return backends.NoSuchPlan.New("The plan was completed at once, and its result was in the first answer")
	})
}

// Cancel ends a plan, so that no replica serves its remaining tasks.
func (p *Planner) Cancel(ctx context.Context, s *broker.Session, on model.Securable, id string) error {
	return broker.Perform(ctx, s, policy.CancelPlan, on, func(t *broker.Target) error {
		plan, err := p.unseal(t, planID, id)
		switch {
		case err != nil:
		case plan.isForwarded():
			_, err = call(ctx, t, backends.Call{Endpoint: backends.EndpointCancelPlan, PlanID: plan.Upstream})
		case plan.Paged:
			err = p.markCancelled(ctx, plan)
		}
		return err
	})
}

// The client setting that says who plans, and its value for the server.
const modeKey, serverMode = "scan-planning-mode", "server"

// Advertise adds to a catalog's configuration what works of planning and functions.
func Advertise(config broker.CatalogConfig) broker.CatalogConfig {
	switch {
	case len(config.Settings.Mounts) > 0:
		config.Endpoints |= backends.PlanningEndpoints | backends.FunctionEndpoints
	case config.Endpoints.Has(backends.EndpointPlanScan):
	case readsFiles(config.Settings) && config.Restrictions[modeKey] != serverMode:
		config.Endpoints |= backends.PlanningEndpoints
	}
	if config.Settings.ScanPlanning == model.PlanOnServer && config.Endpoints.Has(backends.EndpointPlanScan) {
		defaults := map[string]string{modeKey: serverMode}
		maps.Copy(defaults, config.Defaults)
		config.Defaults = defaults
	}
	return config
}
