//go:build integration

package console_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

const browserPatience = 90 * time.Second

func TestMain(m *testing.M) { testenv.Main(m) }

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// sharedChromium is the context of the one browser that all tests use.
var sharedChromium = testenv.Shared(func(t testenv.T) context.Context {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Chromium(t)), chromedp.UserDataDir(testenv.TempDir(t)), chromedp.WindowSize(1280, 900), chromedp.StartTimeout(browserPatience),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
		"disable-dev-shm-usage",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	// Filling in a form makes Chromium call its maker's services, which no flag turns off.
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatalf("Chromium did not start: %v", err)
	}
	return ctx
})

// startBrowser opens a tab with cookies of its own.
func startBrowser(t *testing.T) *browser {
	ctx, closeTab := chromedp.NewContext(sharedChromium(t), chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.EmulateViewport(1280, 900)))
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserPatience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on a page that says: %s", err, b.text())
	}
}

// eval returns nothing while a page is being replaced.
func (b *browser) eval(script string) string {
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
	defer cancel()
	result, _ := chromedp.Run(ctx, chromedp.Evaluate[string](script))
	return result
}

func (b *browser) text() string {
	return b.eval(`document.readyState == "complete" ? document.body.innerText : ""`)
}

func (b *browser) see(text string) {
	b.t.Helper()
	for deadline := time.Now().Add(browserPatience); !strings.Contains(b.text(), text); time.Sleep(50 * time.Millisecond) {
		require.True(b.t, time.Now().Before(deadline), "no %q on a page that says: %s", text, b.text())
	}
}

func control(name string) string { return fmt.Sprintf(`main [name=%q]:enabled`, name) }

// fill types into the fields of some names, over what they hold.
func (b *browser) fill(namesAndTexts ...string) {
	b.t.Helper()
	for i := 0; i < len(namesAndTexts); i += 2 {
		b.eval(fmt.Sprintf(`document.querySelector(%q).value = ""`, control(namesAndTexts[i])))
		b.do(chromedp.SendKeys(chromedp.CSS(control(namesAndTexts[i])), namesAndTexts[i+1]))
	}
}

func (b *browser) choose(name, value string) {
	b.t.Helper()
	require.Equal(b.t, value, b.eval(fmt.Sprintf(`{
		const select = document.querySelector(%q); select.value = %q; select.dispatchEvent(new Event("change", {bubbles: true})); select.value
	}`, control(name), value)))
}

// click clicks the link or button with a label, and waits for a text.
func (b *browser) click(label, then string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.JSPath(fmt.Sprintf(
		`[...document.querySelectorAll("a, button")].findLast(e => e.innerText.trim() == %q && e.checkVisibility())`, label))))
	b.see(then)
}

func (b *browser) signIn(url, id, secret string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url + "/console/sign-in"))
	b.fill("client-id", id, "client-secret", secret+"\r")
	b.see("Catalogs")
}

// tabTo presses Tab until the control with a label or a name has the focus.
func (b *browser) tabTo(label string) {
	b.t.Helper()
	for range 100 {
		if b.eval(`document.activeElement.innerText.trim()`) == label || b.eval(`document.activeElement.name ?? ""`) == label {
			return
		}
		b.do(chromedp.KeyEvent("\t"))
	}
	b.t.Fatalf("the keyboard does not reach %q on a page that says: %s", label, b.text())
}

// warnsOfLeaving reports whether the browser would ask before it left the page.
func (b *browser) warnsOfLeaving() bool {
	return b.eval(`String(!dispatchEvent(new Event("beforeunload", {cancelable: true})))`) == "true"
}
