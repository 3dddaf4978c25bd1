package suite

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
)

// step is one request. In its route, body and want, {ns} stands for the path of a namespace and {name} for its name,
// {n} for the number of the turn, {now} for the time, and {file} and {location} for those of the latest table or view in an answer.
type step struct {
	// work is the step's row. A step without one only prepares or cleans up.
	work, route, body string
	// want is text that the answer must hold.
	want string
}

// script leaves a catalog as it found it, so that it can be repeated.
type script []step

// timed makes a request that must succeed with an answer that holds want.
func timed(client *measure.Client, request measure.Request, want string) error {
	_, err := timedAnswer(client, "", request, want)
	return err
}

func timedAnswer(client *measure.Client, name string, request measure.Request, want string) ([]byte, error) {
	start := time.Now()
	answer, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if client.Record(name, start); !bytes.Contains(answer.Body, []byte(want)) {
		return nil, fmt.Errorf("%s: the answer lacks %s: %.300s", name, want, answer.Body)
	}
	return answer.Body, nil
}

func (s script) on(c catalog, namespace string) measure.Contender {
	return c.contender(func(client *measure.Client) error {
		fixed := []string{"{ns}", namespace, "{name}", path.Base(namespace), "{n}", fmt.Sprint(client.Turn + 1), "{now}", fmt.Sprint(time.Now().UnixMilli())}
		fill := strings.NewReplacer(fixed...).Replace
		for _, next := range s {
			body, err := timedAnswer(client, next.work, c.request(fill(next.route), fill(next.body)), fill(next.want))
			if err != nil {
				return err
			}
			if file := gjson.GetBytes(body, "metadata-location"); file.Exists() {
				fill = strings.NewReplacer(append(slices.Clip(fixed), "{file}", file.Str, "{location}", gjson.GetBytes(body, "metadata.location").Str)...).Replace
			}
		}
		return nil
	})
}

// play has one client repeat a script in a new namespace of each catalog, and reports each step against the fastest peer.
func (b *bench) play(field []catalog, target measure.Target, s script) {
	// The namespace keeps a table, because SeaweedFS forgets one that has become empty.
	players := each(field, func(c catalog) measure.Contender { return s.on(c, path.Dir(path.Dir(b.newTable(c, empty)))) })
	b.reportSteps(b.race(1, players...), target, s)
}

func (b *bench) reportSteps(results []*measure.Result, target measure.Target, s script) {
	for _, next := range s {
		if next.work != "" {
			b.report(againstPeers(next.work, seriesOf(results, next.work), target)...)
		}
	}
}
