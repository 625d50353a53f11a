package hocon

import (
	"path/filepath"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// The limits on a job file.
const (
	// MaxFileSize is the most bytes in a job file and all that it includes.
	MaxFileSize = 8 << 20
	// MaxValues is the most values in a job, before and after substitution.
	MaxValues = 1_000_000
	// MaxDepth is the deepest nesting of objects and lists, before and after substitution.
	MaxDepth = 64
	// MaxIncludeDepth is the longest chain of files that include one another.
	MaxIncludeDepth = 16
	// MaxIncludes is the most include statements in a job.
	MaxIncludes = 1000
	// MaxExpandedSize is the most bytes of text that substitution may build and yield.
	MaxExpandedSize = 32 << 20
	// MaxSubstitutionChain is the most substitutions that may wait on one another.
	MaxSubstitutionChain = 500
)

// Options is what a job file may refer to beyond itself.
type Options struct {
	// Variables holds the -i values. They are never searched for more ${...}.
	Variables map[string]string
	// Reserved names the sink placeholders. Inside quotes they stay as written,
	// and are listed in [Value.Unset] unless they have a default.
	Reserved []string
	// LookupEnv reads the environment. Nil means that there is none.
	LookupEnv func(string) (string, bool)
	// ReadFile reads an included file; the error for a missing one matches
	// [io/fs.ErrNotExist]. Nil refuses include.
	ReadFile func(path string) ([]byte, error)
}

// Document is a job file with its includes and substitutions resolved.
type Document struct {
	// Root is an Object, or nil after a syntax error or past a limit. The blocks
	// of its source, transform and sink become Lists of Objects with a
	// plugin_name. A section written in any other way is kept as it is.
	Root *Value
	// Used names the variables that the file refers to.
	Used map[string]bool
}

// Parse reads a job file: strict JSON if name ends in .json, and otherwise HOCON.
// It adds what is wrong to problems, and never quotes a value there.
func Parse(name string, src []byte, opts Options, problems *diag.List) *Document {
	doc := &Document{Used: map[string]bool{}}
	l := &load{opts: opts, problems: problems}
	root := l.file(name, src, scope{})
	if l.failed {
		return doc
	}
	warnOfReplacedSections(root, problems)
	r := &resolver{opts: opts, problems: problems, used: doc.Used}
	doc.Root = r.job(root)
	return doc
}

// ParseJSON reads strict JSON that a string holds. Every value gets the place at.
func ParseJSON(text string, at diag.Pos) (*Value, error) {
	return parseEmbedded(lexer{text: text, json: true}, at)
}

// ParseObject reads a HOCON object that a string holds, with or without its
// braces. It takes no substitutions or includes, and no key is special. Every
// value gets the place at.
func ParseObject(text string, at diag.Pos) (*Value, error) {
	return parseEmbedded(lexer{text: text}, at)
}

func parseEmbedded(lex lexer, at diag.Pos) (*Value, error) {
	var problems diag.List
	l := &load{problems: &problems, embedded: true}
	var v *Value
	if l.admit(len(lex.text), at) {
		if root := l.parse(lex, at, scope{}); !l.failed {
			v = (&resolver{problems: &problems}).finish(root, at)
		}
	}
	for _, problem := range problems.All() {
		if !problem.Warning {
			return nil, problem
		}
	}
	return v, nil
}

// load is the state that a file shares with the files that it includes.
type load struct {
	opts     Options
	problems *diag.List
	embedded bool     // the text comes out of a string, and is no job file
	files    []string // those being read, outermost first

	bytes, values, includes, errors int

	failed  bool // there is an error, so the tree is of no use
	stopped bool // reading on would tell nothing more
}

// file parses one file, whose fields belong in the given scope.
func (l *load) file(name string, src []byte, in scope) *object {
	at := diag.Pos{File: name}
	if !l.admit(len(src), at) {
		return &object{}
	}
	text, problem := Text(name, src)
	if problem != nil {
		l.report(problem)
		return &object{}
	}
	l.files = append(l.files, filepath.Clean(name))
	defer func() { l.files = l.files[:len(l.files)-1] }()
	root := l.parse(lexer{text: text, json: strings.EqualFold(filepath.Ext(name), ".json")}, at, in)
	if o, ok := root.(*object); ok {
		return o
	}
	if root != nil {
		l.report(diag.JobSyntax.Errorf("the file must hold an object").At(root.place()).
			Fix("give it the keys env, source and sink"))
	}
	return &object{}
}

// admit reports whether size more bytes of input are within the limit.
func (l *load) admit(size int, at diag.Pos) bool {
	if l.bytes += size; l.bytes > MaxFileSize {
		l.stop(diag.JobTooLarge.Errorf("the job is larger than %d MiB, counting the files that it includes", MaxFileSize>>20).At(at))
	}
	return !l.stopped
}

func (l *load) report(problem *diag.Error) {
	if l.stopped {
		return
	}
	l.problems.Add(problem)
	if !problem.Warning {
		l.errors++
		l.failed, l.stopped = true, l.errors >= diag.MaxProblems
	}
}

func (l *load) stop(problem *diag.Error) {
	l.report(problem)
	l.stopped = true
}

func tooDeep(at diag.Pos) *diag.Error {
	return diag.JobTooLarge.Errorf("objects and lists are nested more than %d deep", MaxDepth).At(at)
}
