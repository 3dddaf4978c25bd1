package rest

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

type namespaceBody struct {
	Namespace  model.Namespace `json:"namespace"`
	Properties properties      `json:"properties"`
}

func (n namespaceBody) properties() map[string]string {
	if n.Properties == nil {
		return map[string]string{}
	}
	return n.Properties
}

func onNamespace(endpoint backends.Endpoint, namespace model.Namespace) *call {
	return &call{endpoint: endpoint, id: model.Ident{Namespace: namespace}, needs: model.KindNamespace}
}

func loadNamespace(namespace model.Namespace) *call {
	return onNamespace(backends.EndpointLoadNamespace, namespace)
}

func (b *backend) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	var loaded namespaceBody
	if err := b.exchange(ctx, loadNamespace(namespace), &loaded); err != nil {
		return nil, err
	}
	return loaded.properties(), nil
}

func (b *backend) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	c := onNamespace(backends.EndpointCreateNamespace, namespace)
	c.body, c.conflict = namespaceBody{namespace, properties}, fault.AlreadyExists
	var created namespaceBody
	if err := b.exchange(ctx, c, &created); fault.IsAbsent(err) {
		return nil, model.MissingNamespace(namespace.Parent())
	} else if err != nil {
		return nil, err
	}
	return created.properties(), nil
}

func (b *backend) UpdateNamespace(ctx context.Context, namespace model.Namespace, change backends.PropertyChange) (result backends.PropertyResult, err error) {
	c := onNamespace(backends.EndpointUpdateNamespace, namespace)
	c.body = change
	err = b.exchange(ctx, c, &result)
	return result, err
}

func (b *backend) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	c := onNamespace(backends.EndpointDropNamespace, namespace)
	c.conflict = fault.NamespaceNotEmpty
	return b.exchange(ctx, c, nil)
}
