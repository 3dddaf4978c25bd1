package console

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/broker/inspect"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

//go:embed templates static
var embedded embed.FS

var files fs.FS = embedded

// templates are parsed at first use, so a server that nobody browses pays nothing for them.
var templates = sync.OnceValue(parseTemplates)

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
}

// page is one request, and what its answer will show. Templates see the exported part.
type page struct {
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	session *broker.Session
	origin  string
	client  broker.Request
	console *Console
	// token is the session's, also if it has ended.
	token string

	// The answer is a redirect to next or, if that is empty, the template view inside the layout.
	next, view string
	status     int
	// errors holds messages by the name of the field that caused them, and under "" one for the page.
	errors map[string]string

	RequestID, Principal, Realm string
	// Area is the entry of the main navigation that the page belongs to.
	Area, Title, Icon string
	Crumbs, Tabs      []anchor
	Data              map[string]any
	Body              template.HTML
}

type anchor struct {
	Label, URL string
	Current    bool
}

func (p *page) admin() admin.Session { return admin.As(p.session) }

func (p *page) inspect() inspect.Session { return inspect.As(p.session) }

// Value returns a parameter of the form or of the address.
func (p *page) Value(name string) string { return p.r.Form.Get(name) }

// typed is Value without the spaces that come with pasting into a form.
func (p *page) typed(name string) string {
	if p.r.PostForm.Has(name) {
		return strings.TrimSpace(p.Value(name))
	}
	return p.Value(name)
}

// Problem is the error that belongs to no field.
func (p *page) Problem() string { return p.errors[""] }

// May reports whether the principal may do the operation of that name, on the realm or in a catalog.
func (p *page) May(operation string, catalog ...string) bool {
	var on model.Securable
	if len(catalog) > 0 {
		on = model.Securable{Kind: model.KindCatalog, Catalog: catalog[0]}
	}
	return p.session != nil && p.session.May(p.ctx, policy.OperationNamed(operation), on)
}

// mayOn is May for any object, which may lie beyond a mount.
func (p *page) mayOn(op *policy.Operation, named model.Securable) bool {
	return p.session.May(p.ctx, op, p.resolve(named))
}

// resolve follows mounts to the object that grants name.
func (p *page) resolve(named model.Securable) model.Securable {
	return broker.Resolve(p.session.Caller().Directory(), securable(named))
}

// With is the page's own address with some parameters replaced.
func (p *page) With(changes ...string) string {
	query := p.r.URL.Query()
	query.Del("done")
	for i := 0; i < len(changes); i += 2 {
		if query.Del(changes[i]); changes[i+1] != "" {
			query.Set(changes[i], changes[i+1])
		}
	}
	return linkWith(strings.TrimPrefix(p.r.URL.Path, Base), query)
}

// tabs sets tabs that are pages of their own, from pairs of a path and a label.
func (p *page) tabs(pathsAndLabels ...string) {
	for i := 0; i < len(pathsAndLabels); i += 2 {
		address := link(pathsAndLabels[i])
		p.Tabs = append(p.Tabs, anchor{pathsAndLabels[i+1], address, address == p.r.URL.Path})
	}
}

// refuse shows an error beside a field, or above the page if field is empty.
func (p *page) refuse(field string, err error) {
	known := fault.From(err)
	p.status, p.errors[field] = known.Kind.Status, known.Message
}

// fail shows an error in place of the page's content.
func (p *page) fail(err error) {
	known := fault.From(err)
	p.status, p.view, p.next = known.Kind.Status, "failure", ""
	p.Data["Failure"], p.Data["Heading"] = known, http.StatusText(p.status)
	if fault.IsAbsent(err) || p.status == http.StatusForbidden && !p.May("MANAGE_SERVICE") {
		p.Tabs = nil
	}
}

func (p *page) write() {
	if p.next != "" {
		http.Redirect(p.w, p.r, p.next, http.StatusSeeOther)
		return
	}
	var out bytes.Buffer
	err := templates().ExecuteTemplate(&out, p.view, p)
	if err == nil {
		p.Body = template.HTML(out.String()) // html/template has just escaped it
		out.Reset()
		err = templates().ExecuteTemplate(&out, "layout", p)
	}
	if err != nil {
		slog.ErrorContext(p.ctx, "a console page could not be rendered", "request-id", p.RequestID, "error", err)
		http.Error(p.w, "The page could not be rendered (request "+p.RequestID+")", http.StatusInternalServerError)
		return
	}
	p.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	p.w.WriteHeader(p.status)
	_, _ = out.WriteTo(p.w) // a browser that has gone away is no error
}
