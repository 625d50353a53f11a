package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
)

// maxLogPart is the most bytes of a log in one response.
const maxLogPart = 1 << 20

func (a *api) ownRoutes() []route {
	return []route{
		{"GET", "/api/v1/overview", asJSON(a.overview)},
		{"GET", "/api/v1/jobs", asJSON(a.list)},
		{"POST", "/api/v1/jobs", asJSON(a.submit)},
		{"GET", "/api/v1/jobs/{id}", asJSON(a.job)},
		{"GET", "/api/v1/jobs/{id}/samples", asJSON(a.samples)},
		{"GET", "/api/v1/jobs/{id}/log", a.logPart},
		{"POST", "/api/v1/jobs/{id}/savepoint", asJSON(a.savepoint)},
		{"POST", "/api/v1/jobs/{id}/cancel", asJSON(a.cancel)},
		{"POST", "/api/v1/jobs/{id}/discard", asJSON(a.discard)},
		{"POST", "/api/v1/check", asJSON(a.check)},
		{"GET", "/api/v1/plugins", asJSON(a.plugins)},
		{"GET", "/healthz", asJSON(func(*http.Request) (health, error) { return health{"ok"}, nil })},
		{"GET", "/readyz", asJSON(a.ready)},
		{"GET", "/openapi.yaml", serveOpenAPI},
	}
}

type health struct {
	Status string `json:"status"`
}

// ready answers callers who have not authenticated, so it gives a code and no detail.
func (a *api) ready(r *http.Request) (health, error) {
	if code := codeOf(a.Jobs.Ready(r.Context())); code != nil {
		return health{}, statusError{http.StatusServiceUnavailable, code.Errorf("the server cannot take jobs now")}
	}
	return health{"ok"}, nil
}

func (a *api) overview(r *http.Request) (client.Overview, error) {
	o, err := a.Jobs.Overview(r.Context())
	o.Version = a.Version
	return o, err
}

var (
	unfinishedStates = []client.State{client.Pending, client.Running}
	endedStates      = []client.State{client.Finished, client.Failed, client.Canceled, client.SavepointDone}
)

func (a *api) list(r *http.Request) (client.JobList, error) {
	q := queryOf(r)
	f := client.Filter{Offset: q.number("offset", 0, 0), Limit: q.number("limit", 0, 0), Oldest: q.flag("oldest")}
	for name := range strings.FieldsFuncSeq(strings.Join(q.Values["state"], ","), func(c rune) bool { return c == ',' || c == ' ' }) {
		state := client.State(strings.ToUpper(name))
		if !state.Ended() && !slices.Contains(unfinishedStates, state) {
			q.refuse("state", "among PENDING, RUNNING, FINISHED, FAILED, CANCELED and SAVEPOINT_DONE")
		}
		f.States = append(f.States, state)
	}
	if q.err != nil {
		return client.JobList{}, q.err
	}
	return a.Jobs.Jobs(r.Context(), f)
}

func (a *api) submit(r *http.Request) (client.Job, error) {
	s, err := readJSON[client.Submission](r)
	if err != nil {
		return client.Job{}, err
	}
	return a.Jobs.Submit(r.Context(), s)
}

func (a *api) check(r *http.Request) (client.Verdict, error) {
	q := queryOf(r)
	connect := q.flag("connect")
	s, err := readJSON[client.Submission](r)
	if err = cmp.Or(err, q.err); err != nil {
		return client.Verdict{}, err
	}
	return a.Jobs.Check(r.Context(), s, connect), nil
}

// job returns the job that the path names.
func (a *api) job(r *http.Request) (client.Job, error) {
	id, err := parseID("the job's id", r.PathValue("id"))
	if err != nil {
		return client.Job{}, err
	}
	return a.Jobs.Job(r.Context(), id)
}

func (a *api) samples(r *http.Request) ([]client.Sample, error) {
	j, err := a.job(r)
	return a.Jobs.Samples(j.ID), err
}

func (a *api) logPart(w http.ResponseWriter, r *http.Request) error {
	j, err := a.job(r)
	if err != nil {
		return err
	}
	from, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("from"), "0"), 10, 64)
	if err != nil {
		return badRequest("from must be a whole number of bytes")
	}
	text, next, err := a.readLog(r.Context(), j.ID, from)
	if err != nil {
		return diag.FileAccess.Errorf("the log of job %d could not be read: %w", j.ID, err)
	}
	w.Header().Set("Culvert-Log-Offset", strconv.FormatInt(next, 10))
	write(w, http.StatusOK, plainText, text)
	return nil
}

func (a *api) readLog(ctx context.Context, id client.ID, from int64) (text []byte, next int64, err error) {
	file, err := a.Jobs.OpenLog(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	switch {
	case from < 0:
		from += file.End
	case from > file.End: // it has been begun anew
		from = 0
	}
	from = max(from, file.First)
	text = make([]byte, min(maxLogPart, file.End-from))
	n, err := file.ReadAt(text, from)
	if text = text[:n]; errors.Is(err, io.EOF) {
		err = nil
	}
	// A part ends with a line where it can, so that no character is cut in two.
	if end := bytes.LastIndexByte(text, '\n'); len(text) == maxLogPart && end >= 0 {
		text = text[:end+1]
	}
	return text, from + int64(len(text)), err
}

func (a *api) savepoint(r *http.Request) (client.Job, error) {
	j, err := a.job(r)
	if err == nil {
		err = a.Jobs.Savepoint(r.Context(), j.ID)
	}
	if err != nil {
		return j, err
	}
	return a.awaitSavepoint(r.Context(), j.ID)
}

// awaitSavepoint returns an error if the job ends in any other way.
func (a *api) awaitSavepoint(ctx context.Context, id client.ID) (client.Job, error) {
	j, err := a.Jobs.Wait(ctx, id)
	switch {
	case err != nil || j.State == client.SavepointDone:
		return j, err
	case j.Failure != nil:
		return j, diag.SavepointFailed.Errorf("%s", j.Failure.Message).Fix("%s", j.Failure.Fix)
	}
	return j, diag.JobNotRunning.Errorf("job %d is not running: it was %s before the savepoint was taken", id, j.State)
}

func (a *api) cancel(r *http.Request) (client.Job, error) {
	j, err := a.job(r)
	if err == nil {
		err = a.Jobs.Cancel(r.Context(), j.ID)
	}
	if err != nil {
		return j, err
	}
	return a.Jobs.Wait(r.Context(), j.ID)
}

func (a *api) discard(r *http.Request) (client.Job, error) {
	q := queryOf(r)
	how := client.DiscardOptions{Retire: q.flag("retire"), Offline: q.flag("offline")}
	id, err := parseID("the job's id", r.PathValue("id"))
	if err = cmp.Or(err, q.err); err != nil {
		return client.Job{}, err
	}
	return a.Jobs.Discard(r.Context(), id, how)
}

type plugin struct {
	Role    job.Role `json:"role"`
	Name    string   `json:"name"`
	Summary string   `json:"summary"`
}

func (a *api) plugins(*http.Request) ([]plugin, error) {
	list := []plugin{}
	for _, p := range job.Plugins(a.Plugins) {
		list = append(list, plugin{p.Role, p.Name, p.Summary})
	}
	return list, nil
}
