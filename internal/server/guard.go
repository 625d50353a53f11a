package server

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

// Limits on one request. An answer may take long to begin, as a savepoint's does.
const (
	maxBody     = hocon.MaxFileSize + hocon.MaxFileSize/4 // the largest job, quoted in JSON
	maxHeaders  = 64 << 10
	headerTime  = 10 * time.Second
	requestTime = time.Minute
	writeTime   = time.Minute
	idleTime    = time.Minute
)

// guard stands before every route.
type guard struct {
	next        http.Handler
	log         *slog.Logger
	contextPath string
	// open is set if other machines can connect.
	open                  bool
	hosts                 []string
	user, password, token string
	origins               http.CrossOriginProtection
	// failures keeps a stranger from filling the log.
	failures *rate.Limiter
}

func (o *Options) guard(doors doors, next http.Handler) *guard {
	settings := o.Config.HTTP
	g := &guard{
		next: next, log: o.Log.Logger(), contextPath: settings.ContextPath, open: !doors[0].address().IP.IsLoopback(),
		hosts: []string{"localhost", hostOf(o.Listen)}, user: settings.User, password: settings.Password, token: o.Token,
		failures: rate.NewLimiter(10, 100),
	}
	if name, err := os.Hostname(); err == nil && g.open {
		g.hosts = append(g.hosts, hostOf(name))
	}
	for _, host := range o.Hosts {
		g.hosts = append(g.hosts, hostOf(host))
	}
	return g
}

// hostOf drops the port, and gives a name one spelling.
func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(address, "[]")), ".")
}

type refusal struct {
	status  int
	message string
}

func refuse(w http.ResponseWriter, r *refusal) {
	problem := jobs.Describe(diag.RequestRefused.Errorf("%s", r.message), &diag.Secrets{})
	w.Header().Set("Content-Type", "application/json")
	if r.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Culvert", charset="UTF-8"`)
	}
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(struct { // the caller may have gone
		Status   string           `json:"status"`
		Message  string           `json:"message"`
		Problems []client.Problem `json:"problems"`
	}{"fail", r.message, []client.Problem{problem}})
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	began, answer := time.Now(), &response{ResponseWriter: w}
	if refused := cmp.Or(g.checkHost(r), g.checkOrigin(r), g.checkCredentials(r), checkSize(r)); refused != nil {
		refuse(answer, refused)
	} else {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		g.next.ServeHTTP(answer, r)
	}
	g.note(r, cmp.Or(answer.status, http.StatusOK), time.Since(began))
}

// securityHeaders let a response do nothing in a browser. The console sets its own policy.
var securityHeaders = map[string]string{
	"Content-Security-Policy":      "default-src 'none'; frame-ancestors 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// checkHost stops a web site that has pointed its own name at this server.
func (g *guard) checkHost(r *http.Request) *refusal {
	host := hostOf(r.Host)
	if ip, err := netip.ParseAddr(host); err == nil && (g.open || ip.IsLoopback()) {
		return nil
	}
	if host != "" && slices.Contains(g.hosts, host) || slices.Contains(g.hosts, "*") {
		return nil
	}
	return &refusal{http.StatusForbidden, fmt.Sprintf("this server does not answer to the host %.100q; start it with --allow-host if that name is its own", host)}
}

// checkOrigin refuses whatever a page of another site asks for, but a link to the console.
func (g *guard) checkOrigin(r *http.Request) *refusal {
	path := strings.TrimPrefix(r.URL.Path, g.contextPath)
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" && (leadsToConsole(path) || path == consolePath) {
		return nil
	}
	// It would let any GET pass.
	if g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return &refusal{http.StatusForbidden, "cross-origin requests are refused"}
	}
	return nil
}

func (g *guard) isHealthCheck(r *http.Request) bool {
	path := r.URL.EscapedPath()
	return path == g.contextPath+"/healthz" || path == g.contextPath+"/readyz"
}

func (g *guard) checkCredentials(r *http.Request) *refusal {
	if g.password == "" && g.token == "" || g.isHealthCheck(r) {
		return nil
	}
	user, password, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		password = strings.TrimSpace(token)
	}
	if matches(g.user, user)&matches(g.password, password)|matches(g.token, password) == 1 {
		return nil
	}
	return &refusal{http.StatusUnauthorized, "authentication is required: the password or token is missing or wrong"}
}

// matches returns 1 or 0, in a time that tells nothing of want, not even its length.
func matches(want, got string) int {
	if want == "" {
		return 0
	}
	a, b := sha256.Sum256([]byte(want)), sha256.Sum256([]byte(got))
	return subtle.ConstantTimeCompare(a[:], b[:])
}

func checkSize(r *http.Request) *refusal {
	if r.ContentLength > maxBody {
		return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request's body is over the limit of %d bytes", maxBody)}
	}
	return nil
}

// note logs failures and changes. It leaves out the query, which may hold anything.
func (g *guard) note(r *http.Request, status int, took time.Duration) {
	level := slog.LevelInfo
	switch {
	case status >= http.StatusBadRequest && g.failures.Allow():
		level = slog.LevelWarn
	case status >= http.StatusBadRequest, r.Method == http.MethodGet, r.Method == http.MethodHead, strings.HasSuffix(r.URL.Path, "/check"):
		level = slog.LevelDebug
	}
	g.log.Log(r.Context(), level, "request", "method", fmt.Sprintf("%.20s", r.Method), "path", fmt.Sprintf("%.200s", r.URL.Path),
		"status", status, "from", r.RemoteAddr, "ms", took.Milliseconds())
}

// response notes the status, and gives up on a caller who does not read.
type response struct {
	http.ResponseWriter
	status int
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) WriteHeader(status int) {
	r.status = status
	r.extend()
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(body []byte) (int, error) {
	r.extend()
	return r.ResponseWriter.Write(body)
}

func (r *response) extend() {
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTime)) // on a closed connection the write fails too
}
