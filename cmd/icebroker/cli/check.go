package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"icebroker/broker/inspect"
	"icebroker/internal/model"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [CATALOG...]",
		Short: "Test a catalog's upstream, storage and credentials from the broker, step by step",
		Long: `Test a catalog, or all of them, from the broker: the network, authentication, listing, loading a table, writing and
reading a probe file, minting a credential, and that the credential is refused outside its table.
It removes what it writes, and in a read-only catalog writes only to the metadata-location of plain-tables.
The exit code is 1 if a step fails.

With --tables, survey one catalog's tables instead, and list those that are broken, outside the allowed locations, sharing
a directory or in need of adoption. It works before vending is on. The exit code is 1 if a table would be refused.`,
		Example: `  icebroker check
  icebroker check legacy --json
  icebroker check legacy --tables`,
	}
	tables := cmd.Flags().Bool("tables", false, "list the tables that vending would refuse, each with its remedy")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, names []string) error {
		switch {
		case !*tables:
			return check(ctx, c, names)
		case len(names) != 1:
			return usageError(cmd, errors.New("--tables needs the name of one catalog"))
		}
		return checkTables(ctx, c, names[0])
	}).completeCatalog
	return cmd
}

func check(ctx context.Context, c *client, names []string) error {
	if len(names) == 0 {
		catalogs, err := c.catalogs(ctx)
		if err != nil {
			return err
		}
		for _, catalog := range catalogs {
			names = append(names, catalog.Name)
		}
	}
	reports, failed := make([]inspect.CheckReport, len(names)), 0
	for i, name := range names {
		err := c.withStatus(fmt.Sprintf("Checking %s, %d of %d", name, i+1, len(names)), func() error {
			return c.request(ctx, http.MethodPost, ownAPI+"/catalogs/"+model.Escape(name)+"/check", nil, &reports[i])
		})
		if err != nil {
			return err
		}
		if !reports[i].OK {
			failed++
		}
		if !c.asJSON {
			printReport(c.out, reports[i])
		}
	}
	if !c.asJSON {
		c.out.line(bold, "%s checked, %d failed.", count(len(names), "catalog"), failed)
	} else if err := c.out.json(reports); err != nil {
		return err
	}
	if failed > 0 {
		return exitCode(1)
	}
	return nil
}

func printReport(out printer, report inspect.CheckReport) {
	colours := map[string]colour{inspect.CheckPassed: green, inspect.CheckWarning: yellow, inspect.CheckFailed: red, inspect.CheckSkipped: faint}
	out.line(bold, "%s", report.Catalog)
	for _, step := range report.Steps {
		out.line(colours[step.Status], "  %-7s  %-18s  %s", step.Status, step.Name, step.Detail)
		if step.Fix != "" {
			out.line(plain, "           → %s", step.Fix)
		}
	}
	out.blank()
}
