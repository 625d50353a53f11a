//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// runContainers runs the commands of a server's and a worker's container on this machine, with
// its addresses and folders, until they have found each other.
func (d *desk) runContainers(server, worker []string) {
	temporal, err := sharedTemporal()
	d.check(err)
	here := strings.NewReplacer("temporal:7233", temporal.Address(), "temporal-frontend:7233", temporal.Address(), ":8080", "127.0.0.1:0", "/data", d.dir)
	localize := func(args []string) (local []string) {
		for _, arg := range args[1:] {
			local = append(local, here.Replace(arg))
		}
		return local
	}
	if server[0] != "server" || worker[0] != "worker" {
		d.Fatalf("the commands are %q and %q", server, worker)
	}
	env := []string{"CULVERT_LEDGER=" + dbtest.Postgres(d.T).PostgresURL()}
	c := &cluster{server: d.serveWith(env, localize(server)...)}
	p := d.command(binary, append([]string{"worker"}, localize(worker)...)...)
	p.cmd.Env = append(p.cmd.Env, env...)
	p.start().await(func() bool { time.Sleep(50 * time.Millisecond); return len(c.overview().Workers) == 1 })
	if status, _ := c.request("GET", "/readyz", ""); status != http.StatusOK {
		d.Errorf("/readyz gave %d", status)
	}
	p.terminate()
}

func TestComposeFileIsValidAndItsCommandsMakeACluster(t *testing.T) {
	d := newDesk(t)
	d.check(os.CopyFS(d.path("packaging"), os.DirFS("../packaging")))
	p := d.command(testkit.Program(t, "docker-compose"), "-f", "packaging/compose.yaml", "config", "--format", "json")
	p.cmd.Env = append(p.cmd.Env, "CULVERT_TOKEN=t", "LEDGER_PASSWORD=p")
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	d.check(json.Unmarshal([]byte(p.start().wait(0).stdout.String()), &project))
	if url := project.Services["worker"].Environment["CULVERT_LEDGER"]; url != "postgres://culvert:p@ledger:5432/culvert" {
		t.Errorf("the worker's ledger is %q", url)
	}
	d.runContainers(project.Services["server"].Command, project.Services["worker"].Command)
}

func TestKubernetesManifestsFitItsTypesAndTheirCommandsMakeACluster(t *testing.T) {
	d := newDesk(t)
	commands, labels := map[string][]string{}, []string{}
	for _, name := range []string{"server", "worker"} {
		text, err := os.ReadFile("../packaging/kubernetes/" + name + ".yaml")
		d.check(err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var selector map[string]string
			switch kind := regexp.MustCompile(`(?m)^apiVersion: (.*)\nkind: (.*)`).FindStringSubmatch(document); kind[1] + " " + kind[2] {
			case "apps/v1 Deployment":
				var deployment apps.Deployment
				d.check(yaml.UnmarshalStrict([]byte(document), &deployment))
				pod := deployment.Spec.Template
				commands[name], labels, selector = pod.Spec.Containers[0].Args, append(labels, pod.Labels["app"]), deployment.Spec.Selector.MatchLabels
			case "v1 Service":
				var service core.Service
				d.check(yaml.UnmarshalStrict([]byte(document), &service))
				selector = service.Spec.Selector
			case "policy/v1 PodDisruptionBudget":
				var budget policy.PodDisruptionBudget
				d.check(yaml.UnmarshalStrict([]byte(document), &budget))
				selector = budget.Spec.Selector.MatchLabels
			}
			if !slices.Contains(labels, selector["app"]) {
				t.Errorf("this is of no known kind, or selects no pod:\n%s", document)
			}
		}
	}
	d.runContainers(commands["server"], commands["worker"])
}

func TestDockerfileBuildsWithThisGo(t *testing.T) {
	d := newDesk(t)
	text, err := os.ReadFile("../Dockerfile")
	d.check(err)
	if version := regexp.MustCompile(`FROM golang:(\S+)`).FindStringSubmatch(string(text))[1]; !strings.HasPrefix(runtime.Version(), "go"+version) {
		t.Errorf("it builds with Go %s", version)
	}
	build := regexp.MustCompile(`RUN (.*go build) (.*)`).FindStringSubmatch(string(text))
	p := d.command("sh", "-c", build[1]+" -n "+build[2]) // it only says what it would run
	p.cmd.Dir, p.cmd.Env = "..", append(p.cmd.Env, "GOFLAGS=")
	p.start().wait(0).says("/out/culvert\n", "/out/culvert-agent\n")
}
