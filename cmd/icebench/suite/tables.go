package suite

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"icebroker/cmd/icebench/measure"
)

// shape is the size of a table's metadata.
type shape struct{ columns, snapshots int }

var (
	empty = shape{columns: 20}
	small = shape{20, 10}   // 8 KB
	large = shape{20, 1000} // 545 KB
)

// snapshotsPerCommit keeps the requests that build a history within any server's limit.
const snapshotsPerCommit = 5000

func schema(columns int) string {
	types, fields := []string{"long", "string", "timestamptz", "double", "decimal(18, 2)"}, make([]string, columns)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"id":%d,"name":"column_%d","required":false,"type":%q}`, i+1, i+1, types[i%len(types)])
	}
	return `{"type":"struct","schema-id":0,"fields":[` + strings.Join(fields, ",") + `]}`
}

func createBody(name string, columns int) string {
	return `{"name":"` + name + `","schema":` + schema(columns) + `,"stage-create":false,"properties":{"format-version":"2"}}`
}

// head is what a writer knows of a table.
type head struct {
	current, oldest, sequence int64
	location                  string
}

func headOf(loaded []byte) head {
	found := gjson.GetManyBytes(loaded, "metadata.current-snapshot-id", "metadata.snapshots.0.snapshot-id", "metadata.last-sequence-number", "metadata.location")
	h := head{max(found[0].Int(), 0), found[1].Int(), found[2].Int(), found[3].Str}
	if h.oldest == h.current { // some catalogs list snapshots in any order, and a writer must not expire the current one
		h.oldest = gjson.GetBytes(loaded, "metadata.snapshots.1.snapshot-id").Int()
	}
	return h
}

// appendBody is a writer's commit of some appends, with the id that it leaves current. With expire it also removes the
// oldest snapshot, so that the table keeps its size for as long as it is measured.
func (h head) appendBody(writer, appends int, expire bool) (body string, id int64) {
	const firstID, writers = 4_000_000_000_000_000_000, 1000
	var updates strings.Builder
	base := "null"
	if id = h.current; id != 0 {
		base = fmt.Sprint(id)
	}
	for sequence := h.sequence + 1; sequence <= h.sequence+int64(appends); sequence++ {
		parent := ""
		if id != 0 {
			parent = fmt.Sprintf(`"parent-snapshot-id":%d,`, id)
		}
		id = firstID + sequence*writers + int64(writer)
		fmt.Fprintf(&updates, addSnapshot, id, parent, sequence, time.Now().UnixMilli(), h.location)
	}
	fmt.Fprintf(&updates, `{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":%d}`, id)
	if expire {
		fmt.Fprintf(&updates, `,{"action":"remove-snapshots","snapshot-ids":[%d]}`, h.oldest)
	}
	return `{"requirements":[{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":` + base + `}],"updates":[` + updates.String() + `]}`, id
}

const addSnapshot = `{"action":"add-snapshot","snapshot":{"snapshot-id":%[1]d,%[2]s"sequence-number":%[3]d,"timestamp-ms":%[4]d,` +
	`"manifest-list":"%[5]s/metadata/snap-%[1]d-1-8f14e45f-ceea-467f-a8d5-3b6f0e1c9a27.avro",` +
	`"summary":{"operation":"append","added-data-files":"4","added-records":"125000","added-files-size":"48211904",` +
	`"total-records":"125000000","total-files-size":"48211904000","total-data-files":"4000","total-delete-files":"0",` +
	`"engine-name":"spark","engine-version":"4.1.0"},"schema-id":0}},`

// newTable makes a table in a namespace of its own, and returns its path.
func (b *bench) newTable(c catalog, s shape) string { return b.newTables(c, 1, s)[0] }

// newTables makes the tables t0, t1 and so on in a new namespace, and returns their paths.
func (b *bench) newTables(c catalog, n int, s shape) []string {
	namespace, paths := b.newNamespace(c), make([]string, n)
	var group errgroup.Group
	group.SetLimit(2)
	for i := range paths {
		paths[i] = fmt.Sprintf("%s/tables/t%d", namespace, i)
		group.Go(func() error { return c.build(namespace, fmt.Sprint("t", i), s) })
	}
	b.must(group.Wait())
	return paths
}

func (c catalog) build(namespace, name string, s shape) error {
	var client measure.Client
	defer client.Close()
	path := namespace + "/tables/" + name
	answer, err := client.Do(c.request("POST "+namespace+"/tables", createBody(name, s.columns)))
	for left := s.snapshots; left > 0 && err == nil; left -= snapshotsPerCommit {
		body, _ := headOf(answer.Body).appendBody(0, min(left, snapshotsPerCommit), false)
		answer, err = client.Do(c.request("POST "+path, body))
	}
	if err == nil {
		answer, err = client.Do(c.request("GET "+path, ""))
	}
	if err != nil {
		return err
	}
	found := gjson.GetManyBytes(answer.Body, "metadata.schemas.0.fields.#", "metadata.snapshots.#")
	if got := (shape{int(found[0].Int()), int(found[1].Int())}); got != s {
		return fmt.Errorf("%s returns %s with %+v instead of %+v", c.name, path, got, s)
	}
	return nil
}

// writer has each client append to one of the tables. After a 409 it loads the table and tries again, within the time
// of the same commit.
func writer(c catalog, clients int, paths ...string) measure.Contender {
	heads := make([]head, clients)
	return c.contender(func(client *measure.Client) error {
		path, known, start := paths[client.ID%len(paths)], &heads[client.ID], time.Time{}
		for range maxAttempts {
			if *known == (head{}) {
				answer, err := client.Do(c.request("GET "+path, ""))
				if err != nil {
					return err
				}
				*known = headOf(answer.Body)
			}
			body, id := known.appendBody(client.ID, 1, true)
			request := c.request("POST "+path, body)
			if *known = (head{}); start.IsZero() {
				start = time.Now()
			}
			switch answer, err := client.Send(request); {
			case err != nil:
				return err
			case answer.Status == http.StatusOK:
				client.Record("", start)
				if *known = headOf(answer.Body); known.current != id {
					return fmt.Errorf("a commit of snapshot %d to %s left %d current", id, path, known.current)
				}
				return nil
			case answer.Status != http.StatusConflict:
				return fmt.Errorf("a commit to %s got status %d: %.300s", path, answer.Status, answer.Body)
			}
		}
		return fmt.Errorf("a commit to %s got 409 %d times", path, maxAttempts)
	})
}

const maxAttempts = 5000
