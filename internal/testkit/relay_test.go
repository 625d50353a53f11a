package testkit

import (
	"io"
	"net"
	"testing"
	"time"
)

// ends returns both ends of a new connection through a relay to a listener.
func ends(t *testing.T, r *Relay, target net.Listener) (near, far net.Conn) {
	near, err := net.Dial("tcp", r.Address())
	if err == nil {
		far, err = target.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	_, _ = near.SetDeadline(time.Now().Add(time.Minute)), far.SetDeadline(time.Now().Add(time.Minute))
	return near, far
}

func TestRelayFailsAsItIsTold(t *testing.T) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close() //nolint:errcheck // only a test's
	for name, c := range map[string]struct {
		before, during, after func(*Relay)
		want                  string
	}{
		"limit":   {before: func(r *Relay) { r.Limit(1, 4) }, want: "def"},
		"hold":    {during: func(r *Relay) { r.Hold(true) }, after: func(r *Relay) { r.Hold(false) }, want: "defgh"},
		"swallow": {during: (*Relay).Swallow, after: (*Relay).Cut},
		"strand":  {during: (*Relay).Strand, after: (*Relay).Cut},
	} {
		r := NewRelay(t, target.Addr().String())
		do := func(step func(*Relay)) {
			if step != nil {
				step(r)
			}
		}
		do(c.before)
		near, far := ends(t, r, target)
		_, _ = io.WriteString(near, "c")
		_, _ = far.Read(make([]byte, 1))
		do(c.during)
		_, _ = io.WriteString(near, "defgh")
		_ = near.Close()
		if _, open := r.Connections(); c.after != nil && open != 1 {
			t.Errorf("%s: the hang-up has passed", name)
		}
		do(c.after)
		if got, err := io.ReadAll(far); string(got) != c.want || err != nil {
			t.Errorf("%s: the target got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
