package rest

import (
	"context"
	"slices"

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

func namespaceOperation(endpoint backends.Endpoint, namespace model.Namespace) *operation {
	return &operation{endpoint: endpoint, id: model.Ident{Namespace: namespace}, missingKind: model.KindNamespace}
}

func loadNamespace(namespace model.Namespace) *operation {
	return namespaceOperation(backends.EndpointLoadNamespace, namespace)
}

func (b *backend) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	var loaded namespaceBody
	if err := b.sendAndDecode(ctx, loadNamespace(namespace), &loaded); err != nil {
		return nil, err
	}
	return loaded.properties(), nil
}

func (b *backend) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) (map[string]string, error) {
	op := namespaceOperation(backends.EndpointCreateNamespace, namespace)
	op.body, op.conflict = namespaceBody{namespace, properties}, fault.AlreadyExists
	var created namespaceBody
	if err := b.sendAndDecode(ctx, op, &created); fault.IsAbsent(err) {
		return nil, model.MissingNamespace(namespace.Parent())
	} else if err != nil {
		return nil, err
	}
	return created.properties(), nil
}

func (b *backend) UpdateNamespace(ctx context.Context, namespace model.Namespace, change backends.PropertyChange) (result backends.PropertyResult, err error) {
	op := namespaceOperation(backends.EndpointUpdateNamespace, namespace)
	op.body = change
	err = b.sendAndDecode(ctx, op, &result)
	// Nessie also lists the keys that it has added.
	result.Missing = slices.DeleteFunc(result.Missing, func(key string) bool { _, updated := change.Updates[key]; return updated })
	return result, err
}

func (b *backend) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	op := namespaceOperation(backends.EndpointDropNamespace, namespace)
	op.conflict = fault.NamespaceNotEmpty
	return b.sendAndDecode(ctx, op, nil)
}
