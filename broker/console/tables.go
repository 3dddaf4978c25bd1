package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"icebroker/internal/model"
)

// maxDepth is how many levels of a nested type are shown.
const maxDepth = 24

// column is one row of a schema. Parents names the columns that it is nested in.
type column struct {
	ID              int64
	Parents         []string
	Name, Type, Doc string
	Required        bool
}

type schema struct {
	Columns []column
	Cut     bool
}

// add appends a column, and the columns that are nested in it.
func (s *schema) add(parents []string, field schemaField) {
	if len(s.Columns) == maxRows || len(parents) == maxDepth {
		s.Cut = true
		return
	}
	var nested nestedType
	if field.Type.Kind() == '{' {
		readLeniently(field.Type, &nested)
	} else {
		readLeniently(field.Type, &nested.Name)
	}
	s.Columns = append(s.Columns, column{field.ID, parents, string(field.Name), string(nested.Name), string(field.Doc), field.Required})
	s.addAll(append(slices.Clip(parents), string(field.Name)), nested.members())
}

func (s *schema) addAll(parents []string, fields []schemaField) {
	for _, field := range fields {
		s.add(parents, field)
	}
}

// terms writes the fields of a partition spec or a sort order, such as day(placed_at).
func (s *schema) terms(fields []layoutField) (terms []string) {
	names := map[int64]string{}
	for _, c := range s.Columns {
		names[c.ID] = strings.Join(append(c.Parents[:len(c.Parents):len(c.Parents)], c.Name), ".")
	}
	for _, field := range fields {
		term, known := names[field.SourceID]
		if !known {
			term = fmt.Sprintf("column %d", field.SourceID)
		}
		if field.Transform != "identity" {
			term = field.Transform + "(" + term + ")"
		}
		terms = append(terms, strings.TrimSpace(term+" "+field.Direction+" "+strings.ReplaceAll(field.NullOrder, "-", " ")))
	}
	return terms[:min(len(terms), pageSize)]
}

// columns returns the current schema of a table or view.
func (d *document) columns() (current schema) {
	id := d.CurrentSchemaID
	if version := findByID(d.Versions, d.CurrentVersionID); version != nil {
		id = version.SchemaID
	}
	current.addAll(nil, cmp.Or(findByID(d.Schemas, id), &d.OnlySchema).Fields)
	return current
}

func showSchema(p *page, on model.Securable) error {
	doc, err := loadDocument(p, on)
	if err != nil {
		return err
	}
	columns := doc.columns()
	spec := cmp.Or(findByID(doc.Specs, doc.DefaultSpecID), &partitionSpec{Fields: doc.OnlySpec})
	p.Data["Schema"], p.Data["Partitioning"] = columns, columns.terms(spec.Fields)
	p.Data["Order"] = columns.terms(cmp.Or(findByID(doc.SortOrders, doc.DefaultSortOrderID), &sortOrder{}).Fields)
	p.Data["Current"] = readSnapshot(findByID(doc.Snapshots, doc.CurrentSnapshotID))
	if doc.LastUpdatedMS > 0 {
		p.Data["Updated"] = time.UnixMilli(doc.LastUpdatedMS)
	}
	return nil
}

func showSQL(p *page, on model.Securable) error {
	doc, err := loadDocument(p, on)
	if err != nil {
		return err
	}
	version := cmp.Or(findByID(doc.Versions, doc.CurrentVersionID), &viewVersion{})
	var dialects []fact
	for _, representation := range version.Representations {
		dialects = append(dialects, fact{representation.Dialect, representation.SQL})
	}
	p.Data["Schema"], p.Data["Dialects"] = doc.columns(), dialects
	p.Data["Defaults"] = []fact{{"Default catalog", version.DefaultCatalog}, {"Default namespace", version.DefaultNamespace.Quoted()}}
	return nil
}

func showDetails(p *page, on model.Securable) error {
	doc, err := loadDocument(p, on)
	if err != nil {
		return err
	}
	all := map[string]string{}
	for key, value := range doc.Properties {
		all[key] = string(value)
	}
	uuid := doc.TableUUID
	if on.Kind == model.KindView {
		uuid = doc.ViewUUID
	}
	p.Data["Properties"], p.Data["Facts"] = all, []fact{
		{"Location", doc.Location}, {"Metadata file", doc.metadataLocation}, {"UUID", uuid}, {"Format version", string(doc.FormatVersion)},
	}
	return addPolicies(p, on)
}
