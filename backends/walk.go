package backends

import (
	"context"
	"iter"

	"icebroker/internal/model"
)

// NamespaceLister is the part of a backend, or of a driver, that Namespaces needs.
type NamespaceLister interface {
	ListNamespaces(ctx context.Context, parent model.Namespace, page Page) (Listing, error)
}

// Namespaces yields every namespace, each before those beneath it. It yields one again, with the error, if those
// beneath it cannot be listed.
func Namespaces(ctx context.Context, lister NamespaceLister) iter.Seq2[model.Namespace, error] {
	return func(yield func(model.Namespace, error) bool) {
		for queue := []model.Namespace{nil}; len(queue) > 0; queue = queue[1:] {
			listing, err := lister.ListNamespaces(ctx, queue[0], Page{})
			if err != nil && !yield(queue[0], err) {
				return
			}
			for _, name := range listing.Names {
				namespace := queue[0].Child(name)
				if !yield(namespace, nil) {
					return
				}
				if len(namespace) < model.MaxNamespaceDepth {
					queue = append(queue, namespace)
				}
			}
		}
	}
}
