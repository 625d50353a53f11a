//go:build unix

package dbtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// The account that every server has.
const (
	User     = "culvert"
	Password = "otter-Quill-7391"
)

// ErrNotInstalled is wrapped by the error for a server whose programs are missing.
var ErrNotInstalled = errors.New("not installed")

// Config describes a server.
type Config struct {
	Kind Kind
	// Settings are the server's own, as name=value. They outrank this package's.
	Settings []string
	// TLS makes it offer TLS, with the [Certificates] in [Server.Certs]. Otherwise it offers none.
	TLS bool
	// Unsynced trades durability for speed.
	Unsynced bool
}

// Server is a running database server.
type Server struct {
	Config
	Host string
	Port int
	// Dir holds its data, in "data", and its log.
	Dir   string
	Certs Certificates

	flavor      flavor
	owner       *syscall.Credential // nil to run as we do
	program     string
	environment []string // beside our own
	process     *os.Process
	exited      chan struct{}
	janitor     *exec.Cmd
	lifeline    io.WriteCloser
	databases   atomic.Int64
}

// flavor is what differs between servers.
type flavor interface {
	// install finds the server's program, and fills its data folder.
	install(s *Server) error
	arguments(s *Server) []string
	// client opens a database, or with no name just the server.
	client(s *Server, database string) (*sql.DB, error)
	ping(ctx context.Context, s *Server) error
	scheme() string
	// stopSignal ends the server at once and leaves nothing outside its folder.
	stopSignal() string
}

// janitorScript outlives us. It is told the id of each server process, and an
// empty line when that has ended. When its input closes, it cleans up.
const janitorScript = `
while read -r line; do pid=$line; done
if [ -n "$pid" ] && kill -s "$1" "$pid"; then
	n=0
	while [ $n -lt 100 ] && kill -0 "$pid"; do sleep 0.05; n=$((n + 1)); done
fi
rm -rf "$2" || { sleep 2; rm -rf "$2"; }
`

// Start creates a server and waits until it answers.
func Start(c Config) (_ *Server, err error) {
	s := &Server{Config: c, Host: "127.0.0.1"}
	switch c.Kind {
	case KindPostgres:
		s.flavor = postgres{}
	case KindMySQL, KindMariaDB:
		s.flavor = mysqld{}
	case KindRedis:
		s.flavor = redisServer{}
	case KindTemporal:
		s.flavor = temporalServer{new(int)}
	case KindSSH:
		s.flavor = new(sshd)
	case KindMinIO:
		s.flavor = objectStore{}
	case KindNATS:
		s.flavor = natsServer{}
	default:
		return nil, fmt.Errorf("%q has no server", c.Kind)
	}
	if s.Dir, err = os.MkdirTemp("", "culvert-"+string(c.Kind)); err != nil {
		return nil, err
	}
	s.janitor = exec.Command("sh", "-c", janitorScript, "janitor", s.flavor.stopSignal(), s.Dir)
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if s.lifeline, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(s.Dir))
	}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	if err := s.flavor.install(s); err != nil {
		return nil, err
	}
	if c.TLS {
		if err := s.issueCertificates(); err != nil {
			return nil, err
		}
	}
	// Another process may take the port between our look and the server's bind.
	for range 3 {
		if s.Port, err = freePort(); err != nil {
			return nil, err
		}
		if err = s.launch(); err == nil {
			return s, nil
		}
	}
	return nil, err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Address returns host:port.
func (s *Server) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Create creates a database under a new name. The caller closes its SQL.
func (s *Server) Create() (*DB, error) {
	name := fmt.Sprint("db", s.databases.Add(1))
	admin, err := s.flavor.client(s, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = admin.Close() }()
	if _, err := admin.Exec("CREATE DATABASE " + name); err != nil {
		return nil, err
	}
	client, err := s.flavor.client(s, name)
	if err != nil {
		return nil, err
	}
	// With no idle sessions, none is stale after a restart or shows in the server's lists.
	client.SetMaxIdleConns(0)
	url := fmt.Sprintf("jdbc:%s://%s/%s", s.flavor.scheme(), s.Address(), name)
	return &DB{Kind: s.Kind, Name: name, URL: url, User: User, Password: Password, Server: s, SQL: client}, nil
}

// Kill is kill -9 for the server and the processes that it started.
func (s *Server) Kill() {
	if s.process.Signal(syscall.SIGSTOP) != nil {
		return
	}
	// PostgreSQL's backends leave its process group. Stopped, it starts no more of them.
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(s.process.Pid)).Output()
	for _, child := range strings.Fields(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = s.process.Kill()
	<-s.exited
}

// Shutdown stops the server in good order, as its service would, and waits for that or for ctx.
func (s *Server) Shutdown(ctx context.Context) error {
	signal := syscall.SIGTERM
	if s.Kind == KindPostgres {
		signal = syscall.SIGINT // at SIGTERM it waits for its clients to leave
	}
	if err := s.process.Signal(signal); err != nil {
		return err
	}
	select {
	case <-s.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s did not shut down: %w", s.Kind, context.Cause(ctx))
	}
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() (err error) {
	s.Kill()
	// It refuses to start while a process of its last life lingers.
	for range 20 {
		if err = s.launch(); err == nil {
			break
		}
		time.Sleep(250 * time.Millisecond)
	}
	return err
}

// Stop ends the server and deletes its folder.
func (s *Server) Stop() {
	_ = s.lifeline.Close()
	_ = s.janitor.Wait()
}

// Log returns all that the server has logged.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("log"))
	return string(text)
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

// write writes a file that only the server's user, and root, can read.
func (s *Server) write(name string, content []byte) error {
	if err := os.WriteFile(s.path(name), content, 0o600); err != nil || s.owner == nil {
		return err
	}
	return os.Chown(s.path(name), int(s.owner.Uid), int(s.owner.Gid))
}

// spawn starts a process that logs to the server's log, in the janitor's care.
func (s *Server) spawn(program string, args ...string) (*exec.Cmd, error) {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, append(os.Environ(), s.environment...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.owner}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	fmt.Fprintln(s.lifeline, cmd.Process.Pid)
	return cmd, nil
}

func (s *Server) reap(cmd *exec.Cmd) error {
	defer fmt.Fprintln(s.lifeline)
	return cmd.Wait()
}

func (s *Server) run(program string, args ...string) error {
	cmd, err := s.spawn(program, args...)
	if err == nil {
		err = s.reap(cmd)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, s.Log())
	}
	return nil
}

func (s *Server) pingDatabase(ctx context.Context) error {
	client, err := s.flavor.client(s, "")
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return client.PingContext(ctx)
}

func (s *Server) launch() error {
	cmd, err := s.spawn(s.program, s.flavor.arguments(s)...)
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = s.reap(cmd)
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	for {
		if err = s.flavor.ping(ctx, s); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
			s.Kill()
		}
		return fmt.Errorf("%s did not start: %w\n%s", s.Kind, err, s.Log())
	}
}
