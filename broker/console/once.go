package console

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/internal/fault"
	"icebroker/internal/seal"
)

// noticeLifetime is how long the address that an action leads to announces its success.
const noticeLifetime = time.Minute

// errNotDone is a transient error, which frees a form to be sent again.
var errNotDone = fault.Unavailable.New("The form changed nothing")

// outcome is what a form's answer shows after success.
type outcome struct {
	Next   string
	Secret *newSecret
}

// once runs a form's action, or repeats its outcome if this session has sent the very same form before, to any replica.
// Each form has a random value, "once". Only the browser keeps that, so the stored outcome is sealed with it.
func (p *page) once(run func(*page) error) error {
	formKey, err := seal.New(p.r.PostForm.Get("once"))
	if err != nil {
		return run(p) // no page made this form
	}
	// A browser gives up its first request when it sends the second.
	browser := p.ctx
	p.ctx = context.WithoutCancel(browser)
	defer func() { p.ctx = browser }()
	var failure error
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(p.token+" "+p.r.URL.RequestURI()+" "+p.r.PostForm.Encode())))
	sealed, replayed, err := p.console.Broker.Idempotency().Once(p.ctx, "console", key, "", func() ([]byte, error) {
		if failure = run(p); failure != nil {
			return nil, errNotDone
		}
		secret, _ := p.Data["Secret"].(*newSecret)
		plain, err := json.Marshal(outcome{p.next, secret})
		return formKey.Seal(key, plain), err
	})
	if failure != nil {
		return failure
	} else if err != nil || !replayed {
		return err
	}
	var first outcome
	plain, err := formKey.Open(key, sealed)
	if err == nil {
		err = json.Unmarshal(plain, &first)
	}
	p.next, p.Data["Secret"] = first.Next, first.Secret
	return err
}

// showSecretAgain answers the second sending of a rotation whose first one ended the session.
func (p *page) showSecretAgain() bool {
	if p.token == "" || p.r.Method != http.MethodPost || p.readForm(maxSignInFormSize) != nil || p.r.PostForm.Get("do") != "rotate-secret" {
		return false
	}
	p.view = "secret-alone"
	return p.once(func(*page) error { return fault.Unauthenticated }) == nil
}

// proofOf lets the next page announce an action. Nobody can make one up, or use another session's.
func (p *page) proofOf(action string) string {
	plain := fmt.Appendf(nil, "%s %d", action, time.Now().Add(noticeLifetime).Unix())
	return base64.RawURLEncoding.EncodeToString(p.console.Keys.Seal("notice "+p.token, plain))
}

// Notice says that the action which led here succeeded.
func (p *page) Notice() string {
	sealed, _ := base64.RawURLEncoding.DecodeString(p.Value("done")) // what is malformed does not open
	plain, _ := p.console.Keys.Open("notice "+p.token, sealed)
	var action string
	var until int64
	if _, err := fmt.Sscan(string(plain), &action, &until); err != nil || time.Now().Unix() > until || p.r.Method != http.MethodGet {
		return ""
	}
	return actions[action].done
}
