// Package suite holds icebench's workloads, and starts the servers that they need.
//
// Run takes Options, runs the chosen groups of workloads, and prints a row for each measurement.
//
// It may import any package of the project but cmd/icebroker, which it runs as a program.
package suite

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

type group struct {
	name string
	run  func(*bench)
	// portable groups need nothing but the Iceberg REST protocol.
	portable bool
}

var groups = []group{
	{"load", (*bench).loads, true},
	{"commit", (*bench).commits, true},
	{"calls", (*bench).calls, true},
	{"postgres", (*bench).postgres, false},
	{"cold", (*bench).cold, false},
	{"rest", (*bench).remoteREST, false},
	{"hive", (*bench).hive, false},
	{"jdbc", (*bench).jdbc, false},
	{"glue", (*bench).glue, false},
	{"start", (*bench).start, false},
	{"vending", (*bench).vending, false},
	{"replicas", (*bench).replicas, false},
	{"sick", (*bench).sickUpstream, false},
	{"access", (*bench).access, false},
	{"realm", (*bench).largeRealm, false},
	{"million", (*bench).million, false},
	{"memory", (*bench).memory, false},
	{"shapes", (*bench).shapes, true},
	{"routes", (*bench).routes, false},
	{"history", (*bench).history, false},
	{"planning", (*bench).planning, false},
	{"inventory", (*bench).inventory, false},
	{"move", (*bench).moves, false},
	{"plain", (*bench).plainTables, false},
	{"baseline", (*bench).baseline, false},
}

// onRequest names the groups that run only if they are named.
var onRequest = []string{"inventory", "move", "plain", "baseline"}

// Groups names the workloads, in the order in which they run.
func Groups() (names []string) {
	for _, g := range groups {
		names = append(names, g.name)
	}
	return names
}

// Options say what to time, and for how long.
type Options struct {
	// Broker is the path of the program. It is not needed after AddCatalog.
	Broker string
	// Baseline is the path of another build, for the group of that name.
	Baseline string
	// Groups is empty for all but those on request.
	Groups   []string
	Schedule measure.Schedule
	Scale    float64
	Out      io.Writer

	catalogs []access
}

// AddCatalog adds a running catalog, given as name=URL and further key=value pairs, with commas between.
func (o *Options) AddCatalog(text string) error {
	var given access
	keys := map[string]*string{"warehouse": &given.warehouse, "prefix": &given.prefix, "credential": &given.credential, "token": &given.token}
	pairs := strings.Split(text, ",")
	if given.name, given.uri, _ = strings.Cut(pairs[0], "="); !strings.HasPrefix(given.uri, "http") {
		return errors.New("it must start with name=http://… or name=https://…")
	}
	for _, pair := range pairs[1:] {
		key, value, _ := strings.Cut(pair, "=")
		if keys[key] == nil {
			return fmt.Errorf("%q is not warehouse, prefix, credential or token", key)
		}
		*keys[key] = value
	}
	o.catalogs = append(o.catalogs, given)
	return nil
}

func (o *Options) selected() ([]group, error) {
	if (o.Broker == "") == (len(o.catalogs) == 0) {
		return nil, errors.New("give either -catalog or -broker; -help explains both")
	}
	if o.Schedule.Rounds < 1 || o.Schedule.Round <= 0 || o.Scale <= 0 {
		return nil, errors.New("-rounds, -round and -scale must be positive")
	}
	possible := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return o.Broker == "" && !g.portable })
	for _, name := range o.Groups {
		if !slices.ContainsFunc(possible, func(g group) bool { return g.name == name }) {
			return nil, fmt.Errorf("group %q does not exist, or needs -broker", name)
		}
	}
	return slices.DeleteFunc(possible, func(g group) bool {
		return (len(o.Groups) > 0 || slices.Contains(onRequest, g.name)) && !slices.Contains(o.Groups, g.name)
	}), nil
}

// bench is one run. A failure ends the group, through its scope's Fatalf.
type bench struct {
	Options
	// Scope owns the servers of the running group, and shared those that outlive it.
	*testenv.Scope
	shared *testenv.Scope
	servers
	rows []measure.Row
	// givenField and suffix let a group run other groups' workloads on catalogs of its own, and name their rows.
	givenField []catalog
	suffix     string
}

// Run prints a Markdown table, row by row. A missed target is no error, but a wrong answer is.
func Run(options Options) ([]measure.Row, error) {
	selected, err := options.selected()
	if err != nil {
		return nil, err
	}
	if options.Broker != "" {
		if options.Broker, err = filepath.Abs(options.Broker); err != nil {
			return nil, err
		}
	}
	b := &bench{Options: options, shared: new(testenv.Scope)}
	defer b.shared.Close()
	defer closeOnSignal(b.shared)()
	b.servers = newServers(b)
	fmt.Fprintln(b.Out, measure.Heading)
	for _, g := range selected {
		started := time.Now()
		b.Scope = new(testenv.Scope)
		b.shared.Cleanup(b.Close)
		if failure := b.Try(func(testenv.T) { g.run(b) }); failure != nil {
			err = errors.Join(err, fmt.Errorf("group %s: %w", g.name, failure))
		}
		b.Close()
		log.Printf("group %s took %.0f s", g.name, time.Since(started).Seconds())
	}
	return b.rows, err
}

func closeOnSignal(scope *testenv.Scope) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if _, received := <-signals; received {
			scope.Close()
			os.Exit(1)
		}
	}()
	return func() { signal.Stop(signals); close(signals) }
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

func (b *bench) report(rows ...measure.Row) {
	for _, row := range rows {
		row.Work += b.suffix
		b.rows = append(b.rows, row)
		fmt.Fprintln(b.Out, row)
	}
}

// gauge reports a quantity that is not a time.
func (b *bench) gauge(work string, figure float64, unit string, target measure.Target) {
	b.report(measure.Row{Work: work, Figure: figure, Unit: " " + unit, Target: target})
}

func (b *bench) scaled(size int) int { return max(int(float64(size)*b.Scale), 2) }

// race lets the first contender make no mistake. A peer's failures only count against its rate.
func (b *bench) race(clients int, contenders ...measure.Contender) []*measure.Result {
	results := b.Schedule.Race(clients, contenders...)
	b.must(results[0].Failure)
	for _, r := range results[1:] {
		if r.Failure != nil {
			log.Printf("%s failed %d times, first with: %v", r.Name, r.Failures, r.Failure)
		}
	}
	return results
}

// compare is race for contenders of one step, none of which may fail.
func (b *bench) compare(clients int, contenders ...measure.Contender) []measure.Series {
	results := b.Schedule.Race(clients, contenders...)
	for _, r := range results {
		b.must(r.Failure)
	}
	return seriesOf(results, "")
}

func seriesOf(results []*measure.Result, step string) []measure.Series {
	return each(results, func(r *measure.Result) measure.Series { return r.Step(step) })
}

func fastest(field []measure.Series) (best measure.Series) {
	for _, series := range field {
		if series.Speed() > best.Speed() {
			best = series
		}
	}
	return best
}

// againstPeers is the row of the first series against the fastest of the others. Rows against the rest follow.
func againstPeers(work string, field []measure.Series, target measure.Target) []measure.Row {
	rows := []measure.Row{measure.Faster(work, field[0], fastest(field[1:]), target)}
	for _, peer := range field[1:] {
		if peer.Count > 0 && peer != rows[0].Other {
			rows = append(rows, measure.Faster(work, field[0], peer, noTarget))
		}
	}
	return rows
}

func charted(row measure.Row, field []measure.Series) measure.Row {
	row.Field = field
	return row
}

func each[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func count(n int) string { return measure.Number(float64(n)) }

var noTarget measure.Target
