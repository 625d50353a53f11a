package copyjob

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/infer"
	"github.com/culvert-sync/culvert/internal/table"
)

// Plugins speak of a job file, which the user of a copy never saw. These put their
// words in terms of the command.
var (
	phrases = strings.NewReplacer(
		"resume the job with ", "run the command again with ", "restore the job with ", "run the command again with ",
		"resume the job", "run the command again", "restore the job", "run the command again", "resume with ", "run the command again with ",
		"run the job afresh", "add --restart", "run it afresh into an empty target", "add --restart --replace",
		"run the job again from the start", "add --restart", "run the job under a new id", "add --restart",
		"leave it out with file_filter_pattern", "leave it out with a wildcard in FROM",
		"leave the file out with file_filter_pattern", "leave the file out with a wildcard in FROM",
		"leave it out with filename_extension", "leave it out with a wildcard in FROM",
		"; if quotes are ordinary characters in this data, set file_format_type = text", "; if quotes are ordinary characters in this data, add --quote none",
		"; to append every change as a row, add a RowKindExtractor transform or set primary_keys = []", "",
		"set date_order to day_first or month_first", "give --day-first or --month-first",
		"drop what depends on the table, or write the tables that refer to it in the same job", "--upsert leaves the table in place; or copy the tables that refer to it in the same command",
		"the source's `query`", "a --query", "in `query`", "in a --query",
		"shorten it with a Sql transform, or write", "write",
		"name a key in primary_keys", "name a key with --key", "the job's user", "the user", "the job", "the copy",
	)
	flagOf = map[string]string{
		"file_format_type": "--format", "field_delimiter": "--delimiter", "encoding": "--encoding", "sheet_name": "--sheet",
		"date_format": "--date-format", "datetime_format": "--datetime-format", "time_format": "--time-format", "null_format": "--null",
		"quote_char": "--quote", "escape_char": "--escape", "skip_header_row_number": "--skip", "decimal_separator": "--decimal-mark",
		"xml_row_tag": "--row-tag", "primary_keys": "--key", "table_path": "--table",
	}
	// An option is a word with an underscore, or any word in backticks or before a colon
	// at the start. Quoted text is the user's, and is matched only to be passed over.
	optionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?:^|[ (])(?:set )?(?:` + "`encoding`|encoding:" + `|` + "`?" + `[a-z]+(?:_[a-z]+)+` + "`?" + `)(?: = | to )?`)
	})
	// flagless matches the options that only a job file can set.
	flagless = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(parquet_\w+|sink_columns|read_columns|int_type_narrowing|row_delimiter|create_index|where_condition|debezium \{|startup\.mode|slot\.name|snapshot\.split\.size|server-id|strict_order)`)
	})
	takenKey   = regexp.MustCompile(`(?i)unique constraint|duplicate entry`)
	columnName = regexp.MustCompile(`column ("(?:[^"\\]|\\.)*")`)
	declareAs  = regexp.MustCompile(`declare (?:the column|it) as ("[^"]*"|\w+)`)
)

func withFlags(text string) string {
	return optionPattern().ReplaceAllStringFunc(text, func(found string) string {
		lead := found[:len(found)-len(strings.TrimLeft(found, " ("))]
		rest, set := strings.CutPrefix(found[len(lead):], "set ")
		rest, assigned := strings.CutSuffix(rest, " = ")
		if set && !assigned {
			rest, assigned = strings.CutSuffix(rest, " to ")
		}
		rest, colon := strings.CutSuffix(rest, ":")
		flag := flagOf[strings.Trim(rest, "`")]
		switch {
		case flag == "":
			return found
		case assigned:
			flag += " "
		case colon:
			flag += ":"
		}
		if set {
			flag = "give " + flag
		}
		return lead + flag
	})
}

// hint returns the fix for a problem with the given message.
func (p *Planner) hint(code, message, hint string) string {
	switch code {
	case diag.TargetNotEmpty.ID:
		if p.Follow {
			return "add --replace to remove them first, or --upsert to keep those that FROM lacks"
		}
		return "say what becomes of them: --replace them, --append to them, or --upsert by key"
	case diag.RowRefused.ID:
		if hint == "" && takenKey.MatchString(message) && p.Mode != Upsert && !p.Follow {
			return "--upsert keeps the last row of each key"
		}
	case diag.FileChanged.ID:
		return "run the command again once nothing is writing to FROM"
	case diag.JobRunning.ID:
		if p.Follow {
			return "stop it first; to follow more tables, name them all in one command"
		}
		return "wait for the same copy to end there"
	}
	if p.from.database() && !p.Follow && strings.HasPrefix(hint, "declare ") {
		return "CAST the column in a --query, or give TO's column a type that holds the value"
	}
	if column := columnName.FindStringSubmatch(message); column != nil && !p.from.database() {
		hint = declareAs.ReplaceAllStringFunc(hint, func(found string) string {
			kind := declareAs.FindStringSubmatch(found)[1]
			return "give --type " + infer.TypeFlag(strings.Trim(column[1], `"`), strings.Trim(kind, `"`))
		})
	}
	if hint = withFlags(phrases.Replace(hint)); flagless().MatchString(hint) {
		hint += " (in the job file that --print-job writes)"
	}
	return hint
}

// vertex matches the names by which the engine tells a job's plugins apart.
var vertex = regexp.MustCompile(`(lane \d+ of )?(Source|Sink)\[\d+\]-[\w-]+(: )?`)

func plainly(message string) string {
	message = strings.Replace(message, "table "+table.DefaultID.String(), "the query", 1)
	return withFlags(vertex.ReplaceAllStringFunc(message, func(found string) string {
		switch {
		case strings.HasSuffix(found, ": "):
			return ""
		case strings.Contains(found, "Source["):
			return "FROM"
		}
		return "TO"
	}))
}

// Reword returns a problem in terms of the command line.
func (p *Planner) Reword(problem *diag.Error) *diag.Error {
	if problem.Code == diag.BadUsage {
		return problem
	}
	out := problem.Code.Errorf("%s", plainly(problem.Message()))
	if out.Warning = problem.Warning; problem.Pos.File != TextName {
		out.Pos = problem.Pos
	}
	out.Hint = p.hint(problem.Code.ID, problem.Message(), problem.Hint)
	switch there := p.to.database() && !p.Follow && !problem.Warning; {
	case there && problem.Code == diag.TableMismatch && p.Mode != Recreate:
		out.Hint = strings.TrimPrefix(out.Hint+"; --recreate replaces the table, columns and all", "; ")
	case problem.Code == diag.OverlappingPaths:
		out.Hint = "write somewhere else"
	}
	return out
}

// Logger returns a log that speaks as [Planner.Reword] does, and leaves out what the flags asked for.
func (p *Planner) Logger(log *slog.Logger) *slog.Logger { return slog.New(rewording{log.Handler(), p}) }

// told are the warnings that the copy has given in its own words, or has dealt with.
var told = []*diag.Code{
	diag.JobChanged, diag.JobFinished, diag.Leftovers, diag.RaggedRecords, diag.TitleSkipped, diag.HeaderMisplaced, diag.ColumnNotInFile, diag.PartNotRead,
}

type rewording struct {
	slog.Handler
	planner *Planner
}

func (h rewording) WithAttrs(attrs []slog.Attr) slog.Handler {
	return rewording{h.Handler.WithAttrs(attrs), h.planner}
}

func (h rewording) Handle(ctx context.Context, r slog.Record) error {
	out, code := slog.NewRecord(r.Time, r.Level, plainly(r.Message), r.PC), ""
	r.Attrs(func(a slog.Attr) bool {
		switch a.Key {
		case "code":
			code = a.Value.String()
		case "fix":
			a.Value = slog.StringValue(h.planner.hint(code, r.Message, a.Value.String()))
		}
		out.AddAttrs(a)
		return true
	})
	asked := code == diag.FileReplaced.ID && h.planner.Mode != Create
	if asked || slices.ContainsFunc(told, func(c *diag.Code) bool { return c.ID == code }) {
		return nil
	}
	return h.Handler.Handle(ctx, out)
}
