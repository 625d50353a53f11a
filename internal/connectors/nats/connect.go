// Package nats is the NatsJetStream source and sink.
package nats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/tlsconf"
)

const pluginName = "NatsJetStream"

// patience is how long the server may take to answer.
const patience = 30 * time.Second

// server holds the options that source and sink share.
type server struct {
	url, username, password, token string
	credentials, seed              string
	tls                            tlsconf.Options

	hosts   string // for messages
	confine *confine.Limits
}

func (c *server) Declare(s *option.Set) {
	s.String(&c.url, "url", "The server, as `nats://host:4222` or `tls://host:4222`, or several with commas between them.").Required()
	s.String(&c.username, "username", "The user to log in as.")
	s.String(&c.password, "password", "That user's password.").Secret()
	s.String(&c.token, "token", "A token to log in with.").Secret()
	s.String(&c.credentials, "credentials_file", "A `.creds` file, with a user's JWT and seed, to log in with.")
	s.String(&c.seed, "nkey_seed", "The seed of an NKey to log in with. It starts with `SU`.").Secret()
	c.tls.Declare(s)
	s.Check(func() {
		if (c.username == "") != (c.password == "") {
			s.Report("username", diag.MissingOption.Errorf("a login needs both username and password"))
		}
		if ways := slices.DeleteFunc([]string{c.username, c.token, c.credentials, c.seed}, func(v string) bool { return v == "" }); len(ways) > 1 {
			s.Report("token", diag.BadOption.Errorf("username, token, credentials_file and nkey_seed exclude each other").Fix("keep one way to log in"))
		}
		if _, err := nkeys.FromSeed([]byte(c.seed)); c.seed != "" && err != nil {
			s.Report("nkey_seed", diag.BadOption.Errorf("nkey_seed is not the seed of an NKey").Fix("give the private seed, which starts with SU"))
		}
		if c.addresses() == nil {
			s.Report("url", diag.BadOption.Errorf("url is not a list of NATS servers").Fix("write nats://host:4222, and percent-encode a password in it"))
		}
	})
}

// addresses returns the parts of url, or nil if one is malformed.
func (c *server) addresses() (all []*url.URL) {
	for text := range strings.SplitSeq(c.url, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil
		}
		all = append(all, u)
	}
	return all
}

func (c *server) plan(env connector.Env) {
	var hosts []string
	for _, u := range c.addresses() {
		hosts = append(hosts, u.Host)
		secret, isPassword := u.User.Password()
		if !isPassword {
			secret = u.User.Username() // a token
		}
		if secret != "" {
			env.Secret(secret)
		}
	}
	c.hosts, c.confine = strings.Join(hosts, ","), env.Confine
}

func (c *server) options() ([]nats.Option, error) {
	// The library would reconnect in silence, and lose or reorder what was under way.
	options := []nats.Option{nats.Name("culvert"), nats.Timeout(patience), nats.NoReconnect(), nats.PingInterval(patience), nats.FlusherTimeout(patience)}
	switch {
	case c.username != "":
		options = append(options, nats.UserInfo(c.username, c.password))
	case c.token != "":
		options = append(options, nats.Token(c.token))
	case c.credentials != "":
		text, err := c.confine.ReadFile(c.credentials)
		if err != nil {
			return nil, diag.From(fmt.Errorf("read credentials_file: %w", err), diag.ConnectFailed)
		}
		// Given any other file, the library would send all of it to the server.
		if _, err := nkeys.ParseDecoratedUserNKey(text); err != nil || !strings.Contains(string(text), "BEGIN NATS USER JWT") {
			return nil, diag.ConnectFailed.Errorf("%s does not hold a user's JWT and seed", c.credentials).Fix("make it with `nsc generate creds`")
		}
		options = append(options, nats.UserCredentialBytes(text))
	case c.seed != "":
		pair, _ := nkeys.FromSeed([]byte(c.seed)) // checked with the options
		public, err := pair.PublicKey()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Nkey(public, pair.Sign))
	}
	if c.tls.Wanted() {
		config, err := c.tls.Config("", c.confine)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(config))
	}
	return options, nil
}

// link is one connection. Once it is lost, the lane starts again from its checkpoint.
type link struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// lost ends with the connection, or with a refusal that the server ties to no request.
	lost context.Context
}

// dialer lets a job that is stopped give up on a host that does not answer.
type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: patience}).DialContext(d.ctx, network, address)
}

func (c *server) connect(ctx context.Context, log *slog.Logger) (*link, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	l := &link{}
	err = retry.Policy{Log: log}.Do(ctx, "connect to NATS", func() (err error) {
		lost, lose := context.WithCancelCause(context.Background())
		l.lost = lost
		l.conn, err = nats.Connect(c.url, append(options, nats.SetCustomDialer(dialer{ctx}),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { lose(err) }),
			nats.ClosedHandler(func(*nats.Conn) { lose(nats.ErrConnectionClosed) }))...)
		if err == nil {
			return nil
		}
		problem := diag.ConnectFailed.Errorf("connect to NATS at %s: %w", c.hosts, err)
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op != "remote error" || errors.Is(err, nats.ErrNoServers) ||
			errors.Is(err, io.EOF) || errors.Is(err, nats.ErrTimeout) || strings.Contains(strings.ToLower(err.Error()), "connections exceeded") {
			return diag.Transient(problem)
		}
		return problem
	})
	if err != nil {
		return nil, err
	}
	if l.js, err = jetstream.New(l.conn); err != nil {
		l.conn.Close()
		return nil, err
	}
	return l, nil
}

// bounded returns a context for one request.
func (l *link) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	stop := context.AfterFunc(l.lost, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// ask makes one request.
func ask[T any](ctx context.Context, l *link, what string, request func(context.Context) (T, error)) (T, error) {
	limited, cancel := l.bounded(ctx)
	defer cancel()
	answer, err := request(limited)
	if err != nil {
		err = l.failure(ctx, what, err)
	}
	return answer, err
}

// failure gives an error its code, and marks it if another attempt may help.
func (l *link) failure(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	if !answered && l.lost.Err() != nil {
		err = context.Cause(l.lost)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return codeNoSuchStream.Errorf("%s: %w", what, err)
	case errors.Is(err, nats.ErrNoResponders):
		return diag.Transient(codeNoSuchStream.Errorf("%s: JetStream does not answer: it is turned off, or is starting", what))
	case errors.Is(err, nats.ErrPermissionViolation), answered && refusal.Code != 503 && refusal.Code != 429 && !errors.Is(err, jetstream.ErrConsumerNotFound):
		return codeStreamRefused.Errorf("%s: %w", what, err)
	case answered: // a full stream, or a cluster without a leader
		return diag.Transient(codeStreamRefused.Errorf("%s: %w", what, err))
	}
	return diag.Transient(diag.ConnectFailed.Errorf("%s: %w", what, err))
}

func (l *link) streamOf(ctx context.Context, subject string) (string, error) {
	return ask(ctx, l, fmt.Sprintf("find the stream of subject %q", subject), func(ctx context.Context) (string, error) {
		return l.js.StreamNameBySubject(ctx, subject)
	})
}
