package planning

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
)

// call passes a request about the target's table on to its upstream.
func call(ctx context.Context, t *broker.Target, request backends.Call) ([]byte, error) {
	if t.Forwarder == nil {
		return nil, backends.NoSuchPlan.New("Catalog %s no longer has the upstream that made the plan", t.On.Catalog)
	}
	request.Ident = t.On.Ident()
	return t.Forwarder.Forward(ctx, request)
}

// forward answers with an upstream's plan. To the upstream all callers are one, so its ids and tasks go into tickets.
// Its credentials are the connection's, so the caller gets those of a load in their place.
func (p *Planner) forward(ctx context.Context, client Client, t *broker.Target, request backends.Call) error {
	body, err := call(ctx, t, request)
	if err != nil {
		return err
	}
	var answer struct {
		Status      string                    `json:"status"`
		PlanID      string                    `json:"plan-id"`
		PlanTasks   []string                  `json:"plan-tasks"`
		Credentials jsontext.Value            `json:"storage-credentials"`
		Config      jsontext.Value            `json:"config"`
		Others      map[string]jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return notIcebergs(t, err)
	}
	rest, expiresMS := result{Status: answer.Status}, time.Now().Add(planLifetime).UnixMilli()
	if answer.PlanID != "" {
		rest.PlanID = p.seal(t, planID, ticket{Upstream: answer.PlanID, ExpiresMS: expiresMS})
	}
	for _, task := range answer.PlanTasks {
		rest.PlanTasks = append(rest.PlanTasks, p.seal(t, planTask, ticket{Upstream: task, ExpiresMS: expiresMS}))
	}
	// Java takes no page without either list, and an empty list of plan tasks is left out.
	if request.Endpoint == backends.EndpointFetchTasks && len(answer.PlanTasks) == 0 && answer.Others["file-scan-tasks"] == nil {
		answer.Others = map[string]jsontext.Value{"file-scan-tasks": jsontext.Value("[]")}
	}
	if answer.Status == completed && client.Access.Credentials {
		loaded, err := t.Load(ctx, broker.LoadOptions{RefsOnly: true, Access: client.Access})
		if err != nil {
			return err
		}
		rest.Credentials = credentialsOf(loaded)
	}
	return client.send(answer.Others, rest)
}

func notIcebergs(t *broker.Target, cause error) error {
	return fault.Unavailable.Wrap(cause, "The upstream of catalog %q sent a reply that is not Iceberg's", t.On.Catalog)
}
