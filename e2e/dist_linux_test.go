package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// inCheckout runs a command at the project's root.
func (d *desk) inCheckout(env []string, program string, args ...string) {
	d.Helper()
	cmd := exec.CommandContext(d.Context(), program, args...)
	cmd.Dir, cmd.Env = "..", append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		d.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
}

// bare starts a program with no Go and an empty home.
func (d *desk) bare(program string, args ...string) *process {
	p := d.command(d.path(program), args...)
	p.cmd.Env = []string{"HOME=" + d.TempDir(), "GOROOT=/nonexistent"}
	return p.start()
}

// expectInstalled runs a job and an agent from a folder of programs.
func (d *desk) expectInstalled(bin, version string) {
	d.Helper()
	for _, program := range []string{"culvert", "culvert-agent"} {
		d.bare(bin+"/"+program, "version").wait(0).prints(regexp.MustCompile(" " + version + ` \(.*linux/` + runtime.GOARCH))
	}
	d.write("in.csv", "1772353800\n")
	d.write("zone.conf", `env {}
		source { LocalFile { path = in.csv, file_format_type = csv, schema { fields { at = bigint } } } }
		transform { Sql { query = "select from_unixtime(at, 'HH:mm', 'Asia/Kolkata') as there from dual" } }
		sink { Console {} }`)
	d.bare(bin+"/culvert", "run", "zone.conf").wait(0).says("14:00")
	d.write("tail.yaml", "input: {paths: [in.csv], read-from-beginning: true}\nagent: {delivery-guarantee: NON}")
	d.bare(bin+"/culvert-agent", "tail.yaml").awaitPrinted("1772353800").terminate()
}

func TestGoInstallGivesProgramsThatRunAnywhere(t *testing.T) {
	d := newDesk(t)
	d.inCheckout([]string{"GOBIN=" + d.path("bin")}, "go", "install", "./cmd/...")
	d.expectInstalled("bin", `\d+\.\d+\.\d+\S*`)
}

func TestDistGivesAnArchiveAndPackagesThatRunAnywhere(t *testing.T) {
	d, dpkg := newDesk(t), testkit.Program(t, "dpkg-deb")
	// Without flags, the build cache has all but the link.
	d.inCheckout([]string{"GOFLAGS="}, "make", "dist", "DIST="+d.path("dist"), "VERSION=v1.2.3-rc.1", "TARGETS=linux/"+runtime.GOARCH, "BUILD_FLAGS=")
	d.followPage(installPage, "amd64", runtime.GOARCH)
	archive := "culvert_1.2.3-rc.1_linux_" + runtime.GOARCH
	d.expectInstalled("dist/"+archive, "1.2.3-rc.1")

	for _, name := range []string{"culvert", "culvert-agent"} {
		deb := "dist/" + name + "_1.2.3-rc.1_" + runtime.GOARCH + ".deb"
		d.command(dpkg, "--field", deb).start().wait(0).says("Version: 1.2.3~rc.1\n", "Architecture: "+runtime.GOARCH)
		d.command(dpkg, "--extract", deb, "root").start().wait(0)
		d.command(dpkg, "--control", deb, name).start().wait(0)
		d.command("sh", "-ec", `cd $0; for s in post* pre*; do sh -n $s; done; cat conffiles post* pre*`, name).start().wait(0).
			says(".yaml\n", "name="+name+" ").neverSays("@NAME@", "@UNITS@", "@SETTINGS@")
		d.command("cat", "root/usr/share/doc/"+name+"/THIRD-PARTY-NOTICES").start().wait(0).says("The Go Authors", "modernc.org/sqlite@")
	}
	d.command("sh", "-c", "cd root; cat ../culvert*/conffiles | sort >../listed; find etc -type f | sed s,^,/, | sort | diff ../listed -").start().wait(0)
	d.expectInstalled("root/usr/bin", "1.2.3-rc.1")

	temporal, err := sharedTemporal()
	d.check(err)
	port := d.freePort()
	d.rewrite("root/etc/culvert/seatunnel.yaml", "8080", port)
	d.rewrite("root/etc/culvert/agent.yaml", "/var/log", d.dir, "9876", d.freePort())
	d.rewrite("root/etc/culvert/culvert.env", "localhost:7233", temporal.Address())
	server := d.startUnit("culvert").awaitLog("listening on")
	d.write("root/var/lib/culvert/work/in.csv", "1772353800\n")
	d.run(0, "job", "submit", "zone.conf", "--wait", "--server", "http://127.0.0.1:"+port)
	server.terminate().says("14:00").neverSays("WARN", "warning")
	d.startUnit("culvert-agent").awaitLog("BOOTSTRAP_READY").terminate()
	d.startUnit("culvert-worker", "CULVERT_LEDGER="+dbtest.Postgres(t).PostgresURL()).awaitLog("working").terminate()
}

// startUnit runs the command of an unpacked package's unit as systemd would, with its paths under "root".
func (d *desk) startUnit(name string, env ...string) *process {
	unit := "root/usr/lib/systemd/system/" + name + ".service"
	d.rewrite(unit, "/etc/", d.path("root/etc")+"/", "/var/", d.path("root/var")+"/")
	settings := d.assignments(unit)
	variables := map[string]string{}
	if file := settings["EnvironmentFile"]; file != "" {
		variables = d.assignments(strings.TrimPrefix(file, d.dir))
	}
	words := strings.Fields(os.Expand(settings["ExecStart"], func(name string) string {
		value, ok := variables[name]
		if !ok {
			d.Errorf("nothing sets $%s", name)
		}
		return value
	}))
	for folder := range strings.FieldsSeq(settings["StateDirectory"]) {
		d.check(os.MkdirAll(filepath.Join(d.path("root/var/lib"), folder), 0o750))
	}
	p := d.command(d.path("root/usr/bin/"+words[0]), words[1:]...)
	p.cmd.Dir, p.cmd.Env = settings["WorkingDirectory"], env
	return p.start()
}

func (d *desk) assignments(name string) map[string]string {
	text, err := os.ReadFile(d.path(name))
	d.check(err)
	values := map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)^(\w+)=(.*)$`).FindAllStringSubmatch(string(text), -1) {
		values[line[1]] = line[2]
	}
	return values
}
