package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

// handler answers a request. If it returns an error, it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

// asJSON makes a handler of a function that returns the response's body.
func asJSON[T any](answer func(*http.Request) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := answer(r)
		if err != nil {
			return err
		}
		return writeJSON(w, r, http.StatusOK, body)
	}
}

func writeJSON(w http.ResponseWriter, r *http.Request, status int, body any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	if strings.EqualFold(r.URL.Query().Get("pretty"), "true") {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(body); err != nil {
		return err
	}
	write(w, status, "application/json", text.Bytes())
	return nil
}

const plainText = "text/plain; charset=utf-8"

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller may have gone
}

// statusError is an error that has the same status on every route.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

func badRequest(format string, args ...any) error { return diag.BadUsage.Errorf(format, args...) }

// Messages that SeaTunnel's callers match on.
const (
	emptyBody   = "Request body is empty."
	invalidJSON = "Invalid JSON format in request body."
)

type failure struct {
	Status   string           `json:"status"`
	Message  string           `json:"message"`
	Problems []client.Problem `json:"problems"`
}

// answering turns a handler's errors into responses, with statuses by statusOf.
func (a *api) answering(serve handler, statusOf func(error) int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := serve(w, r)
		if err == nil {
			return
		}
		status := statusOf(err)
		if fixed, ok := errors.AsType[statusError](err); ok {
			status = fixed.status
		}
		if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
			status, err = http.StatusRequestEntityTooLarge, diag.JobTooLarge.Errorf("the request's body is over the limit of %d bytes", large.Limit)
		}
		_ = writeJSON(w, r, status, a.failureOf(err)) // a failure always encodes
	}
}

func (a *api) failureOf(err error) failure {
	refused, ok := errors.AsType[*jobs.Refusal](err)
	if !ok {
		refused = &jobs.Refusal{Problems: []client.Problem{jobs.Describe(diag.From(err, diag.Internal), a.Secrets)}}
	}
	for i := range refused.Problems {
		p := &refused.Problems[i]
		p.Message, p.Fix = a.Secrets.Redact(p.Message), a.Secrets.Redact(p.Fix)
	}
	return failure{Status: "fail", Message: refused.Error(), Problems: refused.Problems}
}

func codeOf(err error) *diag.Code {
	if err == nil {
		return nil
	}
	return diag.From(err, diag.Internal).Code
}

func ownStatus(err error) int {
	if _, refused := errors.AsType[*jobs.Refusal](err); refused {
		return http.StatusBadRequest
	}
	switch codeOf(err) {
	case diag.BadUsage:
		return http.StatusBadRequest
	case diag.UnknownJob:
		return http.StatusNotFound
	case diag.JobIDTaken, diag.JobNotRunning, diag.JobRunning, diag.JobFinished, diag.JobCanceled, diag.SavepointDamaged, diag.SavepointTooNew:
		return http.StatusConflict
	case diag.NoRoom, diag.ServerStopping, diag.SavepointFailed, diag.StorageFailed, diag.LedgerFailed, diag.LedgerUnreachable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// seaTunnelStatus blames the caller only for a bad argument or a malformed body.
// Callers expect 500 for a job that is well formed and cannot run.
func seaTunnelStatus(err error) int {
	refused, ok := errors.AsType[*jobs.Refusal](err)
	malformed := ok && slices.ContainsFunc(refused.Problems, func(p client.Problem) bool { return p.Code == diag.JobSyntax.ID })
	if malformed || codeOf(err) == diag.BadUsage {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}
