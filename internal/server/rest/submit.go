package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
)

const (
	// saveModeWait bounds the wait for save modes, which may be stuck on a lock.
	saveModeWait = 10 * time.Second
	saveModePoll = 5 * time.Millisecond
)

// saveModeRefusals are the codes with which a save mode keeps a job from running.
var saveModeRefusals = []*diag.Code{diag.TargetNotEmpty, diag.NoSuchTable, diag.DirectoryNotReady}

type submitted struct {
	ID   client.ID `json:"jobId"`
	Name string    `json:"jobName"`
}

// submission reads the parameters that every way of submitting takes.
func (q *query) submission() (client.Submission, error) {
	s := client.Submission{ID: q.id("jobId"), Name: q.Get("jobName"), Restore: q.flag("isStartWithSavePoint"), From: q.id("restoreSourceJobId")}
	// A job has one newest state, whether a savepoint or a checkpoint left it.
	mode := q.choice("restoreMode", "", "NONE", "CHECKPOINT", "SAVEPOINT")
	restores := mode != "" && mode != "NONE"
	switch {
	case q.err != nil:
		return s, q.err
	case s.From != 0 && !restores && !s.Restore:
		return s, badRequest("restoreSourceJobId needs restoreMode CHECKPOINT or SAVEPOINT")
	case s.From != 0 && (s.From == s.ID || s.ID == 0 && s.Restore):
		s.ID, s.From, s.Restore = s.From, 0, true
	case s.From != 0:
		s.Restore = false
	case s.Restore && s.ID == 0:
		return s, badRequest("Please provide jobId when start with save point.")
	case restores && s.ID == 0:
		return s, badRequest("restoreMode needs restoreSourceJobId")
	case restores:
		s.Restore = true
	}
	return s, nil
}

func (a *api) submitJob(r *http.Request) (submitted, error) {
	q := queryOf(r)
	format := client.Format(q.choice("format", string(client.JSON), string(client.HOCON), string(client.SQL)))
	return a.submitText(r.Context(), q, format, r.Body)
}

// uploadJob reads the parts as they come, since parsing the form would put large ones on disk.
func (a *api) uploadJob(r *http.Request) (submitted, error) {
	parts, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = parts.NextPart(); err != nil || part.FormName() != "config_file" {
			continue
		}
		formats := map[string]client.Format{".json": client.JSON, ".sql": client.SQL}
		return a.submitText(r.Context(), queryOf(r), cmp.Or(formats[strings.ToLower(path.Ext(part.FileName()))], client.HOCON), part)
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return submitted{}, err
	}
	return submitted{}, badRequest("send the job as multipart/form-data, in a part named config_file")
}

func (a *api) submitText(ctx context.Context, q *query, format client.Format, from io.Reader) (submitted, error) {
	text, err := readAll(from)
	if err == nil && format == client.JSON {
		_, err = decodeJSON[map[string]json.RawMessage](text)
	}
	if err != nil {
		return submitted{}, err
	}
	s, err := q.submission()
	if err != nil {
		return submitted{}, err
	}
	s.Format, s.Text = format, string(text)
	return a.start(ctx, s)
}

// submitJobs reads every entry before it starts the first.
func (a *api) submitJobs(r *http.Request) ([]submitted, error) {
	entries, err := readJSON[[]json.RawMessage](r)
	if err != nil {
		return nil, err
	}
	submissions := make([]client.Submission, len(entries))
	for i, entry := range entries {
		if submissions[i], err = submissionOf(entry); err != nil {
			return nil, err
		}
	}
	started := make([]submitted, len(submissions))
	for i, s := range submissions {
		if started[i], err = a.start(r.Context(), s); err != nil {
			return nil, afterStarting(started[:i], err)
		}
	}
	return started, nil
}

// afterStarting names the jobs that run on, whose ids the caller cannot learn otherwise.
func afterStarting(started []submitted, err error) error {
	if len(started) == 0 {
		return err
	}
	ids := make([]string, len(started))
	for i, s := range started {
		ids[i] = s.ID.String()
	}
	return statusError{seaTunnelStatus(err), diag.From(err, diag.PluginFailed).Code.Errorf(
		"job %d of the list was refused, and those before it have started (%s): %s", len(started)+1, strings.Join(ids, ", "), err.Error())}
}

// submissionOf splits a JSON job from the params in it.
func submissionOf(entry json.RawMessage) (client.Submission, error) {
	root, err := parseObject(entry)
	if err != nil {
		return client.Submission{}, err
	}
	q := &query{Values: url.Values{}}
	if params := root.Get("params"); params != nil {
		for _, f := range params.Fields {
			if f.Value.Kind != hocon.Null {
				q.Set(f.Key, option.Text(f.Value))
			}
		}
	}
	s, err := q.submission()
	root.Fields = slices.DeleteFunc(root.Fields, func(f hocon.Field) bool { return f.Key == "params" })
	s.Format, s.Text = client.JSON, root.JSON()
	return s, err
}

// parseObject keeps the order of keys, which is that of a schema's columns.
func parseObject(text json.RawMessage) (*hocon.Value, error) {
	root, err := hocon.ParseJSON(string(text), diag.Pos{})
	if err != nil || root.Kind != hocon.Object {
		return nil, badRequest(invalidJSON)
	}
	return root, nil
}

// start submits a job and waits for its save modes, so that its caller finds the targets made.
func (a *api) start(ctx context.Context, s client.Submission) (submitted, error) {
	j, err := a.Jobs.Submit(ctx, s)
	if err != nil {
		return submitted{}, err
	}
	answer := submitted{j.ID, j.Name}
	// A job that a save mode refuses is failing for a moment, before it says why.
	starting := []client.State{client.Scheduled, client.Failing}
	for limit := time.Now().Add(saveModeWait); err == nil && slices.Contains(starting, j.State) && time.Now().Before(limit); {
		time.Sleep(saveModePoll)
		j, err = a.Jobs.Job(ctx, j.ID) // after an error the job is submitted all the same
	}
	if f := j.Failure; f != nil && slices.Contains(saveModeRefusals, diag.Lookup(f.Code)) {
		return answer, diag.Lookup(f.Code).Errorf("job %d could not start: %s", j.ID, f.Message).Fix("%s", f.Fix)
	}
	return answer, nil
}

func encryptConfig(r *http.Request) (json.RawMessage, error) {
	text, err := readJSON[json.RawMessage](r)
	if err != nil {
		return nil, err
	}
	root, err := parseObject(text)
	if err == nil {
		root, err = job.Shade(root)
	}
	if err != nil {
		return nil, err
	}
	return json.RawMessage(root.JSON()), nil
}
