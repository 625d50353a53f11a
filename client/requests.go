package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

// Submit has the server plan and store a job, and returns without waiting for it to
// run. It also restores one; see [Submission.Restore].
//
// If no answer comes, the job may have been stored all the same. A submission with an
// ID can be repeated safely, since an id never runs twice.
func (c *Client) Submit(ctx context.Context, s Submission) (Job, error) {
	return post[Job](ctx, c, "/jobs", s)
}

// Check has the server report every problem of a job. It contacts none of the job's systems.
func (c *Client) Check(ctx context.Context, s Submission) (Verdict, error) {
	return post[Verdict](ctx, c, "/check", s)
}

// CheckAndConnect is [Client.Check] that also tests the job's inputs and outputs.
func (c *Client) CheckAndConnect(ctx context.Context, s Submission) (Verdict, error) {
	return post[Verdict](ctx, c, "/check?connect=true", s)
}

func post[T any](ctx context.Context, c *Client, route string, s Submission) (result T, err error) {
	body, err := json.Marshal(s)
	if err != nil {
		return result, err
	}
	return call[T](ctx, c, http.MethodPost, route, body)
}

// Job returns a job as it stands.
func (c *Client) Job(ctx context.Context, id ID) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, routeOf(id), nil)
}

// Jobs lists jobs, by default all of them and the newest first.
func (c *Client) Jobs(ctx context.Context, f Filter) (JobList, error) {
	query := url.Values{"offset": {strconv.Itoa(f.Offset)}, "limit": {strconv.Itoa(f.Limit)}, "oldest": {strconv.FormatBool(f.Oldest)}}
	for _, state := range f.States {
		query.Add("state", string(state))
	}
	return call[JobList](ctx, c, http.MethodGet, "/jobs?"+query.Encode(), nil)
}

// Samples returns a sample for each second of an unfinished job's last ten minutes.
func (c *Client) Samples(ctx context.Context, id ID) ([]Sample, error) {
	return call[[]Sample](ctx, c, http.MethodGet, routeOf(id)+"/samples", nil)
}

// Savepoint stops a running job so that it can be restored, and returns it once it
// has ended. After an error the job still runs or can be restored.
func (c *Client) Savepoint(ctx context.Context, id ID) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, routeOf(id)+"/savepoint", nil)
}

// Restore resumes a job that was stopped at a savepoint or failed, as it was last
// submitted. To change its text, use [Client.Submit].
func (c *Client) Restore(ctx context.Context, id ID) (Job, error) {
	return c.Submit(ctx, Submission{ID: id, Restore: true})
}

// Cancel stops a job for good, and returns it once it has ended. A job that had
// ended before is left as it is.
func (c *Client) Cancel(ctx context.Context, id ID) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, routeOf(id)+"/cancel", nil)
}

// DiscardOptions say how much [Client.Discard] removes.
type DiscardOptions struct {
	// Retire also drops the job's replication slot and publication. Leave it unset
	// if another job is to go on with them.
	Retire bool
	// Offline drops only the state in the server's ledger. It is for a job whose
	// systems are gone, or that goes on elsewhere from its savepoint file.
	Offline bool
}

// Discard gives up a job that could be restored. It removes what the job has staged and its
// savepoint files, and returns it as [Canceled], with a warning for whatever had to stay.
func (c *Client) Discard(ctx context.Context, id ID, opts DiscardOptions) (Job, error) {
	query := url.Values{"retire": {strconv.FormatBool(opts.Retire)}, "offline": {strconv.FormatBool(opts.Offline)}}
	return call[Job](ctx, c, http.MethodPost, routeOf(id)+"/discard?"+query.Encode(), nil)
}

// Overview sums up the server.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return call[Overview](ctx, c, http.MethodGet, "/overview", nil)
}

func routeOf(id ID) string { return "/jobs/" + id.String() }
