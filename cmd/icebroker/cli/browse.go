package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show TABLE",
		Short: "Describe a table or a view",
		Example: `  icebroker show lake.sales.orders
  icebroker show lake.sales.orders --files
  icebroker show lake.sales.orders --json | jq .metadata.snapshots`,
		Args: arguments(1, 1),
	}
	files := cmd.Flags().Bool("files", false, "count the table's files, small files, delete files and manifests, by partition")
	cmd.ValidArgsFunction = clientCommand(cmd, func(ctx context.Context, c *client, args []string) error { return show(ctx, c, args, *files) }).completePath
	return cmd
}

// loaded is the part of a load's answer that holds no credential.
type loaded struct {
	MetadataLocation string         `json:"metadata-location"`
	Metadata         jsontext.Value `json:"metadata"`
}

func show(ctx context.Context, c *client, args []string, files bool) error {
	object, err := parsePath(args[0])
	if err != nil {
		return err
	}
	if len(object) < 3 {
		return fmt.Errorf("a table's path is CATALOG.NAMESPACE.NAME; `icebroker ls %s` lists what is there", object)
	}
	if files {
		return showFiles(ctx, c, object)
	}
	namespace, name := object[:len(object)-1].route(), model.Escape(object[len(object)-1])
	var answer loaded
	err = c.get(ctx, namespace+"/tables/"+name, &answer)
	if fault.IsAbsent(err) && c.get(ctx, namespace+"/views/"+name, &answer) == nil {
		err = nil
	}
	if err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(answer)
	}
	return describe(c.out, object, answer)
}

func describe(out printer, object path, answer loaded) error {
	document, err := metadata.Parse(answer.Metadata)
	if err != nil {
		return err
	}
	summary, err := metadata.Summarize(answer.Metadata)
	if err != nil {
		return err
	}
	schema, err := document.Schema()
	if err != nil {
		return err
	}
	out.line(bold, "%s", object)
	err = out.table(func(row printer) {
		row.line(plain, "  location\t%s", summary.Location)
		row.line(plain, "  metadata\t%s", answer.MetadataLocation)
		row.line(plain, "  uuid\t%s", summary.UUID)
		row.line(plain, "  format version\t%d", document.FormatVersion())
		describeLayout(row, document, schema)
		describeSnapshot(row, document)
		row.blank()
		row.line(plain, "Columns")
		describeColumns(row, schema.Fields)
		if len(summary.Properties) > 0 {
			row.blank()
			row.line(plain, "Properties")
		}
		for _, key := range slices.Sorted(maps.Keys(summary.Properties)) {
			row.line(plain, "  %s\t%s", key, summary.Properties[key])
		}
	})
	for _, query := range document.Queries() {
		out.blank()
		out.line(plain, "SQL (%s)", query.Dialect)
		for text := range strings.Lines(query.SQL) {
			out.line(plain, "  %s", strings.TrimRight(text, "\r\n"))
		}
	}
	return err
}

func describeColumns(row printer, fields []metadata.Field) {
	for _, field := range fields {
		remark := ""
		if *field.Required {
			remark = "\trequired"
		}
		if field.Doc != nil {
			remark = cmp.Or(remark, "\t") + "\t" + *field.Doc
		}
		row.line(plain, "  %s\t%s%s", field.Name, typeName(field.Type), remark)
	}
}

func typeName(t *metadata.Type) string {
	switch {
	case t.Element != nil:
		return "list<" + typeName(t.Element) + ">"
	case t.Key != nil && t.Value != nil:
		return "map<" + typeName(t.Key) + ", " + typeName(t.Value) + ">"
	case t.Name != "struct":
		return t.Name
	}
	var fields []string
	for _, field := range t.Fields {
		fields = append(fields, field.Name+": "+typeName(field.Type))
	}
	return "struct<" + strings.Join(fields, ", ") + ">"
}

// describeLayout shows the partition spec and the sort order.
func describeLayout(row printer, document *metadata.Document, schema *metadata.Schema) {
	names := map[int32]string{}
	nameColumns(names, "", schema.Fields)
	show := func(label string, layout []byte) {
		var decoded struct {
			Fields []struct {
				Source    int32  `json:"source-id"`
				Transform string `json:"transform"`
				Direction string `json:"direction"`
			} `json:"fields"`
		}
		_ = json.Unmarshal(layout, &decoded) // a table may have none
		var terms []string
		for _, field := range decoded.Fields {
			term := names[field.Source]
			if field.Transform != "identity" {
				term = field.Transform + "(" + term + ")"
			}
			terms = append(terms, strings.TrimSpace(term+" "+field.Direction))
		}
		if len(terms) > 0 {
			row.line(plain, "  %s\t%s", label, strings.Join(terms, ", "))
		}
	}
	show("partitioned by", document.SpecJSON())
	show("sorted by", document.SortOrderJSON())
}

func nameColumns(names map[int32]string, prefix string, fields []metadata.Field) {
	for _, field := range fields {
		names[*field.ID] = prefix + field.Name
		nameColumns(names, prefix+field.Name+".", field.Type.Fields)
	}
}

func describeSnapshot(row printer, document *metadata.Document) {
	snapshot, exists := document.CurrentSnapshot()
	if !exists {
		return
	}
	row.line(plain, "  snapshot\t%d, %s at %s (one of %d)", snapshot.ID, snapshot.Summary["operation"],
		time.UnixMilli(snapshot.TimestampMS).UTC().Format(time.RFC3339), document.SnapshotCount())
	for _, total := range [][2]string{{"records", "total-records"}, {"data files", "total-data-files"}, {"bytes", "total-files-size"}} {
		if value, known := snapshot.Summary[total[1]]; known {
			row.line(plain, "  %s\t%s", total[0], value)
		}
	}
}
