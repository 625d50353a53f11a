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
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/hocon"
)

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
