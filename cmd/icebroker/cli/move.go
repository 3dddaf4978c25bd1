package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/api/icebrokerapi"
	"icebroker/broker/history"
	"icebroker/broker/moving"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move SOURCE DESTINATION",
		Short: "Move a table, a view, a namespace or all of a catalog to another, while engines run",
		Long: `Move a table, a view, a namespace or all of a catalog to another, while engines run. No data is copied,
and each old name goes on working as a forward. The move runs on the broker, and goes on if you
interrupt this command. It exits with 1 if anything was skipped.`,
		Example: `  icebroker move --dry-run legacy.sales lake.sales
  icebroker move legacy.sales.orders lake.sales.orders
  icebroker move legacy lake`,
		Args: arguments(2, 2),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only check, and show who gains and loses access")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		from, err := parsePath(args[0])
		to, failure := parsePath(args[1])
		if err := errors.Join(err, failure); err != nil {
			return err
		}
		report, err := c.move(ctx, icebrokerapi.Move{Source: from, Destination: to, DryRun: *dryRun})
		if err != nil {
			return err
		}
		if c.asJSON {
			err = c.out.json(report)
		} else {
			printMove(c.out, report)
		}
		if err == nil && len(report.Problems) > 0 {
			return exitCode(1)
		}
		return err
	}).completePath
	return cmd
}

// move follows the job to its end, also across a restart of the broker.
func (c *client) move(ctx context.Context, body icebrokerapi.Move) (*moving.Report, error) {
	const silence = 2 * time.Minute
	var report moving.Report
	if err := c.request(ctx, http.MethodPost, ownAPI+"/moves", body, &report); err != nil {
		return nil, err
	}
	var seen atomic.Int64
	defer c.status.progress(func() string { return fmt.Sprint("Moving: ", seen.Load(), " done") })()
	route := ownAPI + "/catalogs/" + model.Escape(report.Source.Catalog) + "/moves/" + report.ID
	for heard := time.Now(); !report.Done; seen.Store(int64(report.Moved + report.Skipped)) {
		time.Sleep(100 * time.Millisecond)
		err := c.get(ctx, route, &report)
		if errors.Is(err, fault.Unauthenticated) {
			err = c.signIn(ctx)
		}
		if err == nil {
			heard = time.Now()
		} else if ctx.Err() != nil || fault.IsRefusal(err) || time.Since(heard) > silence {
			return nil, fmt.Errorf("the move goes on in the broker, and GET %s reports on it: %w", route, err)
		}
	}
	return &report, nil
}

func printMove(out printer, report *moving.Report) {
	for _, problem := range report.Problems {
		out.line(yellow, "%s: %s", path(history.PathOf(problem.Object)), problem.Reason)
	}
	for _, change := range report.Access {
		objects, privileges := pathOf(change.Example).String(), strings.Join(change.Privileges, ", ")
		if change.Objects > 1 {
			objects += fmt.Sprint(" and ", change.Objects-1, " more")
		}
		if change.Gains {
			out.line(green, "%s gains on %s: %s", change.Who, objects, privileges)
		} else {
			out.line(red, "%s loses on %s, once the old names are removed: %s", change.Who, objects, privileges)
		}
	}
	if report.DryRun {
		out.line(bold, "Would move %d, and skip %d.", report.Moved, report.Skipped)
	} else {
		out.line(bold, "Moved %d, skipped %d.", report.Moved, report.Skipped)
	}
}

func forwardsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forwards PATH",
		Short: "List, or remove, the old names that moved tables still answer to",
		Example: `  icebroker forwards legacy
  icebroker forwards --remove legacy.sales`,
		Args: arguments(1, 1),
	}
	remove := cmd.Flags().Bool("remove", false, "make the old names stop working")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		in, err := parsePath(args[0])
		if err != nil {
			return err
		}
		method, state := http.MethodGet, "leads to"
		if *remove {
			method, state = http.MethodDelete, "no longer leads to"
		}
		var list icebrokerapi.ForwardList
		if err := c.request(ctx, method, ownAPI+"/catalogs/"+model.Escape(in[0])+"/forwards?"+url.Values{"level": in[1:]}.Encode(), nil, &list); err != nil {
			return err
		}
		if c.asJSON {
			return c.out.json(list.Forwards)
		}
		for _, f := range list.Forwards {
			c.out.line(plain, "%s %s %s", pathOf(f.From), state, pathOf(f.To))
		}
		return nil
	}).completePath
	return cmd
}
