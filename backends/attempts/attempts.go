// Package attempts remembers, for all replicas, the commits that were applied or may be.
//
// A client deletes its files when a commit is refused, so a commit that is sent again must not be. Its table cannot
// always show the first attempt: a tag leaves no proof of who made it, and the table may have been renamed, or closed to
// the caller. Each attempt therefore leaves a record, in a write that the commit makes anyway. Only a refusal reads them.
//
// It may import internal.
package attempts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const scope = "/attempts"

// Request is one request to commit. It is not safe for concurrent use. The name of each of its records is the digest
// of the request, its id, and a count.
type Request struct {
	store store.Store
	// digest is the same whenever one principal sends one commit.
	digest, id string
	records    int
	// harmless is set if the request only changes properties. People repeat such a one on purpose, so it is forgotten
	// once it has succeeded.
	harmless bool

	looked, repeats bool
}

// NewRequest describes the commits that a principal sends to the tables, which are named as in the request.
func NewRequest(s store.Store, realm, principal string, tables []model.Securable, commits []*metadata.Commit) *Request {
	r, hash := &Request{store: s, id: rand.Text()[:12], harmless: true}, sha256.New()
	hash.Write([]byte(realm + "\x00" + principal))
	for i, commit := range commits {
		hash.Write([]byte("\x00" + tables[i].Catalog + "\x00" + tables[i].Ident().Key() + "\x00"))
		hash.Write(commit.Body)
		r.harmless = r.harmless && !slices.ContainsFunc(commit.Actions(), func(action string) bool {
			return action != "set-properties" && action != "remove-properties"
		})
	}
	r.digest = base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:18])
	return r
}

type requestKey struct{}

// With returns the context in which a backend gets the request's commit.
func With(ctx context.Context, r *Request) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// Record stands for one attempt. The zero value, for a commit of the broker's own, writes nothing.
type Record struct {
	key      store.Key
	harmless bool
}

// NewRecord returns a record for an attempt at the context's request.
func NewRecord(ctx context.Context) Record {
	if r, found := ctx.Value(requestKey{}).(*Request); found {
		return r.newRecord()
	}
	return Record{}
}

func (r *Request) newRecord() Record {
	r.records++
	return Record{store.Key{Scope: scope, Name: r.digest + "/" + r.id + "/" + strconv.Itoa(r.records)}, r.harmless}
}

// Sending returns what must be stored before a commit goes to an upstream.
func (r Record) Sending() []store.Write {
	if r.key.Name == "" {
		return nil
	}
	until := time.Now().Add(model.ChangeDeadline).UnixMilli()
	return []store.Write{{Key: r.key, Expect: store.Any, Value: strconv.AppendInt(nil, until, 10), Unshared: true}}
}

// voided names the latest records that this process is to delete, because an answer does not wait for that.
var voided = sync.OnceValue(func() *otter.Cache[string, bool] {
	return otter.Must(&otter.Options[string, bool]{MaximumSize: 10_000})
})

// Settle takes the known outcome of a commit that was sent, and returns what must be stored sooner or later.
func (r Record) Settle(applied bool) []store.Write {
	if r.key.Name == "" || applied && !r.harmless {
		return nil
	}
	voided().Set(r.key.Name, true)
	return []store.Write{{Action: store.Delete, Key: r.key, Expect: store.Any}}
}

// Applying returns what must be stored together with a commit that the store itself applies.
func (r Record) Applying() []store.Write {
	if r.harmless {
		return nil
	}
	return r.Sending()
}

// KeepUnknown records an attempt whose own write the store has not confirmed.
func (r *Request) KeepUnknown(ctx context.Context) error {
	_, err := r.store.Apply(ctx, store.Batch{Writes: r.newRecord().Sending()})
	return err
}

// Repeats reports whether an earlier request with the same commit was applied, or may be.
func (r *Request) Repeats(ctx context.Context) (bool, error) {
	if r.looked {
		return r.repeats, nil
	}
	for record, err := range store.Each(ctx, r.store, store.Range{Scope: scope, Prefix: r.digest + "/"}) {
		if err != nil {
			return false, err
		}
		_, void := voided().GetIfPresent(record.Name)
		if r.repeats = !void && !strings.HasPrefix(record.Name, r.digest+"/"+r.id) && !hasLapsed(record, time.Now()); r.repeats {
			break
		}
	}
	r.looked = true
	return r.repeats, nil
}

// Answer returns the request's own outcome, unless that is a refusal which an earlier attempt may make untrue.
func (r *Request) Answer(ctx context.Context, outcome error) error {
	if !fault.IsRefusal(outcome) {
		return outcome
	}
	repeats, err := r.Repeats(ctx)
	if err == nil && !repeats {
		return outcome
	}
	// The cause is flattened, so that nothing takes it for proof that the commit was not applied.
	return fault.StateUnknown.Wrap(errors.Join(errors.New(outcome.Error()), err),
		"An earlier attempt at this commit may have been applied; this one failed: %s", fault.From(outcome).Message)
}

func hasLapsed(record store.Record, now time.Time) bool {
	until, _ := strconv.ParseInt(string(record.Value), 10, 64)
	return until <= now.UnixMilli()
}

// Sweep removes the records that have lapsed by a given time.
func Sweep(ctx context.Context, s store.Store, now time.Time) error {
	return store.DeleteWhere(ctx, s, store.Range{Scope: scope}, func(record store.Record) bool { return hasLapsed(record, now) })
}
