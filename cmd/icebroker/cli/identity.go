package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/admin"
)

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whoami",
		Short: "Show whom the broker takes you for, and your roles",
		Example: `  icebroker whoami --client-id etl
  ICEBROKER_TOKEN=$(kubectl create token spark --audience icebroker) icebroker whoami`,
		Args: arguments(0, 0),
	}
	clientCommand(cmd, whoami)
	return cmd
}

func whoami(ctx context.Context, c *client, _ []string) error {
	var me admin.Identity
	if err := c.get(ctx, ownAPI+"/whoami", &me); err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(me)
	}
	return c.out.table(func(row printer) {
		row.line(plain, "principal\t%s", me.Principal)
		if me.Actor != "" {
			row.line(plain, "through\t%s", me.Actor)
		}
		row.line(plain, "realm\t%s", me.Realm)
		row.line(plain, "roles\t%s", cmp.Or(strings.Join(me.Roles, ", "), "none"))
		row.line(plain, "token expires\t%s", me.Expires.Format(time.RFC3339))
		if me.UsesPreviousSecret {
			row.line(plain, "secret\tthe previous one; change to the new one")
		}
	})
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Sign in with a secret, and print a new bearer token",
		Example: `  curl -H "Authorization: Bearer $(icebroker token)" http://127.0.0.1:8181/api/catalog/v1/lake/namespaces`,
		Args:    arguments(0, 0),
	}
	clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		if err := c.signIn(ctx); err != nil {
			return err
		}
		if c.asJSON {
			return c.out.json(map[string]string{"token": c.token})
		}
		c.out.line(plain, "%s", c.token)
		return nil
	})
	return cmd
}
