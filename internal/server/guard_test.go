package server

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/config"
)

// guarded puts the guard before an API that reads its body, and says what path it saw.
func guarded(t *testing.T, o Options, settings config.HTTP) (*guard, *bytes.Buffer) {
	var logged bytes.Buffer
	settings.Plain = true
	o.Config, o.Log = &config.Config{HTTP: settings}, NewLog(&logged, false, &diag.Secrets{})
	doors, err := o.listen(o.Log.Logger())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(doors.close)
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	})
	return o.guard(doors, mount(settings.ContextPath, echo, echo)), &logged
}

// ask sends a request line, such as "GET /overview", with headers such as "Host: x".
func ask(g *guard, line string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, nil), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	g.ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, g *guard, want int, line string, headers ...string) {
	t.Helper()
	if got := ask(g, line, headers...); got.Code != want {
		t.Errorf("%s with %q gave %d, want %d: %s", line, headers, got.Code, want, got.Body)
	}
}

func basic(login string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}

func TestOnlyHealthChecksNeedNoCredentials(t *testing.T) {
	g, _ := guarded(t, Options{Token: "t0ken"}, config.HTTP{User: "ann", Password: "pw"})
	for _, header := range []string{basic("ann:pw"), basic("anyone:t0ken"), "Authorization: bearer t0ken"} {
		expect(t, g, 200, "GET /overview", header)
	}
	for _, header := range []string{"X: none", basic("bob:pw"), basic("ann:"), basic(":"), "Authorization: Bearer pw", "Authorization: Bearer ", "Authorization: t0ken"} {
		expect(t, g, 401, "GET /overview", header)
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 401, "/console/": 401, "/healthz/../overview": 401} {
		expect(t, g, want, "GET "+path)
	}
	g, _ = guarded(t, Options{Token: "t0ken"}, config.HTTP{})
	expect(t, g, 401, "GET /overview", basic(":"))
}

func TestForeignHostsAreRefused(t *testing.T) {
	g, _ := guarded(t, Options{Hosts: []string{"Sync.example.com"}}, config.HTTP{})
	for host, want := range map[string]int{
		"localhost:8080": 200, "LOCALHOST.": 200, "[::1]:80": 200, "sync.example.com:443": 200,
		"other.example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com": 403, "192.0.2.1": 403, "": 403,
	} {
		expect(t, g, want, "GET /overview", "Host: "+host)
	}
	g.open = true
	expect(t, g, 200, "GET /overview", "Host: 192.0.2.1")
	expect(t, g, 403, "GET /overview", "Host: other.example.com")
}

func TestOtherSitesCanNeitherWriteNorRead(t *testing.T) {
	g, _ := guarded(t, Options{}, config.HTTP{})
	for _, line := range []string{"POST /submit-job", "GET /overview", "OPTIONS /submit-job"} {
		for _, header := range []string{"Origin: http://example.com", "Origin: null", "Origin: http://127.0.0.1:9999", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
			expect(t, g, 403, line, header, "Sec-Fetch-Dest: document")
		}
		expect(t, g, 200, line, "Origin: http://127.0.0.1:8080")
	}
	expect(t, g, 200, "GET /console/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	expect(t, g, 403, "GET /console/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe")
	if header := ask(g, "GET /overview").Header(); header.Get("X-Frame-Options") != "DENY" || header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("the headers are %v", header)
	}
}

func TestBodiesAreLimitedWhetherOrNotTheyStateTheirLength(t *testing.T) {
	g, _ := guarded(t, Options{}, config.HTTP{})
	for _, length := range []int64{maxBody + 1, -1} {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost/submit-job", bytes.NewReader(make([]byte, maxBody+1))), httptest.NewRecorder()
		r.ContentLength = length
		if g.ServeHTTP(w, r); w.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("a length of %d gave %d", length, w.Code)
		}
	}
}

func TestEverythingIsUnderTheContextPath(t *testing.T) {
	g, _ := guarded(t, Options{}, config.HTTP{ContextPath: "/st"})
	if saw := ask(g, "GET /st/overview").Body.String(); saw != "/overview" {
		t.Errorf("the API saw %s", saw)
	}
	for _, path := range []string{"/", "/st", "/st/", "/st/console"} {
		if to := ask(g, "GET "+path).Header().Get("Location"); to != "/st/console/" {
			t.Errorf("%s leads to %q", path, to)
		}
	}
	expect(t, g, 404, "GET /overview")
	expect(t, g, 404, "GET /stoverview")
}

func TestOnlyFailuresAndChangesAreLogged(t *testing.T) {
	g, logged := guarded(t, Options{}, config.HTTP{})
	ask(g, "GET /quiet")
	ask(g, "POST /change?password=hunter22")
	ask(g, "GET /refused", "Host: example.com")
	if got := logged.String(); strings.Count(got, "\n") != 2 || strings.Contains(got, "quiet") || strings.Contains(got, "hunter22") {
		t.Errorf("the log is\n%s", got)
	}
}

func TestJSONLogMasksSecretsThatItWouldEscape(t *testing.T) {
	var logged bytes.Buffer
	var own, jobs diag.Secrets
	own.Add(`tok<"en`)
	jobs.Add("pass\x01word")
	slog.New(NewLog(&logged, true, &own).Handler(&jobs)).With("a", `tok<"en`).Info("pass\x01word", "b", errors.New("pass\x01word"), "n", 1)
	if want := `"msg":"******","a":"******","b":"******","n":1}`; !strings.Contains(logged.String(), want) {
		t.Errorf("got %s", &logged)
	}
}

func TestAnOpenAddressNeedsASecretOfItsOwnOrTheOverride(t *testing.T) {
	for _, c := range []struct {
		options  Options
		password string
		allowed  bool
	}{
		{Options{}, "", false}, {Options{}, "admin", false}, {Options{Token: "t"}, "admin", false},
		{Options{Token: "t"}, "", true}, {Options{}, "own", true}, {Options{Unauthenticated: true}, "", true},
	} {
		c.options.Config = &config.Config{HTTP: config.HTTP{Password: c.password}}
		if err := c.options.checkProtection(false, slog.New(slog.DiscardHandler)); (err == nil) != c.allowed {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestATakenPortIsAnErrorUnlessPortsAreDynamic(t *testing.T) {
	taken, err := open(net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer doors{taken}.close()
	o := Options{Config: &config.Config{HTTP: config.HTTP{Plain: true, Port: taken.address().Port}}}
	if _, err := o.listen(nil); err == nil || !strings.Contains(err.Error(), strconv.Itoa(taken.address().Port)) {
		t.Errorf("got %v", err)
	}
	o.Config.HTTP.PortRange = 100
	next, err := o.listen(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer next.close()
	if got := next[0].address(); !got.IP.IsLoopback() || got.Port <= taken.address().Port {
		t.Errorf("it listens on %s", got)
	}
}
