package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/client"
)

const (
	plugins   = "source { FakeSource { schema { fields { id = int } } } }\nsink { Console {} }"
	batchJob  = "env {}\n" + plugins
	streamJob = "env { job.mode = STREAMING, checkpoint.interval = 50 }\n" + plugins
)

func connect(t *testing.T, opts client.Options, middleware ...func(http.Handler) http.Handler) *client.Client {
	t.Parallel()
	url, stop := startServer(middleware...)
	t.Cleanup(stop)
	return must(client.New(url+"/", opts))
}

func submit(t *testing.T, c *client.Client, text string) client.ID {
	return must(c.Submit(t.Context(), client.Submission{Text: text})).ID
}

func refusal(t *testing.T, err error, status int) []client.Problem {
	t.Helper()
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.StatusCode != status {
		t.Fatalf("got %#v, want an *Error with status %d", err, status)
	}
	return e.Problems
}

func TestJobIsStoppedRestoredAndCancelled(t *testing.T) {
	c, ctx := connect(t, client.Options{}), t.Context()
	id := submit(t, c, streamJob)
	if j := must(c.Savepoint(ctx, id)); j.State != client.SavepointDone || j.Savepoint.Place == "" {
		t.Fatalf("after a savepoint: %+v", j)
	}
	_, err := c.Savepoint(ctx, id)
	refusal(t, err, http.StatusConflict)
	if j := must(c.Restore(ctx, id)); !j.Restored || j.State.Ended() {
		t.Fatalf("after a restore: %+v", j)
	}
	must(c.Samples(ctx, id))
	must(c.Wait(ctx, submit(t, c, batchJob)))
	if list := must(c.Jobs(ctx, client.Filter{States: []client.State{client.Pending, client.Running}})); list.Total != 1 || list.Jobs[0].ID != id {
		t.Errorf("unfinished jobs: %+v", list)
	}
	if list := must(c.Jobs(ctx, client.Filter{Offset: 1, Limit: 1})); list.Total != 2 || len(list.Jobs) != 1 || list.Jobs[0].ID != id {
		t.Errorf("the second page: %+v", list)
	}
	if j := must(c.Cancel(ctx, id)); j.State != client.Canceled {
		t.Errorf("after a cancel: %+v", j)
	}
	if o := must(c.Overview(ctx)); o.Version != "1.2.3" || o.Jobs[client.Canceled] != 1 {
		t.Errorf("the overview: %+v", o)
	}
}

func TestRefusalsCarryStatusAndProblems(t *testing.T) {
	c, ctx := connect(t, client.Options{}), t.Context()
	bad := client.Submission{Text: strings.Replace(batchJob, "Console", "Consol", 1)}
	_, err := c.Submit(ctx, bad)
	if p := refusal(t, err, http.StatusBadRequest)[0]; p.Code != "UNKNOWN_PLUGIN" || p.Line != 3 || client.IsUnknownJob(err) {
		t.Errorf("got %+v", p)
	}
	if must(c.Check(ctx, bad)).Valid || !must(c.CheckAndConnect(ctx, client.Submission{Text: batchJob})).Valid {
		t.Error("a verdict is wrong")
	}
	if _, err := c.Wait(ctx, 5); !client.IsUnknownJob(err) {
		t.Errorf("waiting for an unknown job gave %v", err)
	}
}

func TestJobReadsOnlyTheEnvironmentAndFilesSentWithIt(t *testing.T) {
	c := connect(t, client.Options{})
	s := client.Submission{
		Text:        "env { job.name = ${WHO} }\ninclude \"parts/plugins\"",
		Environment: map[string]string{"WHO": "sent"}, Includes: map[string]string{"parts/plugins.conf": plugins},
	}
	if j := must(c.Submit(t.Context(), s)); j.Name != "sent" {
		t.Errorf("the name is %q", j.Name)
	}
	for text, code := range map[string]string{"a = ${PATH}": "UNSET_VARIABLE", `include required("doc.go")`: "JOB_UNREADABLE"} {
		s.Text = batchJob + "\n" + text
		if v := must(c.Check(t.Context(), s)); v.Valid || v.Problems[0].Code != code {
			t.Errorf("%s gave %+v", text, v)
		}
	}
}

func TestCredentialsAreSent(t *testing.T) {
	var got atomic.Value
	c := connect(t, client.Options{}, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got.Store(r.Header.Get("Authorization"))
			next.ServeHTTP(w, r)
		})
	})
	for want, other := range map[string]*client.Client{
		"":           c,
		"Bearer t":   must(client.New(c.Server(), client.Options{Token: "t", Username: "a"})),
		"Basic YTpi": must(client.New(c.Server(), client.Options{Username: "a", Password: "b"})),
		"Basic Yzpk": must(client.New(strings.Replace(c.Server(), "//", "//c:d@", 1), client.Options{})),
	} {
		if must(other.Overview(t.Context())); got.Load() != want || other.Server() != c.Server() {
			t.Errorf("%s was sent %q, want %q", other.Server(), got.Load(), want)
		}
	}
}

func TestBadAddressesAreRefusedUnquoted(t *testing.T) {
	for _, address := range []string{"", "localhost:8080", "ftp://host", "http://", "http://a:hunter2@host:port"} {
		if _, err := client.New(address, client.Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", address, err)
		}
	}
}

func TestAnswersOfOtherProgramsAreErrors(t *testing.T) {
	c := connect(t, client.Options{}, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				http.Redirect(w, r, "/elsewhere", http.StatusMovedPermanently)
			}
			_, _ = io.WriteString(w, "<html>")
		})
	})
	_, err := c.Submit(t.Context(), client.Submission{Text: batchJob})
	refusal(t, err, http.StatusMovedPermanently)
	_, err = c.Job(t.Context(), 1)
	refusal(t, err, http.StatusOK)
	refusal(t, c.CopyLog(t.Context(), io.Discard, 1, 0), http.StatusOK)
}

// outage fails so many requests, in turn as a dead server and as a proxy before one would.
func outage(left *atomic.Int64) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch n := left.Add(-1); {
			case n < 0:
				next.ServeHTTP(w, r)
			case n%2 == 0:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(http.StatusBadGateway)
			}
		})
	}
}

func TestWaitOutlastsAnOutageButNotForEver(t *testing.T) {
	var left atomic.Int64
	outages := 0
	c := connect(t, client.Options{OnOutage: func(error) { outages++ }}, outage(&left))
	id := submit(t, c, batchJob)
	left.Store(4)
	if j := must(c.Wait(t.Context(), id)); j.State != client.Finished || outages != 1 {
		t.Errorf("it is %s after %d outages", j.State, outages)
	}
	left.Store(1 << 40)
	if _, err := must(client.New(c.Server(), client.Options{MaxOutage: time.Millisecond})).Wait(t.Context(), id); err == nil {
		t.Error("a wait on a dead server succeeded")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := c.Wait(ctx, id); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait past its deadline gave %v", err)
	}
}

func TestFollowedLogIsWholeAndTailBeginsAtALine(t *testing.T) {
	var left atomic.Int64
	c, ctx := connect(t, client.Options{}, outage(&left)), t.Context()
	id := submit(t, c, strings.Replace(batchJob, "schema", "row.num = 30000, schema", 1)) // several parts
	left.Store(2)
	var followed, whole, tail strings.Builder
	if err := errors.Join(c.FollowLog(ctx, &followed, id, 0), c.CopyLog(ctx, &whole, id, 0), c.CopyLog(ctx, &tail, id, 300)); err != nil {
		t.Fatal(err)
	}
	if followed.String() != whole.String() || whole.Len() < 1<<20 || !strings.Contains(tail.String(), "job ended") {
		t.Errorf("followed %d bytes of %d, which end with %q", followed.Len(), whole.Len(), &tail)
	}
	if tail.Len() > 300 || !strings.HasSuffix(whole.String(), "\n"+tail.String()) {
		t.Errorf("the tail is %q", &tail)
	}
	_, closed := io.Pipe()
	_ = closed.Close()
	if err := c.FollowLog(ctx, closed, id, 0); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a closed writer gave %v", err)
	}
}
