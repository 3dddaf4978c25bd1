package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"icebroker/broker/inspect/engines"
	"icebroker/internal/model"
)

func connectCommand() *cobra.Command {
	var target engines.Target
	cmd := &cobra.Command{
		Use:   "connect " + strings.Join(engines.Names, "|") + " CATALOG",
		Short: "Print the settings with which an engine uses a catalog",
		Long: `Print the settings with which an engine uses a catalog.
They hold the URL, client id and secret that this command itself uses.`,
		Example: `  icebroker connect pyiceberg lake
  icebroker connect spark lake --client-id etl >> conf/spark-defaults.conf
  icebroker connect trino all --trino-version 470 > etc/catalog/all.properties`,
		Args: arguments(2, 2),
	}
	cmd.Flags().StringVar(&target.Alias, "name", "", "the catalog's `name` in the engine, if not its own")
	cmd.Flags().IntVar(&target.TrinoVersion, "trino-version", 0, "Trino's `release`, if not the latest")
	cmd.Flags().BoolVar(&target.PlanOnServer, "server-planning", false, "let the broker plan the engine's scans (spark, flink, pyiceberg)")
	c := clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		if !slices.Contains(engines.Names, strings.ToLower(args[0])) {
			return usageError(cmd, fmt.Errorf("unknown engine %q", args[0]))
		}
		return connect(ctx, c, args[0], args[1], target)
	})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return engines.Names, cobra.ShellCompDirectiveNoFileComp
		}
		return c.completeCatalog(cmd, args, typed)
	}
	return cmd
}

func connect(ctx context.Context, c *client, engine, catalog string, target engines.Target) error {
	base, err := c.base()
	if err != nil {
		return err
	}
	if c.token != "" {
		return fmt.Errorf("an engine signs in with a client id and secret; set %s in place of %s", secretVariable, tokenVariable)
	}
	if target.ClientSecret, err = c.secret(); err != nil {
		return err
	}
	target.URL, target.Realm, target.ClientID = base.String(), c.realm, c.id
	if err := c.get(ctx, ownAPI+"/catalogs/"+model.Escape(catalog)+"/engines", &target.Catalog); err != nil {
		return err
	}
	settings, err := engines.For(engine, target)
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(settings)
	}
	_, err = io.WriteString(c.out, settings.Text)
	return err
}
