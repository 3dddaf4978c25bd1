//go:build integration

package glue

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/testenv"
)

// overtaken returns two replicas. Just before Glue gets the slow one's first change, the other runs rival. That is given a
// second to finish, which it must not, and wait returns its result.
func (l *lake) overtaken(rival func(context.Context, *lake) error) (slow *lake, wait func() error) {
	connection, other, result := connectionTo(testenv.SharedGlue(l.t).Endpoint), *l, make(chan error, 1)
	slow = l.atChange(1, func(*call) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			result <- rival(l.t.Context(), &other)
		}()
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	})
	guarded := backendtest.Replicas(l.t, connection, slow.Backend, l.replica(connection).Backend)
	slow.Backend, other.Backend = guarded[0], guarded[1]
	return slow, func() error { return <-result }
}

func TestIntegrationACommitNeverLandsOnTheNamesNextTable(t *testing.T) {
	l := open(t)
	for name, vacate := range map[string]func(context.Context, *lake, model.Ident) error{
		"dropped": func(ctx context.Context, l *lake, id model.Ident) error {
			return l.Drop(ctx, model.KindTable, id, false)
		},
		"renamed": func(ctx context.Context, l *lake, id model.Ident) error {
			return l.Rename(ctx, model.KindTable, id, l.id("away"))
		},
	} {
		id := l.create(name)
		slow, wait := l.overtaken(func(ctx context.Context, other *lake) (err error) {
			if err = vacate(ctx, other, id); err == nil {
				_, err = other.tryCreate(id, `{"id":1,"name":"successor","required":false,"type":"long"}`)
			}
			return err
		})
		l.NoError(slow.update(id, setColour))
		l.NoError(wait())
		l.Contains(l.metadata(id), "successor", name)
	}
}

func TestIntegrationReplicasLoseNoNamespaceProperty(t *testing.T) {
	l := open(t)
	set := func(ctx context.Context, l *lake, key string) error {
		_, err := l.UpdateNamespace(ctx, l.namespace, backends.PropertyChange{Updates: map[string]string{key: "set"}})
		return err
	}
	slow, wait := l.overtaken(func(ctx context.Context, other *lake) error { return set(ctx, other, "second") })
	l.NoError(set(t.Context(), slow, "first"))
	l.NoError(wait())
	properties, err := l.LoadNamespace(t.Context(), l.namespace)
	l.NoError(err)
	l.Subset(properties, map[string]string{"first": "set", "second": "set"})
}

func TestIntegrationADroppedNamespaceTakesNothingWithIt(t *testing.T) {
	l := open(t)
	slow, wait := l.overtaken(func(_ context.Context, other *lake) error {
		_, err := other.tryCreate(other.id("late"), idColumn)
		return err
	})
	l.NoError(slow.DropNamespace(t.Context(), l.namespace))
	l.ErrorIs(wait(), fault.NoSuchNamespace)

	l = open(t)
	_, err := l.driver.client.CreateUserDefinedFunction(t.Context(), &sdk.CreateUserDefinedFunctionInput{
		DatabaseName: &l.namespace[0], FunctionInput: &types.UserDefinedFunctionInput{FunctionName: aws.String("mask")},
	})
	l.NoError(err)
	err = l.DropNamespace(t.Context(), l.namespace)
	l.ErrorIs(err, fault.NamespaceNotEmpty)
	l.ErrorContains(err, "mask")
}
