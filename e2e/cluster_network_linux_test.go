package e2e

import (
	"errors"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/culvert-sync/culvert/internal/testkit"
)

// machine is a network namespace with nothing but a loopback. It reaches the test's servers
// through cables, at the addresses that they have outside.
type machine struct {
	*desk
	calls  chan func()
	cables []*testkit.Relay
}

func (d *desk) machine(reaches ...string) *machine {
	m, made := &machine{desk: d, calls: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends with the goroutine
		err := enterNamespace()
		for made <- err; err == nil; {
			select {
			case call := <-m.calls:
				call()
			case <-d.Context().Done():
				return
			}
		}
	}()
	err := <-made
	if errors.Is(err, unix.EPERM) && os.Getenv("CI") == "" {
		d.Skip("only root may make network namespaces")
	}
	d.check(err)
	for _, address := range reaches {
		var listener net.Listener
		m.inside(func() { listener, err = net.Listen("tcp", address) })
		d.check(err)
		m.lay(listener, address, func(address string) (net.Conn, error) { return net.Dial("tcp", address) })
	}
	return m
}

func enterNamespace() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, _ := unix.NewIfreq("lo") // the name is short enough
	loopback.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Close(socket))
}

// inside runs a call on the namespace's thread, unless the test has ended. Sockets and processes
// that it makes are in the namespace.
func (m *machine) inside(call func()) {
	done := make(chan struct{})
	select {
	case m.calls <- func() { defer close(done); call() }:
		<-done
	case <-m.Context().Done():
	}
}

// expose returns an address that leads to one inside.
func (m *machine) expose(address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	m.check(err)
	m.lay(listener, address, func(address string) (conn net.Conn, err error) {
		err = net.ErrClosed
		m.inside(func() { conn, err = net.Dial("tcp", address) })
		return conn, err
	})
	return listener.Addr().String()
}

func (m *machine) lay(listener net.Listener, target string, dial func(string) (net.Conn, error)) {
	cable := testkit.RelayBetween(listener, target, dial)
	m.Cleanup(cable.Close)
	m.cables = append(m.cables, cable)
}

// cut holds up all that is in its cables, as a broken network does, or lets it pass again.
func (m *machine) cut(broken bool) {
	for _, cable := range m.cables {
		cable.Hold(broken)
	}
}
