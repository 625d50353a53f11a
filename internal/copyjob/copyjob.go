// Package copyjob turns the command line of `culvert copy` into the text of a job.
//
// It looks at both sides through the plugins that the job will use, and changes neither.
package copyjob

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// TextName stands for the job's text in the places of problems.
const TextName = "<copy>"

// Planner makes the job of one request.
type Planner struct {
	Request
	from, to *endpoint
	registry connector.Registry
	secrets  *diag.Secrets
}

// New checks a request, and tells secrets of its passwords.
func New(r Request, registry connector.Registry, secrets *diag.Secrets) (p *Planner, err error) {
	p = &Planner{Request: r, registry: registry, secrets: secrets}
	if p.from, err = parseEndpoint("FROM", r.From); err != nil {
		return nil, err
	}
	if p.to, err = parseEndpoint("TO", r.To); err != nil {
		return nil, err
	}
	for _, e := range []*endpoint{p.from, p.to} {
		e.adoptPassword(os.LookupEnv)
		for _, value := range e.secrets {
			secrets.Add(value)
		}
	}
	return p, p.check()
}

// Name is the job's name. It is the same whenever the same rows go to the same place.
func (p *Planner) Name() string {
	tables := p.Tables
	if p.Follow {
		tables = nil // they may change while the copy keeps its place in the log
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %t", p.from.identity(), p.to.identity(), tables, p.Query, p.ToTable, p.In.Sheet+p.In.Entry, p.Follow))
	return fmt.Sprintf("culvert-copy-%x", sum[:6])
}

// Sides returns FROM and TO as they were typed, without their secrets.
func (p *Planner) Sides() (from, to string) { return p.from.shown, p.to.shown }

// Variables returns the secrets that the job's text refers to, by name.
func (p *Planner) Variables() map[string]string {
	variables := map[string]string{}
	for _, e := range []*endpoint{p.from, p.to} {
		for name, value := range e.secrets {
			variables[e.variable(name)] = value
		}
	}
	return variables
}

// Files says how the job's text is read: with its secrets, and nothing else from outside.
func (p *Planner) Files() hocon.Options {
	variables := p.Variables()
	return hocon.Options{LookupEnv: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

// Job is a copy as the engine can run it.
type Job struct {
	Tables []*table.Table
	// Origins and Targets describe, for each table, where it comes from and where it goes.
	Origins, Targets []string
	// Inferred is set if the columns' types were chosen by looking at the values.
	Inferred bool
	// Notes tell of choices that the user may not expect.
	Notes []*diag.Error

	env          block
	source, sink plugin
	files        []connector.File // that it reads
	outputs      []output         // that it writes
}

// writesFiles reports whether TO is files.
func (j *Job) writesFiles() bool { return j.outputs != nil }

// Pin has the job's source refuse a file that is not as it was when its types were inferred.
func (j *Job) Pin(ctx context.Context, source connector.Source) error {
	if browser, ok := source.(connector.Browser); ok {
		return browser.Pin(ctx, j.files)
	}
	return nil
}

// Text is the job file.
func (j *Job) Text() string {
	var env block
	env.nest("env", j.env)
	return env.String() + "\n" + j.work()
}

func (j *Job) work() string { return j.source.section("source") + "\n" + j.sink.section("sink") }

// Fingerprint changes with whatever would make it wrong to go on from an earlier run:
// the files that are read, how they are read, and how the rows are written.
func (j *Job) Fingerprint() string {
	sum := sha256.New()
	fmt.Fprint(sum, j.work())
	for _, f := range j.files {
		fmt.Fprintf(sum, "%q %d %d%s", f.Path, f.Size, f.Modified.UnixNano(), f.Version)
	}
	for _, t := range j.Tables {
		fmt.Fprintf(sum, "%q %s", t.ID, t.RowType())
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// Job looks at FROM, and returns the job that copies it.
func (p *Planner) Job(ctx context.Context) (*Job, error) {
	j := &Job{}
	read, write := p.fromFiles, p.toFiles
	if p.from.database() {
		read = p.fromDatabase
	}
	if p.to.database() {
		write = p.toDatabase
	}
	if err := read(ctx, j); err != nil {
		return nil, err
	}
	if err := distinctNames(j.Tables); err != nil {
		return nil, err
	}
	if err := write(ctx, j); err != nil {
		return nil, err
	}
	for _, t := range j.Tables[len(j.Origins):] {
		if j.Origins = append(j.Origins, "table "+t.ID.Name); p.Query != "" {
			j.Origins[0] = "the query"
		}
	}
	p.setEnv(j)
	return j, nil
}

// distinctNames ignores case, as some targets do.
func distinctNames(tables []*table.Table) error {
	seen := map[string]table.ID{}
	for _, t := range tables {
		name := strings.ToLower(t.ID.Name)
		if other, taken := seen[name]; taken {
			return usagef("%s and %s would go to the same place", other, t.ID).Fix("copy them one at a time")
		}
		seen[name] = t.ID
	}
	return nil
}

func (p *Planner) setEnv(j *Job) {
	const usualLanes = 4
	lanes := p.Parallelism
	switch ordered := p.Mode == Upsert && !p.from.database(); { // the last row of a key wins
	case p.to.system == sqlite || ordered || slices.ContainsFunc(j.outputs, func(o output) bool { return !o.parts }):
		lanes = 1
	case lanes == 0:
		lanes = min(runtime.GOMAXPROCS(0), usualLanes)
	}
	j.env.raw("job.name", p.Name())
	if p.Follow {
		j.env.raw("job.mode", job.Streaming)
	}
	j.env.raw("parallelism", lanes)
	if p.RowsPerSecond > 0 {
		j.env.raw("read_limit.rows_per_second", max(1, p.RowsPerSecond/lanes))
	}
	if p.to.database() { // a second Ctrl-C must not forget which rows have arrived
		j.env.raw("checkpoint.retain-after-job-cancelled", true)
		j.env.raw("checkpoint.interval", 2000)
	}
}

// targetIsGone reports whether TO is a SQLite file that does not exist.
func (p *Planner) targetIsGone() bool {
	_, err := os.Stat(p.to.path)
	return p.to.system == sqlite && os.IsNotExist(err)
}

// repeats reports whether starting afresh would repeat rows that an unfinished run has written.
func (p *Planner) repeats() bool { return p.Mode == Append && p.to.database() }

// LoadsAside reports whether the rows go to a table beside TO's, and take the old ones' place at the end.
func (p *Planner) LoadsAside() bool {
	return p.to.database() && !p.Follow && (p.Mode == Replace || p.Mode == Recreate)
}

// planSource returns the first problem that keeps a source from being planned. Warnings
// are left for the job itself to give.
func (p *Planner) planSource(ctx context.Context, source plugin) (connector.Source, error) {
	loader := job.Loader{Registry: p.registry, Files: p.Files(), SourcesOnly: true, Secrets: p.secrets, Log: slog.New(slog.DiscardHandler)}
	plan, problems := loader.Load(ctx, TextName, []byte("env {}\n"+source.section("source")+plugin{name: "Console"}.section("sink")))
	for _, problem := range problems.All() {
		if !problem.Warning {
			return nil, problem
		}
	}
	return plan.Sources[0].Impl, nil
}
