// Command icebench times Iceberg REST catalogs beside a bare HTTP server that returns the same bytes.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"icebroker/cmd/icebench/measure"
	"icebroker/cmd/icebench/suite"
)

func main() {
	log.SetFlags(0)
	options := suite.Options{Out: os.Stdout}
	flag.Func("catalog", "time the catalog at `name=URL[,warehouse=W][,prefix=P][,credential=ID:SECRET][,token=T]`;\n"+
		"repeat it for the peers that the first one is compared with", options.AddCatalog)
	flag.StringVar(&options.Broker, "broker", "", "without -catalog: start the icebroker at this `path`, its peers and their servers, from a checkout")
	flag.StringVar(&options.Baseline, "baseline", "", "the `path` of another build of icebroker, with which the group baseline compares")
	groups := flag.String("groups", "", "run only these `groups`, separated by commas: "+strings.Join(suite.Groups(), ", "))
	flag.IntVar(&options.Schedule.Rounds, "rounds", 10, "the `number` of rounds that each system gets in a comparison")
	flag.DurationVar(&options.Schedule.Round, "round", 150*time.Millisecond, "the `length` of a round")
	flag.Float64Var(&options.Scale, "scale", 1, "multiply the largest inputs by this `factor`")
	chart := flag.String("chart", "", "write a chart to this SVG `file`")
	floor := flag.String("floor", "", "only serve as the floor, at this `address`")
	flag.Parse()
	if *floor != "" {
		log.Fatal(http.ListenAndServe(*floor, new(measure.Floor)))
	}
	options.Groups = strings.FieldsFunc(*groups, func(r rune) bool { return r == ',' || r == ' ' })

	rows, err := suite.Run(options)
	if *chart != "" && err == nil {
		err = os.WriteFile(*chart, []byte(measure.Chart(rows)), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "icebench:", err)
		os.Exit(1)
	}
}
