//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browser is Chromium with one tab on a server's console.
type browser struct {
	*desk
	tab context.Context

	mu     sync.Mutex
	faults []string // errors in the browser's console, and requests that leave the server
}

func (s *server) browse() *browser {
	s.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, _ = exec.LookPath(name); program != "" {
			break
		}
	}
	if program == "" {
		s.Fatal("chromium is not on PATH; `make test` installs it")
	}
	launcher, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 1400), chromedp.WSURLReadTimeout(patience), chromedp.DisableGPU,
		// It can reach nothing but loopback.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	s.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(launcher)
	s.Cleanup(closeTab)
	b, home := &browser{desk: s.desk, tab: tab}, s.url+"/"
	b.check(chromedp.Listen(tab, func(event any) { b.note(event, home) }))
	b.do(chromedp.Navigate(home))
	return b
}

func (b *browser) note(event any, home string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.faults = append(b.faults, fmt.Sprintf("console.%s was called", e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.faults = append(b.faults, e.Entry.Text+" "+e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, home) {
			b.faults = append(b.faults, "a request for "+e.Request.URL)
		}
	}
}

// expectNoFaults also checks that no text has become an element.
func (b *browser) expectNoFaults() {
	b.Helper()
	if b.eval(`document.querySelector("body b")`) != "null" {
		b.Fatal("markup in a text became an element")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.faults) > 0 {
		b.Fatalf("the browser reported:\n%s", strings.Join(b.faults, "\n"))
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

// eval returns the value of a JavaScript expression as text.
func (b *browser) eval(expression string) string {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return value
}

// await waits for a JavaScript expression to be true.
func (b *browser) await(condition string) {
	b.Helper()
	for deadline := time.Now().Add(patience); b.eval("Boolean("+condition+")") != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Errorf("never true: %s\nThe page says:\n%s", condition, b.eval("document.body.innerText"))
			b.expectNoFaults()
			b.FailNow()
		}
	}
}

// holding is an expression for the first element that matches and holds a text.
func holding(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

func (b *browser) sees(selector, text string) {
	b.Helper()
	b.await(holding(selector, text))
}

// press works a button or a link from the keyboard, as soon as it is on.
func (b *browser) press(label string) {
	b.Helper()
	const controls = `dialog button, body:not(:has(dialog)) main :is(button, a):not([aria-disabled=true]), body:not(:has(dialog)) nav a`
	b.await(fmt.Sprintf("((e) => (e?.focus(), e === document.activeElement))(%s)", holding(controls, label)))
	b.do(chromedp.KeyEvent("\r"))
}

// fill replaces the text of a field, as pasting does.
func (b *browser) fill(selector, text string) {
	b.Helper()
	b.await(fmt.Sprintf(`((e) => e && (e.focus(), e.select(), document.execCommand("insertText", false, %q)))(document.querySelector(%q))`, text, selector))
}
