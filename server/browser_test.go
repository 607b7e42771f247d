//go:build browser

package server

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testkit/chromium"
)

func TestBrowser(t *testing.T) {
	certificate, trust := chromium.NewCertificate(t)
	b := chromium.Open(t, trust)
	b.Run("token over HTTPS under a prefix", func(t *testing.T, b *chromium.Tab) { asksForTheToken(t, b, certificate) })
	b.Run("other site", keepsOtherSitesOut)
}

func serveTLS(t *testing.T, h http.Handler, certificate tls.Certificate) *httptest.Server {
	web := httptest.NewUnstartedServer(h)
	web.TLS, web.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	web.Config.ErrorLog = log.New(io.Discard, "", 0) // of handshakes that the browser gives up
	web.StartTLS()
	t.Cleanup(web.Close)
	return web
}

func asksForTheToken(t *testing.T, b *chromium.Tab, certificate tls.Certificate) {
	const token, prefix = "open-sesame", "/debug/weir/"
	store := openStore(t)
	pages := Dashboard(store, DashboardOptions{Token: token})
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, prefix) || strings.Contains(r.RequestURI, token) {
			t.Errorf("the page asked for %s", r.RequestURI)
		}
		pages.ServeHTTP(w, r)
	})
	stranger, _ := chromium.NewCertificate(t)
	b.ExpectUnreachable(serveTLS(t, h, stranger).URL+prefix, "ERR_CERT_AUTHORITY_INVALID")

	b.Do(chromedp.Navigate(serveTLS(t, h, certificate).URL+prefix+"#/streams"), chromedp.SendKeys("#token", "wrong"+kb.Enter))
	b.AwaitText("#login-error", "refused")
	b.Do(chromedp.SendKeys("#token", token+kb.Enter))
	b.AwaitText("#streams", "Store.Append") // this handler takes no POST, and this store no streamctl
	b.Await(`!document.querySelector('#streams code')`)

	check(t, store.Append(t.Context(), "s", []byte("private")))
	b.Do(chromedp.Click("#streams tbody a"))
	b.AwaitText("#records", "private")
	b.Do(chromedp.Reload())
	b.AwaitText("#records", "private")
	for _, name := range []string{"overview", "sql", "replay", "diff"} {
		b.Do(chromedp.Click(chromedp.CSS("nav [data-page=" + name + "]")))
		b.AwaitText("#page-"+name, "")
	}
	if chromium.Evaluate[bool](b, `localStorage.length > 0 || document.cookie !== ''`) {
		t.Error("the token outlasts the tab")
	}
}

// statusWriter tells of a status before the client can see it.
type statusWriter struct {
	http.ResponseWriter
	seen func(status int)
}

func (w statusWriter) WriteHeader(status int) {
	w.seen(status)
	w.ResponseWriter.WriteHeader(status)
}

func keepsOtherSitesOut(t *testing.T, b *chromium.Tab) {
	store := openStore(t)
	check(t, store.Append(t.Context(), "s", []byte("private")))
	expectStored(t, store, "private")
	var refused atomic.Int64
	h := New(store, Options{Dashboard: true, Control: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(statusWriter{w, func(status int) {
			if status == http.StatusForbidden {
				refused.Add(1)
			}
		}}, r)
	}))
	defer web.Close()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a id="link" href="%s/">the dashboard</a><iframe src="%[1]s/"></iframe>`, web.URL)
	}))
	defer other.Close()

	b.Do(chromedp.Navigate(other.URL))
	read := chromium.Evaluate[string](b, fmt.Sprintf(`Promise.all(['cors', 'no-cors'].flatMap(mode => [
		['/ui/overview'], ['/ui/records?stream=s'], ['/metrics'], ['/ui/replay', 'stream=s&words=on'], ['/v1/streams/s', 'planted'],
	].map(([path, body]) => fetch(%q + path, {mode, body, method: body ? 'POST' : 'GET'}).then(r => r.text(), () => '')))).then(texts => texts.join(''))`, web.URL))
	if read != "" || refused.Load() != 10 {
		t.Errorf("another site read %q, and %d of its 10 requests were refused", read, refused.Load())
	}
	expectStored(t, store, "private")
	b.ExpectComplaint("frame-ancestors")

	b.Do(chromedp.Click("#link"))
	b.AwaitText("#connection", "live")
}
