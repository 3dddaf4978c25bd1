// Package console serves the web console.
//
// Console.Mount adds its routes. Each request gets a page, which a show function fills in and a template draws. A posted
// form names an action, and a catalogForm edits a catalog's settings. Like the APIs, the console only decodes and
// encodes: whatever a page shows or changes goes through the broker.Session of the principal who signed in.
//
// It may import broker, its packages but server, and the layers beneath them.
package console

import (
	"errors"
	"net/http"

	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/broker/inspect"
	"icebroker/broker/planning"
	"icebroker/internal/fault"
	"icebroker/internal/seal"
)

// Base is the path of the console.
const Base = "/console/"

const (
	maxFormSize = 1 << 20
	// maxSignInFormSize applies to the pages that anyone may post to.
	maxSignInFormSize = 64 << 10
	contentPolicy     = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// pages need a session. Each is shown by GET, and takes any of the actions by POST.
var pages = map[string]func(*page) error{
	"":             showOverview,
	"browse":       showObject,
	"search":       showSearch,
	"new-catalog":  showNewCatalog,
	"principals":   showPrincipals,
	"principal":    showPrincipal,
	"roles":        showRoles,
	"role":         showRole,
	"catalog-role": showCatalogRole,
	"requests":     showRequests,
	"changes":      showChanges,
	"move":         showMove,
	"jobs":         showJobs,
	"connect":      showConnect,
}

// Console is the web console of a broker.
type Console struct {
	Broker *broker.Broker
	// Planner counts a table's files.
	Planner *planning.Planner
	// Keys seal the cookies, so any replica can serve any browser.
	Keys *seal.Keyring
	// PublicURL is the server's address as browsers know it. If it is empty, each request's Host is used.
	PublicURL string

	traffic *inspect.TrafficLog
	prober  inspect.Prober
}

// Mount serves the console at Base, and leads there from the server's root.
func (c *Console) Mount(outer *http.ServeMux) {
	c.traffic = inspect.NewTrafficLog(c.Broker)
	mux := http.NewServeMux()
	for path, show := range pages {
		handler := c.draw(func(p *page) error { return c.signedIn(p, show) })
		if path == "" {
			path = "{$}"
		}
		mux.Handle("GET "+Base+path, handler)
		mux.Handle("POST "+Base+path, handler)
	}
	mux.Handle("GET "+Base+"sign-in", c.serve(c.showSignIn))
	mux.Handle("POST "+Base+"sign-in", c.serve(c.signIn))
	mux.Handle("POST "+Base+"sign-out", c.serve(c.signOut))
	mux.Handle("GET "+Base+"oidc/start", c.serve(c.startOIDC))
	mux.Handle("GET "+Base+"oidc/callback", c.serve(c.finishOIDC))
	mux.HandleFunc("GET "+Base+"static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=300")
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	mux.Handle(Base, c.serve(func(*page) error { return fault.NotFound.New("The console has no such page") }))
	outer.Handle(Base, withSafeHeaders(http.NewCrossOriginProtection().Handler(mux)))
	outer.Handle("GET /{$}", http.RedirectHandler(Base, http.StatusFound))
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// serve is draw for a page that needs no session.
func (c *Console) serve(handle func(*page) error) http.Handler {
	return c.draw(func(p *page) error {
		if err := p.readForm(maxSignInFormSize); err != nil {
			return err
		}
		return handle(p)
	})
}

func (p *page) readForm(limit int64) error {
	p.r.Body = http.MaxBytesReader(p.w, p.r.Body, limit)
	if err := p.r.ParseForm(); err != nil {
		return fault.BadRequest.New("The form is malformed, or larger than %d KiB", limit>>10)
	}
	return nil
}

// draw lets handle fill in a page, and then writes it.
func (c *Console) draw(handle func(*page) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := api.Identify(w, r)
		p := &page{
			console: c, w: w, r: r, ctx: r.Context(), origin: api.Origin(c.PublicURL, r), status: http.StatusOK,
			client: client, RequestID: client.ID, Data: map[string]any{}, errors: map[string]string{},
		}
		if err := handle(p); err != nil {
			p.fail(err)
		}
		p.write()
	})
}

func (c *Console) signedIn(p *page, show func(*page) error) error {
	var held session
	err := error(fault.Unauthenticated)
	if c.readCookie(p, sessionCookie, &held) {
		p.token = held.Token
		p.session, err = c.Broker.Begin(p.ctx, held.request(p))
	}
	if errors.Is(err, fault.Unauthenticated) {
		if !p.showSecretAgain() {
			p.next = link("sign-in", "realm", held.Realm, "next", p.r.URL.RequestURI(), "ended", p.endedDuring())
		}
		return nil
	} else if err != nil {
		return err
	}
	defer p.session.End()
	p.Principal, p.Realm = p.session.Principal(), p.session.Realm()
	size := p.r.ContentLength
	if size < 0 || size > maxFormSize {
		size = maxFormSize
	}
	if err := p.session.ReserveReading(p.ctx, int(size)); err != nil {
		return err
	}
	if err := p.readForm(maxFormSize); err != nil {
		return err
	}
	if p.r.Method == http.MethodPost {
		if p.act(); p.next != "" {
			return nil
		}
	}
	return show(p)
}

// endedDuring tells the sign-in page why it is shown, to one who had a session or was sending a form.
func (p *page) endedDuring() string {
	if p.r.Method == http.MethodPost {
		return "form"
	} else if p.token != "" {
		return "visit"
	}
	return ""
}
