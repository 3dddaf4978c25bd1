package console

import (
	"errors"
	"slices"

	"icebroker/broker/trash"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func showDropped(p *page, on model.Securable) error {
	items, err := p.session.ListDropped(p.ctx, on)
	slices.SortStableFunc(items, func(a, b trash.Item) int { return b.Dropped.Compare(a.Dropped) })
	p.Data["Dropped"] = paged(p, items)
	return err
}

func undrop(p *page) error {
	dropped := formObject(p)
	back := dropped
	back.Name = p.typed("as")
	if err := back.CheckShape(); err != nil {
		return p.session.Refuse(p.ctx, dropped.Catalog, err)
	}
	p.next = objectLink(back)
	err := p.session.Undrop(p.ctx, dropped, p.Value("uuid"), back.Ident())
	if errors.Is(err, fault.AlreadyExists) {
		return fault.AlreadyExists.New("The name %s is in use. Type another one, and undrop it again.", back.Ident())
	}
	return err
}
