//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// manualReader follows a page of the manual, in a copy of the examples.
type manualReader struct {
	*desk
	env []string
	// local has pairs of an address on the page and the one that stands in for it.
	local   []string
	running []*process
}

// installPage needs a release, so the test of `make dist` follows it.
const installPage = "docs/install.md"

// standIns replace the commands that would build the project again or change this machine.
// Make is asked whether it knows the target, and Go the packages. Of sudo, only psql is run.
const standIns = `
make() { command make -n -C "$ROOT" "$@" >/dev/null; }
go() { if [ "$1" = run ]; then shift 2; culvert "$@"; else shift; command go -C "$ROOT" list "$@" >/dev/null; fi; }
sudo() { if [ "${3-}" = psql ]; then shift 2; "$@"; fi; }
`

var (
	commandLine = regexp.MustCompile(`(?m)^\s*(\$ |(culvert|culvert-agent|curl|sudo|make) [-a-z])`)
	keepsOn     = regexp.MustCompile(`\s+# keeps running$`)
	isUp        = regexp.MustCompile(`listening on|BOOTSTRAP_READY|started|Following`)
)

// followPage runs a page's sh and console blocks in order, and checks its whole jobs and agent settings.
// Blocks of sh that follow one another are one script.
func (d *desk) followPage(page string, local ...string) {
	text := d.page(page)
	d.check(os.CopyFS(d.path("examples"), os.DirFS("../examples")))
	r, script := &manualReader{desk: d, local: local}, ""
	r.prepare(page)
	runScript := func() {
		if script != "" {
			r.shell(script).wait(0)
		}
		script = ""
	}
	for _, block := range fenced.FindAllStringSubmatch(text, -1) {
		switch language, body := block[1], block[2]; {
		case language == "sh":
			script += body
		case language == "console":
			runScript()
			r.session(body)
		case language == "hocon" && strings.HasPrefix(body, "env"):
			d.write("block.conf", body)
			d.run(0, "check", "block.conf").neverSays("UNKNOWN_OPTION")
		case language == "yaml" && strings.HasPrefix(body, "input:"):
			d.write("block.yaml", body)
			d.command(agentBinary, "check", "-c", "block.yaml").start().wait(0).neverSays("UNKNOWN")
		case language != "hocon" && !strings.Contains(body, "►") && commandLine.MatchString(body):
			d.Errorf("commands belong in a block of sh or console, where they are run:\n%s", body)
		}
	}
	runScript()
	r.stopRunning()
}

// prepare provides what the page takes for granted, and moves its servers to free ports on loopback.
func (r *manualReader) prepare(page string) {
	port := r.freePort()
	r.write("port.yaml", "seatunnel: {engine: {http: {port: "+port+"}}}")
	r.local = append(r.local, "8080", port)
	r.env = []string{"ROOT=" + testkit.Root(r), "SEATUNNEL_CONFIG=" + r.path("port.yaml"), "CULVERT_SERVER=http://127.0.0.1:" + port}
	switch filepath.Base(page) {
	case "cluster.md":
		r.local = append(r.local, "7233", r.freePort(), "temporal server", testkit.Program(r, "temporal")+" server")
		r.env = append(r.env, "CULVERT_LEDGER="+dbtest.Postgres(r).PostgresURL())
	case "copy.md":
		from := r.logicalDatabase()
		from.Exec(shopTables)
		r.local = append(r.local, "postgres://cdc@db1/shop", from.PostgresURL(), "postgres://loader@db2/warehouse", dbtest.Postgres(r).PostgresURL())
	case "edge.md":
		db := dbtest.Private(r, dbtest.Config{Kind: dbtest.KindPostgres, Unsynced: true}) // the page makes a user
		r.keepEdgeOnLoopback(r.freePort())
		r.rewrite("examples/edge/job.conf", "localhost/logs", db.Server.Address()+"/logs")
		r.env = append(r.env, "PGHOST="+db.Server.Host, fmt.Sprint("PGPORT=", db.Server.Port), "PGUSER="+db.User, "PGPASSWORD="+db.Password, "PGDATABASE="+db.Name)
	case "server.md":
		r.local = append(r.local, "--listen :8443", "--listen 127.0.0.1:"+port, "8443", port)
	}
}

func (r *manualReader) shell(script string) *process {
	p := r.command("sh", "-ec", standIns+strings.NewReplacer(r.local...).Replace(script))
	p.cmd.Env, p.cmd.SysProcAttr = append(p.cmd.Env, r.env...), &syscall.SysProcAttr{Setpgid: true}
	p.start()
	r.Cleanup(func() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }) // whatever it left in the background
	return p
}

// session runs each line that starts with "$ ". One that is marked "# keeps running" gets a terminal
// of its own. One with output below it is repeated until it prints those lines, whatever their spacing.
func (r *manualReader) session(block string) {
	for _, step := range regexp.MustCompile(`(?m)^ *\$ `).Split(block, -1)[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		if keepsOn.MatchString(command) {
			if strings.HasPrefix(command, "culvert server") {
				r.stopRunning() // it takes the place of the one before
			}
			p := r.shell("exec " + command)
			r.running = append(r.running, p.await(func() bool { return isUp.MatchString(p.stderr.String()) }))
			continue
		}
		for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
			p := r.shell(command)
			if strings.TrimSpace(shown) == "" || time.Now().After(deadline) {
				p.wait(0).says(strings.TrimSpace(shown))
				break
			}
			if p.until(p.ended); p.cmd.ProcessState.Success() && p.printsLines(shown) {
				break
			}
		}
	}
}

func (p *process) printsLines(lines string) bool {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	printed := squeeze(p.stdout.String() + p.stderr.String())
	return !slices.ContainsFunc(strings.Split(lines, "\n"), func(line string) bool { return !strings.Contains(printed, squeeze(line)) })
}

func (r *manualReader) stopRunning() {
	for _, p := range r.running {
		p.terminate()
	}
	r.running = nil
}

func (d *desk) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	d.check(err)
	d.check(listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
