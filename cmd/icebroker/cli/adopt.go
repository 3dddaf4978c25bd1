package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"icebroker/broker"
	"icebroker/broker/api/icebrokerapi"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

func adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt TABLE",
		Short: "Show the directories that a table names but does not own, and accept them",
		Long: `Show the directories that a table names but does not own, and accept them.
The table's users then get credentials for them. Any of its writers could have named them, so accept only those that you
know to be the table's. It needs TABLE_CREATE and TABLE_WRITE_DATA on the whole catalog.`,
		Example: `  icebroker adopt legacy.sales.orders
  icebroker adopt legacy.sales.orders --yes --json`,
		Args: arguments(1, 1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "accept them without asking")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		table, err := parsePath(args[0])
		if err != nil {
			return err
		}
		if len(table) < 3 {
			return usageError(cmd, errors.New("name the table with its catalog and namespace, as in lake.sales.orders"))
		}
		return adopt(ctx, c, table, func(question string) bool {
			return *yes || !c.asJSON && confirm(ctx, c.status, cmd.InOrStdin(), question)
		})
	}).completePath
	return cmd
}

func adopt(ctx context.Context, c *client, table path, agrees func(question string) bool) error {
	route := ownAPI + "/catalogs/" + model.Escape(table[0])
	adoption := icebrokerapi.Adoption{Namespace: model.Namespace(table[1 : len(table)-1]), Name: table[len(table)-1]}
	var shown broker.Unowned
	err := c.withStatus("Looking at "+table.String(), func() error {
		return c.get(ctx, route+"/unowned-places?"+url.Values{"namespace": adoption.Namespace, "name": {adoption.Name}}.Encode(), &shown)
	})
	if err != nil {
		return err
	}
	adoption.UUID = shown.UUID
	for _, place := range shown.Places {
		if !place.Outside {
			adoption.Places = append(adoption.Places, place.Path)
		}
	}
	if !c.asJSON {
		printUnowned(c.out, table, shown.Places)
	}
	adopted := []string{}
	if len(adoption.Places) > 0 && agrees(fmt.Sprintf("Give the users of %s access to %s?", table, count(len(adoption.Places), "place"))) {
		if err := c.request(ctx, http.MethodPost, route+"/adopt", &adoption, &adoption); err != nil {
			return err
		}
		adopted = adoption.Places
	}
	switch {
	case c.asJSON:
		err = c.out.json(map[string]any{"table": table.String(), "places": shown.Places, "adopted": adopted})
	case len(adopted) > 0:
		c.out.line(bold, "Adopted %s.", count(len(adopted), "place"))
	case len(adoption.Places) > 0:
		c.out.line(bold, "Nothing was adopted. Answer yes, or pass --yes.")
	}
	if err == nil && len(adopted) < len(shown.Places) {
		return exitCode(1)
	}
	return err
}

func printUnowned(out printer, table path, places []locations.UnownedPlace) {
	if len(places) == 0 {
		out.line(bold, "%s has nothing to adopt.", table)
		return
	}
	out.line(bold, "%s names, but does not own:", table)
	for _, place := range places {
		out.line(plain, "  %s (%s)", place.Path, place.Role)
		if place.Outside {
			out.line(red, "    It cannot be adopted until it is in storage.allowed-locations.")
		}
		if place.SharedWith != "" {
			out.line(yellow, "    It holds files of %s. Once it is adopted, storage access to any of these tables needs rights on all.", place.SharedWith)
		}
	}
}

// confirm takes anything but a yes for a no, also the end of the input and an interrupt.
func confirm(ctx context.Context, out printer, in io.Reader, question string) bool {
	_, _ = fmt.Fprintf(out, "%s [y/N] ", printable(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
