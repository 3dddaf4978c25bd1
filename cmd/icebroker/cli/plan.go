package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"icebroker/broker/admin"
	"icebroker/broker/admin/reconcile"
	"icebroker/conf"
)

// exitChanges is plan's exit code when there is something to apply.
const exitChanges exitCode = 2

func planCommand() *cobra.Command {
	return fileCommand(&cobra.Command{
		Use:   "plan -f FILE...",
		Short: "Show what applying a file would change, and who would gain or lose access",
		Long:  "Show what applying a file would change, and who would gain or lose access.\nThe exit code is 0 for no change, 2 for changes and 1 for an error.",
		Example: `  icebroker plan -f icebroker.yaml
  icebroker plan -f teams/sales/ --url https://broker.example.com --client-id ci --without-secrets --markdown`,
	}, false)
}

func applyCommand() *cobra.Command {
	return fileCommand(&cobra.Command{
		Use:   "apply -f FILE...",
		Short: "Bring a running broker in line with a file, in one transaction",
		Example: `  icebroker apply -f icebroker.yaml
  icebroker apply -f catalogs.yaml -f grants.yaml --prune`,
	}, true)
}

func fileCommand(cmd *cobra.Command, applies bool) *cobra.Command {
	var paths []string
	var file admin.Declaration
	var markdown bool
	if !applies {
		cmd.Flags().BoolVar(&file.WithoutSecrets, "without-secrets", false, "need and send no secret's value")
		cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown, for a pull request")
	}
	cmd.GroupID = groupFile
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a configuration `file` or folder; may be repeated")
	cmd.Flags().BoolVar(&file.Prune, "prune", false, "remove the owner's catalogs that the file no longer has")
	cmd.Flags().BoolVar(&file.TakeOver, "take-over", false, "take what the file declares from other owners and from the API")
	cmd.Flags().BoolVar(&file.StrandTables, "strand-tables", false, "go ahead although existing tables would lie outside the allowed locations")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
	clientCommand(cmd, func(ctx context.Context, c *client, args []string) error {
		// A shell turns -f *.yaml into one value and arguments.
		if paths = append(paths, args...); len(paths) == 0 {
			return usageError(cmd, fmt.Errorf("name the file to %s with -f", cmd.Name()))
		}
		load := conf.LoadRealm
		if file.WithoutSecrets {
			load = conf.LoadRealmWithoutSecrets
		}
		declared, err := load(c.realm, paths...)
		if err != nil && !applies && !file.WithoutSecrets {
			if _, without := conf.LoadRealmWithoutSecrets(c.realm, paths...); without == nil {
				err = fmt.Errorf("%w\nTo plan without the secrets' values, add --without-secrets", err)
			}
		}
		if err != nil {
			return err
		}
		file.Declared = *declared
		var plan reconcile.Plan
		err = c.withStatus("Waiting for the broker", func() error { return c.request(ctx, http.MethodPost, ownAPI+"/"+cmd.Name(), &file, &plan) })
		if err != nil {
			return err
		}
		switch {
		case c.asJSON:
			err = c.out.json(&plan)
		case markdown:
			err = printMarkdown(c.out, &plan)
		default:
			printPlan(c.out, &plan, applies)
		}
		if err == nil && !applies && plan.Differs() {
			return exitChanges
		}
		return err
	})
	if !applies {
		cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	}
	return cmd
}

// printMarkdown puts the plan in a block of code, where no name can become a link, a mention or the block's end.
func printMarkdown(out printer, plan *reconcile.Plan) error {
	var text strings.Builder
	printPlan(printer{Writer: &text}, plan, false)
	fence := "```"
	for strings.Contains(text.String(), fence) {
		fence += "`"
	}
	_, err := fmt.Fprintf(out, "### icebroker plan\n\n%sdiff\n%s%[1]s\n", fence, text.String())
	return err
}

var marks = map[string]struct {
	sign   string
	colour colour
}{
	reconcile.Add: {"+", green}, reconcile.Update: {"~", yellow}, reconcile.Remove: {"-", red},
	reconcile.Gain: {"+", green}, reconcile.Lose: {"-", red},
}

func printPlan(out printer, plan *reconcile.Plan, applied bool) {
	tally := map[string]int{}
	for _, change := range plan.Changes {
		tally[change.Action]++
		printChange(out, change)
	}
	for _, catalog := range plan.Unpruned {
		out.line(red, "! catalog %s is no longer in the file; removing it needs --prune", catalog)
	}
	if plan.Differs() {
		out.blank()
	}
	for _, access := range plan.Access {
		printAccess(out, access)
	}
	for _, stranding := range plan.Stranded {
		printStranding(out, stranding, applied)
	}
	printObjects(out, "Taken over by "+string(plan.Owner), plan.TakenOver)
	printObjects(out, "Also declared by another owner, and left to them (see --take-over)", plan.LeftAlone)
	printObjects(out, "Made through the API, and left alone", plan.MadeThroughAPI)
	for _, warning := range plan.Warnings {
		out.line(yellow, "Warning: %s", warning)
	}
	switch added, changed, removed := tally[reconcile.Add], tally[reconcile.Update], tally[reconcile.Remove]; {
	case !plan.Differs():
		out.line(bold, "No changes for owner %s.", plan.Owner)
	case applied:
		out.line(bold, "Applied for owner %s: %d added, %d changed, %d removed.", plan.Owner, added, changed, removed)
	default:
		out.line(bold, "Plan for owner %s: %d to add, %d to change, %d to remove.", plan.Owner, added, changed, removed+len(plan.Unpruned))
	}
}

func printChange(out printer, change reconcile.Change) {
	out.line(marks[change.Action].colour, "%s %s %s", marks[change.Action].sign, change.Kind, change.Name)
	for _, field := range change.Fields {
		switch {
		case field.Before == nil:
			out.line(green, "    + %s: %s", field.Key, *field.After)
		case field.After == nil:
			out.line(red, "    - %s: %s", field.Key, *field.Before)
		default:
			out.line(yellow, "    ~ %s: %s → %s", field.Key, *field.Before, *field.After)
		}
	}
}

func printAccess(out printer, access reconcile.AccessChange) {
	who := access.Principals
	for _, role := range access.PrincipalRoles {
		who = append(who, "role "+role)
	}
	verb := access.Direction
	if len(who) == 1 {
		verb += "s"
	}
	out.line(bold, "%s %s:", strings.Join(who, ", "), verb)
	for _, privilege := range access.Privileges {
		out.line(marks[access.Direction].colour, "  %s %s", marks[access.Direction].sign, privilege)
	}
	out.blank()
}

func printStranding(out printer, stranding reconcile.Stranding, applied bool) {
	outcome := "would have files outside its allowed locations, and stop working; applying this needs strand-tables in the file, or --strand-tables"
	if applied {
		outcome = "stopped working, with files outside its allowed locations"
	}
	out.line(red, "! %s of catalog %s %s:", count(stranding.Count, "table"), stranding.Catalog, outcome)
	for _, id := range stranding.Tables {
		out.line(plain, "  %s", path(id.Namespace).child(id.Name))
	}
	if more := stranding.Count - len(stranding.Tables); more > 0 {
		out.line(plain, "  %d not named", more)
	}
	out.blank()
}

func printObjects(out printer, title string, objects []reconcile.Object) {
	if len(objects) == 0 {
		return
	}
	out.line(bold, "%s:", title)
	for _, object := range objects {
		if object.Owner == "" {
			out.line(plain, "  %s %s", object.Kind, object.Name)
		} else {
			out.line(plain, "  %s %s (%s)", object.Kind, object.Name, object.Owner)
		}
	}
	out.blank()
}

func exportCommand() *cobra.Command {
	var owner string
	cmd := &cobra.Command{
		Use:     "export",
		GroupID: groupFile,
		Short:   "Print a running broker's configuration as a file that plans as no change",
		Long: `Print a running broker's configuration as a file that plans as no change.
Each secret is written as ${stored}, which leaves the one that the broker has.`,
		Example: `  icebroker export > icebroker.yaml
  icebroker export --owner sales`,
		Args: arguments(0, 0),
	}
	cmd.Flags().StringVar(&owner, "owner", "", "export only what this `owner` declared, not the whole realm")
	clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		var realm conf.Realm
		if err := c.get(ctx, ownAPI+"/export?"+url.Values{"owner": {owner}}.Encode(), &realm); err != nil {
			return err
		}
		if c.asJSON {
			return c.out.json(&realm)
		}
		text, err := conf.Marshal(&realm, nil)
		if err == nil {
			_, err = c.out.Write(text)
		}
		return err
	})
	return cmd
}
