package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func dataRequests(headers ...string) []*http.Request {
	all := []*http.Request{request(http.MethodPost, "/ui/replay", strings.NewReader("stream=s"), headers...)}
	for _, route := range []string{"site", "overview", "batches", "batch", "records?stream=s", "record?stream=s&offset=0"} {
		all = append(all, request(http.MethodGet, "/ui/"+route, nil, headers...))
	}
	return all
}

func expectAll(t *testing.T, h http.Handler, requests []*http.Request, status int, text string) {
	t.Helper()
	for _, r := range requests {
		expect(t, h, r, status, text)
	}
}

func dashboardOfOneRecord(t *testing.T, token string) http.Handler {
	store := openStore(t)
	check(t, store.Append(t.Context(), "s", []byte("a")))
	expectStored(t, store, "a")
	return New(store, Options{Token: token, Dashboard: true})
}

func TestDashboardIsServedOnlyIfAsked(t *testing.T) {
	h := New(openStore(t), Options{Control: true})
	expectAll(t, h, append(dataRequests(), request(http.MethodGet, "/", nil)), 404, "")
}

func TestOtherSitesCannotReadTheDashboard(t *testing.T) {
	h := dashboardOfOneRecord(t, "")
	expectAll(t, h, dataRequests("Sec-Fetch-Site", "same-origin", "Origin", "http://127.0.0.1:8080"), 200, "")
	for _, headers := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:9090"}, {"Origin", "null"}} {
		expectAll(t, h, append(dataRequests(headers...), request(http.MethodGet, "/metrics", nil, headers...)), 403, "other sites")
	}
	for _, r := range append(dataRequests("Sec-Fetch-Site", "same-origin"), request(http.MethodGet, "/", nil)) {
		r.Host = "rebound.example:8080"
		expect(t, h, r, 403, "only this machine")
		r.Host, r.RemoteAddr = "localhost:8080", "192.0.2.1:50000"
		expect(t, h, r, 403, "only this machine")
	}
	expect(t, h, request(http.MethodGet, "/", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"), 200, "<title>weir")
}

func TestDashboardNeedsTheTokenForAllButItsFiles(t *testing.T) {
	h := dashboardOfOneRecord(t, "secret")
	for _, path := range []string{"/", "/ui/main.js"} {
		r := request(http.MethodGet, path, nil)
		r.Host = "db1.example"
		expect(t, h, r, 200, "")
	}
	expectAll(t, h, dataRequests(), 401, "token")
	expectAll(t, h, dataRequests("Authorization", "Bearer wrong"), 401, "token")
	expectAll(t, h, dataRequests("Authorization", "Bearer secret"), 200, "")
	expectAll(t, h, dataRequests("Authorization", "Bearer secret", "Sec-Fetch-Site", "cross-site"), 403, "other sites")
}

func TestDashboardSetsItsPolicyOnEveryAnswer(t *testing.T) {
	h := Dashboard(openStore(t), DashboardOptions{})
	for path, kind := range map[string]string{"/": "text/html", "/ui/main.js": "text/javascript", "/ui/overview": "application/json", "/ui/none": "text/plain"} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, request(http.MethodGet, path, nil))
		for name, want := range map[string]string{
			"Content-Type": kind, "Content-Security-Policy": "frame-ancestors 'none'",
			"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			if got := w.Header().Get(name); !strings.Contains(got, want) || strings.Contains(got, "unsafe") {
				t.Errorf("%s has %s: %s", path, name, got)
			}
		}
	}
}

func TestDashboardWorksUnderAnyPrefixAndOnlyReads(t *testing.T) {
	store := openStore(t)
	page, mux := Dashboard(store, DashboardOptions{}), http.NewServeMux()
	mux.Handle("/kept/ui/", page)
	mux.Handle("/a/", http.StripPrefix("/a", page))
	mux.Handle("/b/", http.StripPrefix("/b/", page))
	for _, prefix := range []string{"/kept/ui/", "/a/", "/b/"} {
		expect(t, mux, request(http.MethodGet, prefix+"?x=1", nil), 200, "<title>weir")
		expect(t, mux, request(http.MethodGet, prefix+"ui/uplot/uPlot.min.css", nil), 200, ".uplot")
		expect(t, mux, request(http.MethodGet, prefix+"ui/overview", nil), 200, `"Verdict"`)
		expect(t, mux, request(http.MethodPost, prefix+"v1/streams/s", strings.NewReader("a")), 405, "only reads")
	}
	expect(t, page, request(http.MethodGet, "/ui/../dashboard.go", nil), 404, "")
	expectStored(t, store)

	w := httptest.NewRecorder()
	http.StripPrefix("/bare", page).ServeHTTP(w, request(http.MethodGet, "/bare", nil))
	if got := w.Header().Get("Location"); got != "./bare/" {
		t.Errorf("the bare prefix leads to %q", got)
	}
}
