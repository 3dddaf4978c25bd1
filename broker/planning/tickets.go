package planning

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/scan"
	"icebroker/internal/store"
)

// ticket is what a plan's id or a plan task holds. It opens only for the principal and the table that it was made for.
type ticket struct {
	// ID is empty for an upstream's plan, and Upstream is then the upstream's own id or task.
	ID        string `json:"id,omitzero"`
	Upstream  string `json:"upstream,omitzero"`
	ExpiresMS int64  `json:"expires-ms"`
	// Paged says that the plan has tasks, so that there is something to cancel.
	Paged bool  `json:"paged,omitzero"`
	Task  *task `json:"task,omitzero"`
}

func (t ticket) isForwarded() bool { return t.ID == "" }

// task is one page of a plan.
type task struct {
	TableUUID string      `json:"table-uuid"`
	Scan      scan.Pinned `json:"scan"`
	From      scan.Cursor `json:"from"`
}

type ticketKind struct {
	name    string
	missing fault.Kind
}

var (
	planID   = ticketKind{"plan id", backends.NoSuchPlan}
	planTask = ticketKind{"plan task", backends.NoSuchPlanTask}
)

func (k ticketKind) purpose(t *broker.Target) string {
	return strings.Join([]string{k.name, t.Realm(), t.Principal(), t.Settings().ID, t.On.Ident().Key()}, "\x00")
}

func (p *Planner) seal(t *broker.Target, kind ticketKind, plan ticket) string {
	encoded, _ := json.Marshal(plan) // all its text was decoded from JSON
	return base64.RawURLEncoding.EncodeToString(p.keys.Seal(kind.purpose(t), encoded))
}

func (p *Planner) unseal(t *broker.Target, kind ticketKind, text string) (plan ticket, _ error) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		encoded, err = p.keys.Open(kind.purpose(t), encoded)
	}
	if err != nil || json.Unmarshal(encoded, &plan) != nil {
		return plan, kind.missing.New("No such %s was given to this caller for table %s", kind.name, t.On)
	}
	if time.Now().UnixMilli() > plan.ExpiresMS {
		return plan, kind.missing.New("The %s has expired: plan the scan again", kind.name)
	}
	return plan, nil
}

const cancelledScope = "/cancelled-plans"

// cancellationKey sorts by the time at which the plan would have expired.
func cancellationKey(plan ticket) store.Key {
	return store.Key{Scope: cancelledScope, Name: fmt.Sprintf("%016d/%s", plan.ExpiresMS, plan.ID)}
}

func (p *Planner) markCancelled(ctx context.Context, plan ticket) error {
	_, err := p.store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Put, Key: cancellationKey(plan), Expect: store.Any, Value: []byte("{}")}}})
	return err
}

func (p *Planner) isCancelled(ctx context.Context, plan ticket) (bool, error) {
	record, err := p.store.Get(ctx, cancellationKey(plan))
	return err == nil && record.Version != store.Absent, err
}

// ForgetLapsed removes the cancellations of plans that have expired by a given time.
func (p *Planner) ForgetLapsed(ctx context.Context, now time.Time) error {
	var lapsed []store.Key
	for record, err := range store.Each(ctx, p.store, store.Range{Scope: cancelledScope, NamesOnly: true}) {
		if err != nil {
			return err
		}
		expiry, _, _ := strings.Cut(record.Name, "/")
		if expiresMS, _ := strconv.ParseInt(expiry, 10, 64); expiresMS >= now.UnixMilli() {
			break
		}
		lapsed = append(lapsed, record.Key)
	}
	return store.DeleteAll(ctx, p.store, lapsed)
}
