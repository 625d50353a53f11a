package jobs

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
)

// planLimit is how long planning may wait for the systems that it asks.
const planLimit = 5 * time.Minute

// Refusal is the error for a job whose text or systems are not in order.
type Refusal struct {
	Problems []client.Problem // at least one is an error
	// Passing is set if every error may go away by itself.
	Passing bool
}

func (r *Refusal) Error() string {
	var lines []string
	for _, p := range r.Problems {
		if p.Warning {
			continue
		}
		line := p.Message
		if p.Line > 0 {
			line = diag.Pos{File: "job", Line: p.Line, Column: p.Column}.String() + ": " + line
		}
		if p.Fix != "" {
			line += " (" + p.Fix + ")"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func (r *Refusal) first() *client.Problem {
	return &r.Problems[slices.IndexFunc(r.Problems, func(p client.Problem) bool { return !p.Warning })]
}

func refusal(secrets *diag.Secrets, problems ...*diag.Error) *Refusal {
	r := &Refusal{Passing: true}
	for _, p := range problems {
		r.Problems, r.Passing = append(r.Problems, Describe(p, secrets)), r.Passing && (p.Warning || diag.IsTransient(p))
	}
	return r
}

// Describe explains an error, with the secrets masked.
func Describe(err error, secrets *diag.Secrets) client.Problem {
	p := diag.From(err, diag.PluginFailed)
	out := client.Problem{
		Code: p.Code.ID, Message: secrets.Redact(p.Error()), Fix: secrets.Redact(p.Hint),
		Meaning: p.Code.Meaning, Remedy: p.Code.Remedy, Warning: p.Warning,
	}
	if name, _, _ := strings.Cut(p.Pos.File, "."); name == textName {
		out.Message, out.Line, out.Column = secrets.Redact(p.Message()), p.Pos.Line, p.Pos.Column
	}
	return out
}

// textName stands for a file's name in the places of a submitted job.
const textName = "<job>"

// planning is the setting in which one job is planned.
type planning struct {
	secrets *diag.Secrets
	log     *slog.Logger
	rows    io.Writer
	offline bool
}

// plan returns a nil plan if the problems include an error.
func (m *Manager) plan(ctx context.Context, r request, in planning) (plan *job.Plan, problems []*diag.Error) {
	ending, known := map[client.Format]string{"": ".conf", client.HOCON: ".conf", client.JSON: ".json", client.SQL: ".sql"}[r.Format]
	if !known {
		return nil, []*diag.Error{diag.BadUsage.Errorf("there is no job format %.40q", r.Format).Fix("use hocon, json or sql")}
	}
	ctx, cancel := context.WithTimeout(ctx, planLimit)
	defer cancel()
	err := m.planning.Acquire(ctx, 1)
	if err == nil {
		defer m.planning.Release(1)
		loader := m.opts.Loader
		loader.Registry, loader.Secrets, loader.Log, loader.Offline = m.opts.Plugins(in.rows), in.secrets, in.log, in.offline
		loader.Name, loader.Files = r.Name, r.files(loader.Files)
		err = diag.Guard(func() error {
			var list *diag.List
			plan, list = loader.Load(ctx, textName+ending, r.Text)
			problems = list.All()
			return nil
		})
	}
	if plan == nil && ctx.Err() != nil {
		err = diag.Transient(diag.PluginFailed.Errorf("the job could not be planned in time: %w", context.Cause(ctx)))
	}
	if err != nil {
		return nil, []*diag.Error{diag.From(err, diag.PluginFailed)}
	}
	return plan, problems
}

// Check reports every problem of a job, and runs nothing. With connect it also tests
// the job's inputs and outputs.
func (m *Manager) Check(ctx context.Context, s client.Submission, connect bool) client.Verdict {
	in := planning{secrets: &diag.Secrets{}, log: slog.New(slog.DiscardHandler), rows: io.Discard, offline: !connect}
	plan, problems := m.plan(ctx, requestOf(s), in)
	verdict := client.Verdict{Valid: plan != nil, Problems: []client.Problem{}}
	if plan != nil {
		verdict.Graph = graphOf(plan)
	}
	if plan != nil && connect {
		for _, found := range plan.Probe(ctx) {
			problems, verdict.Valid = append(problems, found...), verdict.Valid && found == nil
		}
	}
	for _, p := range problems {
		verdict.Problems = append(verdict.Problems, Describe(p, in.secrets))
	}
	return verdict
}

func requestOf(s client.Submission) request {
	return request{Name: s.Name, Format: s.Format, Text: []byte(s.Text), Variables: s.Variables, Environment: s.Environment, Includes: s.Includes}
}
