package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"icebroker/backends"
	"icebroker/broker/api/icebrokerapi"
	"icebroker/internal/model"
)

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert TABLE",
		Short: "Make a plain Parquet table of a metastore an Iceberg table, copying no data",
		Long: `Make a plain Parquet table of a metastore an Iceberg table, copying no data.
Stop its Hive and Spark writers first. The metastore's old entry is kept as TABLE_before_iceberg, so that this can be undone.
It needs TABLE_CREATE, TABLE_DROP and TABLE_WRITE_DATA on the whole catalog.`,
		Example: `  icebroker convert legacy.sales.events --dry-run
  icebroker convert legacy.sales.events
  icebroker convert legacy.sales.events --undo`,
		Args: arguments(1, 1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "check every file, and change nothing")
	undo := cmd.Flags().Bool("undo", false, "give the old entry its name back, once the Iceberg table is dropped")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "undo")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		table, err := parsePath(args[0])
		if err != nil {
			return err
		}
		if len(table) < 3 {
			return usageError(cmd, errors.New("name the table with its catalog and namespace, as in legacy.sales.events"))
		}
		return convert(ctx, c, table, *dryRun, *undo)
	}).completePath
	return cmd
}

func convert(ctx context.Context, c *client, table path, dryRun, undo bool) error {
	request := icebrokerapi.ConversionRequest{Namespace: model.Namespace(table[1 : len(table)-1]), Name: table[len(table)-1], DryRun: dryRun, Undo: undo}
	var done backends.Conversion
	err := c.withStatus("Working on "+table.String(), func() error {
		return c.request(ctx, http.MethodPost, ownAPI+"/catalogs/"+model.Escape(table[0])+"/convert", &request, &done)
	})
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(done)
	}
	if undo {
		c.out.line(bold, "%s is a plain table again, at %s.", table, done.Location)
		return nil
	}
	contents := count(int(done.Rows), "row") + " in " + count(int(done.Files), "file") + " at " + done.Location
	if dryRun {
		c.out.line(bold, "%s can be converted: %s.", table, contents)
		c.out.line(plain, "Its old entry would be kept as %s. Nothing was changed.", done.Backup)
		return nil
	}
	c.out.line(bold, "%s is an Iceberg table: %s.", table, contents)
	c.out.line(plain, "Its old entry is %s. To go back, drop the table and run this again with --undo.", done.Backup)
	c.out.line(plain, "To keep it, drop %s in the metastore, and unset the table's gc.enabled, write.data.path and write.metadata.path.", done.Backup)
	return nil
}
