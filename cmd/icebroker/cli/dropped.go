package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/api/icebrokerapi"
	"icebroker/broker/trash"
	"icebroker/internal/model"
)

const uuidUsage = "the `UUID`, or its start, of the one you mean, if the name was dropped more than once"

func undropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undrop TABLE",
		Short: "Bring back a dropped table or view, with its grants and policies",
		Example: `  icebroker ls --dropped lake.sales
  icebroker undrop lake.sales.orders
  icebroker undrop lake.sales.orders --uuid 3f2a --as orders_monday`,
		Args: arguments(1, 1),
	}
	uuid := cmd.Flags().String("uuid", "", uuidUsage)
	as := cmd.Flags().String("as", "", "another `name` in the same namespace, or a whole path in the same catalog")
	clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		name, body, err := c.findDropped(ctx, args[0], *uuid)
		if err != nil {
			return err
		}
		if *as != "" {
			if name, err = siblingOf(name, *as); err != nil {
				return err
			}
			body.As = new(name.ident())
		}
		return c.changeDropped(ctx, name, "undrop", body, "Restored %s.")
	})
	return cmd
}

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "purge TABLE",
		Short:   "Delete the files of a dropped table now, for good",
		Long:    "Delete the files of a dropped table now, for good. A live table must be dropped first, by an engine.",
		Example: `  icebroker purge lake.sales.orders`,
		Args:    arguments(1, 1),
	}
	uuid := cmd.Flags().String("uuid", "", uuidUsage)
	clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		name, body, err := c.findDropped(ctx, args[0], *uuid)
		if err != nil {
			return err
		}
		return c.changeDropped(ctx, name, "purge", body, "Purged %s. It cannot be undropped now.")
	})
	return cmd
}

// ident is the name of the table or view p within its catalog.
func (p path) ident() model.Ident {
	return model.Ident{Namespace: model.Namespace(p[1 : len(p)-1]), Name: p[len(p)-1]}
}

func pathOf(on model.Securable) path {
	return slices.Concat(path{on.Catalog}, path(on.Namespace)).child(on.Name)
}

func siblingOf(table path, text string) (path, error) {
	other, err := parsePath(text)
	switch {
	case err != nil:
		return nil, err
	case len(other) == 1:
		return table[:len(table)-1].child(other[0]), nil
	case len(other) < 3 || other[0] != table[0]:
		return nil, fmt.Errorf("--as takes a name, or a path like %s.NAMESPACE.NAME", table[:1])
	}
	return other, nil
}

func (c *client) changeDropped(ctx context.Context, name path, action string, body icebrokerapi.Dropped, report string) error {
	if err := c.request(ctx, http.MethodPost, ownAPI+"/catalogs/"+model.Escape(name[0])+"/"+action, body, &body); err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(body)
	}
	c.out.line(plain, report, name)
	return nil
}

func (c *client) dropped(ctx context.Context, in path) ([]trash.Item, error) {
	query := url.Values{}
	// The last level of a longer path may be a table's name, or that of a namespace which is itself gone.
	if query["namespace"] = in[1:]; len(in) > 2 {
		query["namespace"], query["name"] = in[1:len(in)-1], in[len(in)-1:]
	}
	var listed icebrokerapi.DroppedList
	err := c.get(ctx, ownAPI+"/catalogs/"+model.Escape(in[0])+"/dropped?"+query.Encode(), &listed)
	return listed.Dropped, err
}

func (c *client) findDropped(ctx context.Context, text, uuid string) (name path, body icebrokerapi.Dropped, err error) {
	if name, err = parsePath(text); err != nil {
		return nil, body, err
	}
	if len(name) < 3 {
		return nil, body, fmt.Errorf("a table's path is CATALOG.NAMESPACE.NAME; `icebroker ls --dropped %s` lists what was dropped there", name)
	}
	items, err := c.dropped(ctx, name)
	items = slices.DeleteFunc(items, func(item trash.Item) bool {
		return !strings.EqualFold(item.Name, name[len(name)-1]) || !strings.HasPrefix(item.UUID, uuid)
	})
	switch {
	case err != nil:
		return nil, body, err
	case len(items) == 0:
		return nil, body, fmt.Errorf("nothing that was dropped as %s is kept; `icebroker ls --dropped %s` lists what is", name, name[:1])
	case len(items) > 1:
		return nil, body, errors.Join(printDropped(c.status, items), fmt.Errorf("%s was dropped %d times; choose one with --uuid", name, len(items)))
	}
	return name, icebrokerapi.Dropped{Kind: items[0].Kind, Ident: name.ident(), UUID: items[0].UUID}, nil
}

func lsDropped(ctx context.Context, c *client, args []string) error {
	if len(args) == 0 {
		return errors.New("name a catalog or a namespace, as in: icebroker ls --dropped lake")
	}
	in, err := parsePath(args[0])
	if err != nil {
		return err
	}
	items, err := c.dropped(ctx, in)
	switch {
	case err != nil:
		return err
	case c.asJSON:
		return c.out.json(items)
	}
	return printDropped(c.out, items)
}

func printDropped(out printer, items []trash.Item) error {
	return out.table(func(row printer) {
		for _, item := range items {
			fate := "kept until"
			if item.Purge {
				fate = "to be purged at"
			}
			row.line(plain, "%s\t%s\t%s\tdropped by %s at %s\t%s %s", pathOf(item.Securable), item.Kind, item.UUID,
				item.DroppedBy, item.Dropped.Format(time.RFC3339), fate, item.Until.Format(time.RFC3339))
		}
	})
}
