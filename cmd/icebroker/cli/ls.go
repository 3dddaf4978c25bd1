package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func lsCommand() *cobra.Command {
	var recursive, dropped bool
	cmd := &cobra.Command{
		Use:   "ls [PATH]",
		Short: "List the catalogs, or what is in a catalog or namespace",
		Long:  "List the catalogs, or what is in a catalog or namespace.\nA table that is not Iceberg's, such as a plain Hive table, is shown as generic.",
		Example: `  icebroker ls
  icebroker ls -R lake
  icebroker ls --dropped lake
  icebroker ls 'lake."a.b"' --json`,
		Args: arguments(0, 1),
	}
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "also list all that lies beneath")
	cmd.Flags().BoolVar(&dropped, "dropped", false, "list the tables and views at or beneath PATH that undrop can bring back")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) (err error) {
		if dropped {
			return lsDropped(ctx, c, args)
		}
		var in path
		if len(args) > 0 {
			if in, err = parsePath(args[0]); err != nil {
				return err
			}
		}
		return (&listing{client: c, recursive: recursive, entries: []entry{}}).print(ctx, in)
	}).completePath
	return cmd
}

// listing is one run of ls.
type listing struct {
	*client
	recursive bool
	entries   []entry
	found     atomic.Int64
	// failures are those beneath the path, which hide nothing else.
	failures []error
}

func (l *listing) print(ctx context.Context, in path) error {
	stop := l.status.progress(func() string { return fmt.Sprint("Listing: ", l.found.Load(), " found") })
	err := l.walk(ctx, in)
	if stop(); err != nil {
		return err
	}
	if l.asJSON {
		err = l.out.json(l.entries)
	} else {
		err = l.out.table(func(row printer) {
			for _, entry := range l.entries {
				row.line(plain, "%s\t%s", entry.Path, strings.TrimSuffix(strings.TrimSpace(entry.Type+" "+string(entry.Kind))+": "+entry.NotServed, ": "))
			}
		})
	}
	return errors.Join(append(l.failures, err)...)
}

func (l *listing) walk(ctx context.Context, in path) error {
	children, err := l.children(ctx, in)
	if err != nil {
		return err
	}
	generic, err := l.genericTables(ctx, in)
	if err != nil {
		l.failures = append(l.failures, fmt.Errorf("the generic tables of %s: %w", in, err))
	}
	for _, child := range append(children, generic...) {
		l.entries = append(l.entries, child)
		l.found.Add(1)
		if !l.recursive || child.Kind != model.KindCatalog && child.Kind != model.KindNamespace {
			continue
		}
		if err := l.walk(ctx, in.child(child.Name)); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			l.failures = append(l.failures, fmt.Errorf("%s: %w", child.Path, err))
		}
	}
	return nil
}

func (c *client) genericTables(ctx context.Context, in path) (entries []entry, _ error) {
	if len(in) < 2 {
		return nil, nil
	}
	var listed struct {
		Identifiers []model.Ident `json:"identifiers"`
	}
	route := polarisAPI + strings.TrimPrefix(in.route(), icebergAPI) + "/generic-tables"
	err := c.get(ctx, route, &listed)
	if errors.Is(err, fault.Unsupported) {
		return nil, nil
	}
	for _, id := range listed.Identifiers {
		entries = append(entries, entry{Kind: model.KindTable, Name: id.Name, Path: in.child(id.Name).String(), Type: "generic"})
	}
	// A catalog that serves plain tables has a reason for each generic one, and another has none.
	for i := range entries {
		var loaded struct {
			Table backends.GenericTable `json:"table"`
		}
		if c.get(ctx, route+"/"+model.Escape(entries[i].Name), &loaded) != nil {
			continue // the caller may see only its name
		}
		if entries[i].NotServed = loaded.Table.Properties[backends.NotServedProperty]; entries[i].NotServed == "" {
			break
		}
	}
	return entries, err
}
