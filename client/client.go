package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// DefaultServer is where a server listens unless it is told otherwise.
const DefaultServer = "http://127.0.0.1:8080"

const (
	defaultMaxOutage = 5 * time.Minute
	// readLimit bounds a request that changes nothing, which a server answers at once.
	readLimit = time.Minute
	maxAnswer = 256 << 20
)

// Options set up a [Client]. The zero value suits a server without authentication.
type Options struct {
	// Token is sent as a bearer token. It wins over Username and Password.
	Token string
	// Username and Password are sent by Basic authentication.
	Username, Password string
	// HTTPClient carries the requests, and is the place for TLS settings. Redirects
	// are not followed unless it has a CheckRedirect of its own.
	HTTPClient *http.Client
	// MaxOutage is how long [Client.Wait] and [Client.FollowLog] keep trying a server
	// that does not answer. Zero means five minutes.
	MaxOutage time.Duration
	// OnOutage, if set, is called with the first error of each such outage.
	OnOutage func(error)
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	server string
	opts   Options
	http   http.Client
}

// New returns a client of the server at a URL such as [DefaultServer], which ends
// with the server's context path if it has one. It contacts nothing.
func New(server string, opts Options) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("the server's address is not a URL such as " + DefaultServer)
	}
	if u.User != nil && opts.Username == "" {
		opts.Username = u.User.Username()
		opts.Password, _ = u.User.Password()
	}
	u.User, opts.MaxOutage = nil, cmp.Or(opts.MaxOutage, defaultMaxOutage)
	c := &Client{server: strings.TrimRight(u.String(), "/"), opts: opts, http: *cmp.Or(opts.HTTPClient, http.DefaultClient)}
	if c.http.CheckRedirect == nil {
		// A redirect would turn a POST into a GET, or take a job's secrets elsewhere.
		c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return c, nil
}

// Server returns the server's URL, without credentials.
func (c *Client) Server() string { return c.server }

// Error is an answer that is not the one asked for.
type Error struct {
	// StatusCode is the HTTP status: 400 for a bad request or job, 401 for bad
	// credentials, 404 for an unknown job, 409 for a job in the wrong state or an id
	// that is taken, and 503 for what may work later.
	StatusCode int    `json:"statusCode"`
	Message    string `json:"message"`
	// Problems is empty if the answer came from a proxy or another program.
	Problems []Problem `json:"problems"`
}

func (e *Error) Error() string { return e.Message }

// IsUnknownJob reports whether err says that the server does not know a job. It may
// have been forgotten, a day or so after its end.
func IsUnknownJob(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && len(e.Problems) > 0 && e.Problems[0].Code == "UNKNOWN_JOB"
}

func foreignAnswer(status int) *Error {
	return &Error{StatusCode: status, Message: fmt.Sprintf("the answer, %d %s, is not that of a Culvert server", status, http.StatusText(status))}
}

// send returns the body and the header of a successful answer.
func (c *Client) send(ctx context.Context, method, route string, body []byte) ([]byte, http.Header, error) {
	if method == http.MethodGet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readLimit)
		defer cancel()
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+"/api/v1"+route, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.opts.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.opts.Token)
	} else if c.opts.Username != "" || c.opts.Password != "" {
		request.SetBasicAuth(c.opts.Username, c.opts.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, nil, fmt.Errorf("read the answer of %s: %w", c.server, err)
	}
	if response.StatusCode == http.StatusOK {
		return answer, response.Header, nil
	}
	var refusal Error
	if json.Unmarshal(answer, &refusal) != nil || refusal.Message == "" {
		return nil, nil, foreignAnswer(response.StatusCode)
	}
	refusal.StatusCode = response.StatusCode
	return nil, nil, &refusal
}

func call[T any](ctx context.Context, c *Client, method, route string, body []byte) (result T, err error) {
	answer, _, err := c.send(ctx, method, route, body)
	if err == nil && json.Unmarshal(answer, &result) != nil {
		err = foreignAnswer(http.StatusOK)
	}
	return result, err
}
