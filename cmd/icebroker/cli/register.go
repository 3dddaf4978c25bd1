package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
)

func registerCommand() *cobra.Command {
	var request struct {
		Name             string `json:"name"`
		MetadataLocation string `json:"metadata-location"`
		Overwrite        bool   `json:"overwrite,omitempty"`
	}
	cmd := &cobra.Command{
		Use:     "register TABLE METADATA-FILE",
		Short:   "Add a table to a catalog from its metadata file",
		Example: `  icebroker register lake.sales.orders s3://lake/sales/orders/metadata/00042-1b2c.metadata.json`,
		Args:    arguments(2, 2),
	}
	cmd.Flags().BoolVar(&request.Overwrite, "overwrite", false, "point a table that exists at this file")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		table, err := parsePath(args[0])
		if err != nil {
			return err
		}
		if len(table) < 3 {
			return errors.New("a table's path is CATALOG.NAMESPACE.NAME")
		}
		request.Name, request.MetadataLocation = table[len(table)-1], args[1]
		var answer loaded
		err = c.withStatus("Registering", func() error {
			return c.request(ctx, http.MethodPost, table[:len(table)-1].route()+"/register", &request, &answer)
		})
		if err != nil {
			return err
		}
		if c.asJSON {
			return c.out.json(answer)
		}
		c.out.line(plain, "Registered %s at %s.", table, answer.MetadataLocation)
		return nil
	}).completePath
	return cmd
}
