package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/admin"
	"icebroker/broker/history"
)

type auditFlags struct {
	object, principal, operation, outcome, since, until, after, unused string
	limit                                                              int
}

func auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Search the history of reads, changes and administration, or list what nobody uses",
		Long: `Print the requests that every replica has decided on, newest first. An object is followed through renames, and
includes what lies beneath it. A time is a span before now, such as 7d or 90m, a date, or a time such as 2026-01-31T12:00:00Z.
With --unused, list the grants that helped no request and the tables that nobody read.`,
		Example: `  icebroker audit --object lake.sales.orders --since 7d
  icebroker audit --principal etl --outcome denied --json
  icebroker audit --unused 90d --object lake`,
		Args: arguments(0, 0),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.object, "object", "", "the `path` of a catalog, namespace, table or view")
	flags.StringVar(&f.principal, "principal", "", "the `name` of a principal, or a client id that was tried")
	flags.StringVar(&f.operation, "operation", "", "an operation's `name`, such as LOAD_TABLE")
	flags.StringVar(&f.outcome, "outcome", "", "`one` of "+strings.Join(history.Outcomes, ", "))
	flags.StringVar(&f.since, "since", "", "the earliest `time`")
	flags.StringVar(&f.until, "until", "", "leave out this `time` and all later ones")
	flags.IntVar(&f.limit, "limit", 100, "the most `records` to print")
	flags.StringVar(&f.after, "after", "", "continue from the `position` that an earlier page ended with")
	flags.StringVar(&f.unused, "unused", "", "list what nobody has used since this `time`")
	for _, filter := range []string{"principal", "operation", "outcome", "since", "until", "limit", "after"} {
		cmd.MarkFlagsMutuallyExclusive("unused", filter)
	}
	c := clientCommand(cmd, func(ctx context.Context, c *client, _ []string) error {
		query, err := f.query(time.Now())
		if err != nil {
			return usageError(cmd, err)
		}
		if f.unused != "" {
			return c.withStatus("Reading the history", func() error { return ask(ctx, c, "/audit/unused?"+query.Encode(), printUnused) })
		}
		page, err := c.searchHistory(ctx, query, f.limit)
		if err != nil {
			return err
		}
		if c.asJSON {
			return c.out.json(page)
		}
		return printHistory(c.out, page)
	})
	_ = cmd.RegisterFlagCompletionFunc("object", c.completePath)
	_ = cmd.RegisterFlagCompletionFunc("outcome", cobra.FixedCompletions(history.Outcomes, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f *auditFlags) query(now time.Time) (query url.Values, err error) {
	query = url.Values{"principal": {f.principal}, "operation": {f.operation}, "outcome": {f.outcome}, "after": {f.after}}
	if f.limit < 1 {
		return nil, errors.New("--limit must be at least 1")
	}
	if f.object != "" {
		if query["path"], err = parsePath(f.object); err != nil {
			return nil, err
		}
	}
	for name, text := range map[string]string{"since": cmp.Or(f.unused, f.since), "until": f.until} {
		if text == "" {
			continue
		}
		at, err := parseTime(text, now)
		if err != nil {
			return nil, err
		}
		query.Set(name, at.UTC().Format(time.RFC3339Nano))
	}
	return query, nil
}

func parseTime(text string, now time.Time) (time.Time, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return now.Add(-span), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write it like 7d, 90m, 2026-01-31 or 2026-01-31T12:00:00Z", text)
}

// searchHistory joins the broker's pages until it has limit records.
func (c *client) searchHistory(ctx context.Context, query url.Values, limit int) (*history.Page, error) {
	all := &history.Page{Entries: []*history.Entry{}}
	for {
		query.Set("limit", strconv.Itoa(min(limit-len(all.Entries), history.MaxLimit)))
		var page history.Page
		if err := c.get(ctx, ownAPI+"/audit?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		all.CompleteSince, all.Entries, all.Next = page.CompleteSince, append(all.Entries, page.Entries...), page.Next
		if all.Notes = page.Notes; page.Next == "" || len(all.Entries) >= limit {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) }

func printHistory(out printer, page *history.Page) (err error) {
	if len(page.Entries) == 0 {
		out.line(plain, "No request matches.")
	} else {
		err = out.table(func(row printer) {
			row.line(plain, "TIME (UTC)\tPRINCIPAL\tFROM\tOPERATION\tOUTCOME\tCOUNT\tOBJECT")
			for _, e := range page.Entries {
				who := cmp.Or(e.Principal, "-")
				if e.Actor != "" {
					who += " via " + e.Actor
				} else if e.ClientID != "" {
					who = "tried " + strconv.Quote(e.ClientID)
				}
				row.line(plain, "%s\t%s\t%s\t%s\t%s\t%d\t%s", clock(e.Time), who, cmp.Or(e.Address, "-"), e.Operation, e.Outcome, e.Count, e.Object)
			}
		})
	}
	for _, note := range page.Notes {
		out.line(yellow, "%s", note)
	}
	if page.Next != "" {
		out.line(plain, "For older records, add --after %s", page.Next)
	}
	out.line(faint, "The history is complete since %s UTC.", clock(page.CompleteSince))
	return err
}

func printUnused(out printer, unused *admin.Unused) {
	since := unused.Since
	if unused.CompleteSince.After(since) {
		since = unused.CompleteSince
	}
	out.line(bold, "%s that helped no request since %s UTC", count(len(unused.Grants), "grant"), clock(since))
	for _, grant := range unused.Grants {
		out.line(plain, "  %s on %s %s to %s", grant.Privilege, grant.On.Kind, path(history.PathOf(grant.On)), grant.Role)
	}
	out.line(bold, "%s that nobody read", count(len(unused.Tables), "table"))
	for _, table := range unused.Tables {
		out.line(plain, "  %s", path(history.PathOf(table)))
	}
	for _, catalog := range slices.Sorted(maps.Keys(unused.Unlisted)) {
		out.line(yellow, "The tables of %s could not all be listed: %s", catalog, unused.Unlisted[catalog])
	}
	if since.After(unused.Since) {
		out.line(yellow, "The history is complete only since %s UTC, so these may have been used before then.", clock(since))
	} else {
		out.line(faint, "The history is complete since %s UTC.", clock(unused.CompleteSince))
	}
}
