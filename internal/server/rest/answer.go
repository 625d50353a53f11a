package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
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

// readAll reads a body that must not be blank.
func readAll(from io.Reader) ([]byte, error) {
	body, err := io.ReadAll(from)
	if err != nil {
		return nil, badRequest("the request's body could not be read: %w", err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, badRequest(emptyBody)
	}
	return body, nil
}

// readJSON decodes a request's body.
func readJSON[T any](r *http.Request) (into T, err error) {
	body, err := readAll(r.Body)
	if err != nil {
		return into, err
	}
	return decodeJSON[T](body)
}

// decodeJSON quotes no value in its errors, since any may be a secret.
func decodeJSON[T any](body []byte) (into T, err error) {
	text, problem := hocon.Text("body", body)
	if problem != nil {
		return into, badRequest(invalidJSON)
	}
	err = json.Unmarshal([]byte(text), &into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return into, badRequest("the field %.80q has a value of the wrong type", wrong.Field)
	} else if err != nil {
		return into, badRequest(invalidJSON)
	}
	return into, nil
}

func parseID(name, text string) (client.ID, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, badRequest("%s must be a whole number, not %.40q", name, text)
	}
	return client.ID(id), nil
}

// query reads the parameters of a request, and keeps the first mistake.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query { return &query{Values: r.URL.Query()} }

func (q *query) refuse(name, want string) {
	q.err = cmp.Or(q.err, badRequest("%s must be %s, not %.40q", name, want, q.Get(name)))
}

func (q *query) number(name string, absent, least int) int {
	if q.Get(name) == "" {
		return absent
	}
	n, err := strconv.ParseInt(q.Get(name), 10, 32)
	if err != nil || int(n) < least {
		q.refuse(name, fmt.Sprintf("a whole number from %d", least))
		return absent
	}
	return int(n)
}

// id is 0 if the parameter is absent.
func (q *query) id(name string) client.ID {
	if q.Get(name) == "" {
		return 0
	}
	id, err := parseID(name, q.Get(name))
	if err != nil || id <= 0 {
		q.refuse(name, "a whole number above 0")
	}
	return id
}

func (q *query) flag(name string) bool { return q.choice(name, "false", "true") == "true" }

// choice returns the one of the choices that is given, in any case, or else the first.
func (q *query) choice(name string, choices ...string) string {
	for _, c := range choices {
		if q.Get(name) == "" || strings.EqualFold(q.Get(name), c) {
			return c
		}
	}
	q.refuse(name, "one of "+strings.Trim(strings.Join(choices, ", "), ", "))
	return choices[0]
}
