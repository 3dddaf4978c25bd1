package console

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

const (
	sessionCookie  = "icebroker-session"
	pendingCookie  = "icebroker-sign-in"
	pendingSeconds = 600
)

// session holds an ordinary access token, so it ends whenever the token would, or at sign-out.
type session struct{ Realm, Token string }

func (s session) request(p *page) broker.Request {
	return broker.Request{ID: p.RequestID, Address: p.client.Address, UserAgent: p.client.UserAgent, Realm: s.Realm, Token: s.Token, FromConsole: true}
}

// pending is a sign-in that is away at an identity provider.
type pending struct {
	policy.SignIn
	Next string
}

// setCookie removes the cookie if seconds is negative. Lax, unlike Strict, lets a provider send the browser back.
func (c *Console) setCookie(p *page, name string, value any, seconds int) {
	plain, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings always encode
	http.SetCookie(p.w, &http.Cookie{
		Name: name, Value: base64.RawURLEncoding.EncodeToString(c.Keys.Seal(name, plain)), Path: Base, MaxAge: seconds,
		HttpOnly: true, Secure: strings.HasPrefix(p.origin, "https:"), SameSite: http.SameSiteLaxMode,
	})
}

func (c *Console) readCookie(p *page, name string, into any) bool {
	cookie, err := p.r.Cookie(name)
	if err != nil {
		return false
	}
	value, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err == nil {
		value, err = c.Keys.Open(name, value)
	}
	return err == nil && json.Unmarshal(value, into) == nil
}

func (c *Console) showSignIn(p *page) (err error) {
	p.Title, p.view = "Sign in", "sign-in"
	p.Data["Realm"] = cmp.Or(p.Value("realm"), model.DefaultRealm)
	p.Data["Providers"], err = c.Broker.SignInProviders(p.ctx, p.Value("realm"))
	return err
}

func (c *Console) signIn(p *page) error {
	token, err := c.Broker.IssueToken(p.ctx, session{Realm: p.Value("realm")}.request(p), policy.TokenRequest{
		GrantType: "client_credentials", RemoteAddr: p.r.RemoteAddr,
		ClientID: strings.TrimSpace(p.r.PostForm.Get("client-id")), ClientSecret: p.r.PostForm.Get("client-secret"),
	})
	if err != nil {
		p.refuse("client-secret", err)
		return c.showSignIn(p)
	}
	c.startSession(p, p.Value("realm"), token, p.Value("next"))
	return nil
}

func (c *Console) startSession(p *page, realm string, token *policy.Token, next string) {
	c.setCookie(p, sessionCookie, session{realm, token.AccessToken}, int(token.ExpiresIn))
	p.next = safeRedirect(next)
}

// safeRedirect rebuilds an address from a path that is known, so that no link can lead away from the console.
func safeRedirect(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		if path, inside := strings.CutPrefix(parsed.Path, Base); inside && pages[path] != nil {
			return linkWith(path, parsed.Query())
		}
	}
	return Base
}

func (c *Console) signOut(p *page) error {
	var held session
	if c.readCookie(p, sessionCookie, &held) {
		// After a failure the cookie stays, so that the user can try again.
		if err := c.Broker.SignOut(p.ctx, held.request(p)); err != nil {
			return err
		}
	}
	c.setCookie(p, sessionCookie, nil, -1)
	p.next = link("sign-in", "realm", held.Realm)
	return nil
}

func (c *Console) startOIDC(p *page) error {
	address, begun, err := c.Broker.BeginSignIn(p.ctx, p.Value("realm"), p.Value("provider"), p.origin+Base+"oidc/callback")
	if err != nil {
		p.refuse("", err)
		return c.showSignIn(p)
	}
	c.setCookie(p, pendingCookie, pending{begun, safeRedirect(p.Value("next"))}, pendingSeconds)
	p.next = address
	return nil
}

func (c *Console) finishOIDC(p *page) error {
	var begun pending
	c.readCookie(p, pendingCookie, &begun) // without it, no state matches
	c.setCookie(p, pendingCookie, nil, -1)
	var token *policy.Token
	err := fault.Unauthenticated.New("The identity provider did not sign you in")
	if code := p.Value("code"); code != "" {
		token, err = c.Broker.FinishSignIn(p.ctx, session{}.request(p), begun.SignIn, p.Value("state"), code)
	}
	if err != nil {
		p.r.Form = pairs("realm", begun.Realm, "next", begun.Next)
		p.refuse("", err)
		return c.showSignIn(p)
	}
	c.startSession(p, begun.Realm, token, begun.Next)
	return nil
}
