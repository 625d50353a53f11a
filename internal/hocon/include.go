package hocon

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// inclusion is an include statement.
type inclusion struct {
	pos      diag.Pos
	name     string
	required bool
}

// atInclude reports whether an include statement comes next, and not a key named include.
func (p *parser) atInclude() bool {
	if p.json || p.tok.kind != word || p.tok.text != "include" {
		return false
	}
	ahead := p.tokens
	t := ahead.next()
	return t.kind != separator && t.kind != openBrace
}

// includeStatement reads include "name", with file( ) and required( ) around it or not.
func (p *parser) includeStatement() (inclusion, bool) {
	start := p.tok.at
	inc := inclusion{pos: p.pos(start)}
	p.advance()
	opening := p.wordsInLine()
	named := p.tok.kind == quoted
	if named {
		inc.name = p.tok.text
		p.advance()
	} else if p.tok.kind == malformed {
		p.unexpected("a file name")
		return inc, false
	}
	closed := p.wordsInLine() == strings.Repeat(")", strings.Count(opening, "("))
	opening, inc.required = strings.CutPrefix(opening, "required(")
	switch {
	case opening == "url(" || opening == "classpath(" || strings.Contains(inc.name, "://"):
		p.report(diag.NotSupported.Errorf("include takes only files, not url( ) or classpath( )").At(inc.pos).
			Fix(`save it beside the job file and write include "name.conf"`))
	case !named || !closed || inc.name == "" || opening != "" && opening != "file(":
		p.fail(start, "include needs a file name in double quotes", `write include "name.conf" or include required("name.conf")`)
	default:
		return inc, true
	}
	return inc, false
}

// wordsInLine reads the unquoted text that comes next, without its spaces.
func (p *parser) wordsInLine() string {
	var text strings.Builder
	for ; p.tok.kind == word && !p.tok.newline; p.advance() {
		text.WriteString(p.tok.text)
	}
	return text.String()
}

// include returns the fields of the files that inc names.
func (p *parser) include(inc inclusion) []field {
	switch p.includes++; {
	case p.opts.ReadFile == nil:
		p.report(diag.NotSupported.Errorf("include is not allowed here").At(inc.pos).Fix("put the file's text in its place"))
		return nil
	case p.includes > MaxIncludes:
		p.stop(diag.JobTooLarge.Errorf("the job has more than %d includes", MaxIncludes).At(inc.pos))
		return nil
	case len(p.files) > MaxIncludeDepth:
		p.stop(diag.JobTooLarge.Errorf("includes are nested more than %d deep", MaxIncludeDepth).At(inc.pos))
		return nil
	}
	path := filepath.Clean(inc.name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.origin.File), path)
	}
	var fields []field
	found := false
	// A name with no known extension stands for every format, the later winning.
	if formats := []string{".properties", ".json", ".conf"}; !slices.Contains(formats, strings.ToLower(filepath.Ext(path))) {
		for _, extension := range formats {
			more, exists := p.includeFile(path+extension, inc.pos)
			fields, found = append(fields, more...), found || exists
		}
	}
	if !found {
		fields, found = p.includeFile(path, inc.pos)
	}
	const fix = "check the name, which is relative to the file that includes it"
	switch {
	case found:
	case inc.required:
		p.report(diag.JobUnreadable.Errorf("the included file %q does not exist", path).At(inc.pos).Fix(fix))
	default:
		p.report(diag.IgnoredInclude.Warnf("the included file %q does not exist", path).At(inc.pos).Fix(fix))
	}
	return fields
}

func (p *parser) includeFile(path string, at diag.Pos) (fields []field, exists bool) {
	if slices.Contains(p.files, path) {
		p.report(diag.JobSyntax.Errorf("%q includes itself", path).At(at).Fix("remove this include"))
		return nil, true
	}
	src, err := p.opts.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false
	case err != nil:
		p.report(diag.From(err, diag.JobUnreadable).At(at))
	case strings.EqualFold(filepath.Ext(path), ".properties"):
		p.report(diag.NotSupported.Errorf("including a .properties file is not supported yet").At(at).
			Fix("rewrite %q as a .conf file", path))
	default:
		// The file's outermost object is the current one, and no deeper.
		fields = p.file(path, src, scope{slices.Clone(p.path), p.listed, p.depth - 1}).fields
	}
	return fields, true
}
