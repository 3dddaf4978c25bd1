package metadata

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// unsorted always has the id 0, which no other order may have.
const unsorted = `{"order-id":0,"fields":[]}`

type sortOrder struct {
	ID      int64          `json:"order-id"`
	Fields  []sortField    `json:"fields"`
	Unknown jsontext.Value `json:",embed"`
}

type sortField struct {
	sourceTransform
	Direction string         `json:"direction"`
	NullOrder string         `json:"null-order"`
	Unknown   jsontext.Value `json:",embed"`
}

func (o *sortOrder) contentKey() string {
	var content strings.Builder
	for _, field := range o.Fields {
		fmt.Fprintf(&content, "%v%q%q%q", field.sources(), field.Transform, field.Direction, field.NullOrder)
	}
	return strings.ToLower(content.String())
}

func (o *sortOrder) check(columns *columnIndex) error {
	for _, field := range o.Fields {
		if err := field.check(columns, "sort"); err != nil {
			return err
		}
	}
	return nil
}

func (o *sortOrder) normalize() error {
	if o.Fields == nil {
		return illegalArgument("Invalid sort order: fields is missing")
	}
	for i := range o.Fields {
		field := &o.Fields[i]
		field.Direction, field.NullOrder = strings.ToLower(field.Direction), strings.ToLower(field.NullOrder)
		if field.Direction != "asc" && field.Direction != "desc" {
			return illegalArgument("Invalid sort direction: %q is not asc or desc", field.Direction)
		}
		if field.NullOrder != "nulls-first" && field.NullOrder != "nulls-last" {
			return illegalArgument("Unexpected null order: %q is not nulls-first or nulls-last", field.NullOrder)
		}
		if err := field.normalize("sort"); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addSortOrder(args *rawObject) error {
	order, err := unmarshal[sortOrder]("sort order", args.get("sort-order"))
	if err != nil {
		return err
	}
	return b.putSortOrder(order)
}

func (b *builder) putSortOrder(order *sortOrder) error {
	if err := order.normalize(); err != nil {
		return err
	}
	if len(order.Fields) == 0 {
		if orders := b.editList(sortOrders.member); !orders.has(0) {
			orders.add(0, []byte(unsorted))
		}
		b.lastAddedIDs[sortOrders.member] = 0
		return nil
	}
	return sortOrders.add(b, order.contentKey(), contentKeyAs("sort order", (*sortOrder).contentKey), 1, func(id int64) ([]byte, error) {
		columns, err := b.cachedCurrentColumns()
		if err != nil {
			return nil, err
		}
		order.ID = id
		return marshal(order), order.check(columns)
	})
}
