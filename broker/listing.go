package broker

import (
	"context"
	"encoding/base64"
	"errors"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// List returns the namespaces, tables or views directly in a namespace that the caller may see. A page may be short,
// or empty, before the last one.
func (s *Session) List(ctx context.Context, kind model.Kind, catalog string, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	op := policy.ListNamespaces
	if kind != model.KindNamespace {
		op = operationsOn[kind].list
	}
	named := model.NamespaceNamed(catalog, parent)
	if mounts, err := s.MountsAt(ctx, op, named); err != nil || mounts != nil {
		if kind != model.KindNamespace {
			mounts = nil
		}
		return backends.Listing{Names: mounts}, err
	}
	return Dispatch(ctx, s, op, named, func(t *Target) (backends.Listing, error) {
		return t.VisiblePage(ctx, kind, page, func(page backends.Page) (backends.Listing, error) {
			if kind == model.KindNamespace {
				return t.Backend.ListNamespaces(ctx, t.On.Namespace, page)
			}
			if len(t.On.Namespace) == 0 {
				return backends.Listing{}, nil
			}
			listing, err := t.Backend.List(ctx, kind, t.On.Namespace, page)
			if kind == model.KindView && errors.Is(err, fault.Unsupported) {
				return listing, nil // a catalog of mounts advertises views, whichever of them have any
			}
			if err != nil {
				return listing, err
			}
			return t.withForwards(ctx, kind, listing)
		})
	})
}

// VisiblePage filters one page of a listing. Page tokens are sealed, because a backend's token may be the name of
// something that the caller may not see.
func (t *Target) VisiblePage(ctx context.Context, kind model.Kind, page backends.Page, list func(backends.Page) (backends.Listing, error)) (backends.Listing, error) {
	purpose := "page token " + t.Settings().ID + string(kind) + t.On.Namespace.Key()
	if page.Token != "" {
		token, err := base64.RawURLEncoding.DecodeString(page.Token)
		if err == nil {
			token, err = t.broker.keys.Open(purpose, token)
		}
		if err != nil {
			return backends.Listing{}, fault.BadRequest.New("Invalid pageToken: it did not come from this listing")
		}
		page.Token = string(token)
	}
	listing, err := list(page)
	if err != nil {
		return backends.Listing{}, err
	}
	if listing.Next != "" {
		listing.Next = base64.RawURLEncoding.EncodeToString(t.broker.keys.Seal(purpose, []byte(listing.Next)))
	}
	listing.Names, err = t.caller.Filter(ctx, kind, t.On.Catalog, t.On.Namespace, listing.Names)
	return listing, err
}
