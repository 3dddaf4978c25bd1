package planning

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/model"
	"icebroker/policy"
)

// A function has no grants of its own. It is stored SQL, so it takes the privileges for views on its namespace.

func offers(ctx context.Context, t *broker.Target, endpoint backends.Endpoint) (bool, error) {
	capabilities, err := t.Backend.Capabilities(ctx)
	return err == nil && capabilities.Endpoints.Has(endpoint) && len(t.On.Namespace) > 0, err
}

// ListFunctions returns the names of a namespace's functions. Only a REST upstream has any.
func ListFunctions(ctx context.Context, s *broker.Session, namespace model.Securable, page backends.Page) (backends.Listing, error) {
	return broker.Dispatch(ctx, s, policy.ListFunctions, namespace, func(t *broker.Target) (listing backends.Listing, err error) {
		if offered, err := offers(ctx, t, backends.EndpointListFunctions); !offered {
			if err == nil && len(t.On.Namespace) > 0 {
				_, err = t.Backend.LoadNamespace(ctx, t.On.Namespace)
			}
			return listing, err
		}
		body, err := t.Forwarder.Forward(ctx, backends.Call{Endpoint: backends.EndpointListFunctions, Ident: model.Ident{Namespace: t.On.Namespace}, Page: page})
		if err != nil {
			return listing, err
		}
		var answer struct {
			Identifiers [][]string `json:"identifiers"`
			Next        string     `json:"next-page-token"`
		}
		if err := json.Unmarshal(body, &answer); err != nil {
			return listing, notIcebergs(t, err)
		}
		for _, levels := range answer.Identifiers {
			if last := len(levels) - 1; last >= 0 && slices.Equal(levels[:last], t.On.Namespace) {
				listing.Names = append(listing.Names, levels[last])
			}
		}
		listing.Next = answer.Next
		return listing, nil
	})
}

// LoadFunction returns the upstream's answer as it is.
func LoadFunction(ctx context.Context, s *broker.Session, namespace model.Securable, name string) ([]byte, error) {
	return broker.Dispatch(ctx, s, policy.LoadFunction, namespace, func(t *broker.Target) ([]byte, error) {
		if err := model.CheckName(name); err != nil {
			return nil, err
		}
		offered, err := offers(ctx, t, backends.EndpointLoadFunction)
		if err != nil {
			return nil, err
		}
		if !offered {
			return nil, backends.NoSuchFunction.New("Function does not exist: %s.%s", namespace.Namespace, name)
		}
		return t.Forwarder.Forward(ctx, backends.Call{Endpoint: backends.EndpointLoadFunction, Ident: model.Ident{Namespace: t.On.Namespace, Name: name}})
	})
}
