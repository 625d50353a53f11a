package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
)

// scriptArgs is a command line of seatunnel.sh.
type scriptArgs struct {
	jobArgs
	remote                 remoteArgs
	master, name, cluster  string
	stateDir               string
	id, restore, from      client.ID
	async, keepJob         bool
	help, encrypt, decrypt bool
	check, sampleData      bool
	dryRun                 string
	sampleLimit            int
	list, runningMetrics   bool
	show, metrics, save    client.ID
	cancel                 []client.ID
	overview, history      client.ID
	historyLimit, pipeline int
	historyStatus          string
	// strays are the words that belong to no known flag.
	strays []string
}

// arity is how many values a flag takes.
type arity int

const (
	noValue   arity = iota
	oneValue        // even if it begins with a dash
	someWords       // up to the next flag, at least one
	maybeBool       // true or false, if that follows
)

type scriptFlag struct {
	names string // with commas between
	value string // its name in the usage
	help  string
	arity arity
	set   func(string) error
}

func (s *scriptArgs) flags() []scriptFlag {
	on := func(names, help string, p *bool) scriptFlag {
		return scriptFlag{names, "", help, noValue, func(string) error { *p = true; return nil }}
	}
	text := func(names, value, help string, p *string) scriptFlag {
		return scriptFlag{names, value, help, oneValue, func(v string) error { *p = v; return nil }}
	}
	id := func(names, help string, p *client.ID) scriptFlag {
		return scriptFlag{names, "ID", help, oneValue, (*jobID)(p).Set}
	}
	addCancel := func(word string) error {
		for part := range strings.FieldsSeq(strings.ReplaceAll(word, ",", " ")) {
			var id jobID
			if err := id.Set(part); err != nil {
				return err
			}
			s.cancel = append(s.cancel, client.ID(id))
		}
		return nil
	}
	flags := []scriptFlag{
		text("-c, --config", "FILE", "the job file", &s.path),
		choiceFlag("-m, --master, -e, --deploy-mode", "run in this process, or on the server (default)", &s.master, "local", "cluster"),
		{"-i, --variable", "K=V", "give variables; may be repeated", oneValue, func(v string) error { s.given = append(s.given, v); return nil }},
		text("-n, --name", "NAME", "override job.name", &s.name),
		on("--async", "exit once the job is submitted", &s.async),
		id("--set-job-id", "give the job this id", &s.id),
		{"-cj, --close-job, --close", "[BOOL]", "unless true follows, leave the job running at a signal", maybeBool, func(v string) error { s.keepJob = v != "true"; return nil }},
		id("-r, --restore, --restore-job", "resume this job; needs -c", &s.restore),
		id("--restore-with-checkpoint", "start a new job from this one's state; needs -c", &s.from),
		id("-s, --savepoint, --savepoint-job", "stop a job at a savepoint", &s.save),
		{"-can, --cancel-job, --cancel", "ID...", "cancel jobs", someWords, addCancel},
		{"-f, --force-cancel, --force-cancel-job", "ID...", "the same", someWords, addCancel},
		on("-l, --list", "list the jobs", &s.list),
		id("-j, --job-id", "show a job's state", &s.show),
		id("--metrics", "show a job's metrics", &s.metrics),
		on("--get_running_job_metrics", "show the metrics of the running jobs", &s.runningMetrics),
		id("--checkpoint-overview", "sum up a job's checkpoints", &s.overview),
		id("--checkpoint-history", "list a job's checkpoints", &s.history),
		numberFlag("--checkpoint-history-limit", "at most so many (default 20)", &s.historyLimit, 1<<31-1),
		numberFlag("--checkpoint-history-pipeline", "only of this pipeline", &s.pipeline, 1<<31-1),
		choiceFlag("--checkpoint-history-status", "only these", &s.historyStatus, "COMPLETED", "FAILED", "CANCELED"),
		on("--check", "the same as --dry-run static", &s.check),
		choiceFlag("-d, --dry-run", "check the job, and write nothing", &s.dryRun, "static", "connect", "sample"),
		numberFlag("--sample-limit", "rows to sample (default 10)", &s.sampleLimit, maxPreviewRows),
		on("--sample-print-data", "print the sampled rows", &s.sampleData),
		on("--encrypt", "print the job with its secrets encoded", &s.encrypt),
		on("--decrypt", "print the job with its secrets decoded", &s.decrypt),
		text("-cn, --cluster", "NAME", "has no effect; see --server", &s.cluster),
		text("--state-dir", "FOLDER", "where -m local keeps its ledger", &s.stateDir),
		on("-h, --help", "show this", &s.help),
	}
	for _, f := range s.remote.flags() {
		flags = append(flags, text("--"+f.name, "TEXT", "as for `culvert job`", f.value))
	}
	return flags
}

func choiceFlag(names, help string, p *string, choices ...string) scriptFlag {
	return scriptFlag{names, strings.Join(choices, "|"), help, oneValue, func(v string) error {
		i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, v) })
		if i < 0 {
			return fmt.Errorf("%.40q is none of %s", v, strings.Join(choices, ", "))
		}
		*p = choices[i]
		return nil
	}}
}

func numberFlag(names, help string, p *int, most int) scriptFlag {
	return scriptFlag{names, "N", help, oneValue, func(v string) (err error) {
		if *p, err = strconv.Atoi(v); err != nil || *p < 1 || *p > most {
			return fmt.Errorf("%.40q is not a whole number from 1 to %d", v, most)
		}
		return nil
	}}
}

func findFlag(flags []scriptFlag, word string) *scriptFlag {
	name, _, _ := strings.Cut(word, "=")
	for i, f := range flags {
		if slices.Contains(strings.Split(f.names, ", "), name) {
			return &flags[i]
		}
	}
	return nil
}

// forScript reports whether a command line is one for seatunnel.sh: it begins with one
// of that script's flags other than help, and names none of the given commands.
func forScript(words, commands []string) bool {
	var s scriptArgs
	if len(words) == 0 || words[0] == "-h" || words[0] == "--help" || findFlag(s.flags(), words[0]) == nil && !strings.HasPrefix(words[0], "-D") {
		return false
	}
	_ = s.scan(words) // it is parsed again, for its errors
	return len(s.strays) == 0 || !slices.Contains(commands, s.strays[0])
}

func (s *scriptArgs) scan(words []string) error {
	flags := s.flags()
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		f := findFlag(flags, word)
		if f == nil {
			s.strays = append(s.strays, word)
			continue
		}
		name, joined, isJoined := strings.Cut(word, "=")
		n := f.arity.count(words)
		values := words[:n]
		switch {
		case isJoined && f.arity == noValue:
			return fmt.Errorf("%s takes no value", name)
		case isJoined:
			values, n = []string{joined}, 0
		case n == 0 && (f.arity == oneValue || f.arity == someWords):
			return fmt.Errorf("%s needs a value", name)
		case n == 0:
			values = []string{""}
		}
		words = words[n:]
		for _, value := range values {
			if err := f.set(value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// count returns how many of the words after a flag are its values.
func (a arity) count(words []string) (n int) {
	switch {
	case len(words) == 0:
	case a == oneValue, a == maybeBool && (words[0] == "true" || words[0] == "false"):
		n = 1
	case a == someWords:
		for n < len(words) && !strings.HasPrefix(words[n], "-") {
			n++
		}
	}
	return n
}

func parseScriptArgs(words []string) (s *scriptArgs, err error) {
	s = &scriptArgs{}
	if err := s.scan(words); err != nil {
		return nil, err
	}
	if s.name == "SeaTunnel" || s.name == "SeaTunnel_Job" { // the script's defaults
		s.name = ""
	}
	switch {
	case s.cancel != nil && s.strays != nil:
		return nil, errors.New("only job ids and known flags may stand beside a cancel")
	case s.restore != 0 && s.from != 0:
		return nil, errors.New("--restore and --restore-with-checkpoint exclude each other")
	case (s.sampleLimit != 0 || s.sampleData) && s.dryRun != "sample":
		return nil, errors.New("--sample-limit and --sample-print-data need --dry-run sample")
	}
	s.variables, err = hocon.ParseVariables(s.given, option.TablePlaceholders)
	return s, err
}
