package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

// savepointWait is how long a request stays to hear of a savepoint's failure. Callers
// expect an early answer, and poll for the job's end.
const savepointWait = time.Second

// scalar is a JSON string, number or boolean as text, since callers send either form.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if text[0] == '"' || string(text) == "null" {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// stopOrder asks for one job to stop.
type stopOrder struct {
	id        client.ID
	savepoint bool
}

// stopOrderOf refuses a flag that is misspelt, because a cancel would discard the job's state.
func stopOrderOf(fields map[string]scalar) (stopOrder, error) {
	q := &query{Values: url.Values{}}
	for key, value := range fields {
		q.Set(key, strings.TrimSpace(string(value)))
	}
	if q.Get("jobId") == "" {
		return stopOrder{}, badRequest("jobId cannot be empty.")
	}
	id, err := parseID("jobId", q.Get("jobId"))
	savepoint, force := q.flag("isStopWithSavePoint"), q.flag("force")
	return stopOrder{id, savepoint && !force}, cmp.Or(err, q.err)
}

// stop gives every order, whichever of them fail. To cancel an unknown job is no error.
func (a *api) stop(ctx context.Context, orders ...stopOrder) error {
	var failures []error
	var saving []client.ID
	for _, o := range orders {
		if !o.savepoint {
			if err := a.Jobs.Cancel(ctx, o.id); codeOf(err) != diag.UnknownJob {
				failures = append(failures, err)
			}
			continue
		}
		switch err := a.Jobs.Savepoint(ctx, o.id); codeOf(err) {
		case nil:
			saving = append(saving, o.id)
		case diag.UnknownJob:
			failures = append(failures, diag.JobNotRunning.Errorf("job %d is not running: the server does not know it", o.id))
		default:
			failures = append(failures, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, savepointWait)
	defer cancel()
	for _, id := range saving {
		if j, err := a.awaitSavepoint(ctx, id); j.State.Ended() {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// stopped holds the id as a string for one job, and as a number for several.
type stopped[ID client.ID | int64] struct {
	ID ID `json:"jobId"`
}

func (a *api) stopJob(r *http.Request) (answer stopped[client.ID], err error) {
	fields, err := readJSON[map[string]scalar](r)
	if err != nil {
		return answer, err
	}
	order, err := stopOrderOf(fields)
	if err != nil {
		return answer, err
	}
	return stopped[client.ID]{order.id}, a.stop(r.Context(), order)
}

func (a *api) stopJobs(r *http.Request) ([]stopped[int64], error) {
	entries, err := readJSON[[]map[string]scalar](r)
	if err != nil {
		return nil, err
	}
	orders, answer := make([]stopOrder, len(entries)), make([]stopped[int64], len(entries))
	for i, fields := range entries {
		if orders[i], err = stopOrderOf(fields); err != nil {
			return nil, err
		}
		answer[i].ID = int64(orders[i].id)
	}
	return answer, a.stop(r.Context(), orders...)
}
