package copyjob

import (
	"cmp"
	"context"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/infer"
)

// output is the file that one table goes to.
type output struct {
	dir, stem, ending string
	// parts is set if each run adds files of its own, named as partPattern says.
	parts bool
}

func (o output) path() string { return path.Join(o.dir, o.stem+o.ending) }

// partPattern matches what follows the stem in the name of a part.
const partPattern = `_T_\d+_[0-9a-f]+_\d+_\d+_\d+`

// outLayout returns what the flags say of TO.
func (p *Planner) outLayout() Layout {
	l, out := Layout{}, p.Out
	if p.from.database() {
		l = p.In
	}
	l.Format, l.Encoding, l.Sheet = cmp.Or(out.Format, l.Format), cmp.Or(out.Encoding, l.Encoding), cmp.Or(out.Sheet, l.Sheet)
	l.Delimiter = delimiterOf(cmp.Or(out.Delimiter, l.Delimiter))
	return l
}

// outFile returns the file that TO names, with * for each table's name, and its kind.
func (p *Planner) outFile(format string) (output, fileKind, error) {
	to := p.to
	stated, err := namedKind("--to-format", format)
	if err != nil {
		return output{}, stated, err
	}
	if to.slashed || path.Ext(to.path) == "" || to.system == local && isDir(to.path) {
		if info, err := os.Stat(to.path); to.system == local && err == nil && !info.IsDir() {
			return output{}, stated, usagef("%s is no folder, and has no ending that names a format", to.shown).Fix("name a folder, or a file such as out.csv")
		}
		ending := strings.Replace(strings.ToLower(cmp.Or(format, infer.Parquet)), infer.Excel, "xlsx", 1)
		return output{to.path, "*", "." + ending, p.Mode == Append}, kinds[ending], nil
	}
	kind, stem := kindOf(to.path)
	name := path.Base(to.path)
	if stem == name {
		stem = strings.TrimSuffix(name, path.Ext(name))
	}
	if stated.format != "" {
		kind.format, kind.delimiter = stated.format, stated.delimiter
	}
	o := output{dir: path.Dir(to.path), stem: stem, ending: name[len(stem):]}
	switch archive := func(ending string) bool { return strings.Contains(strings.ToLower(o.ending), "."+ending) }; {
	case slices.ContainsFunc(archives, archive):
		err = usagef("copy writes no archives").Fix("name a file such as %s.csv.gz", stem)
	case kind.format == "":
		err = usagef("the ending of %s names no format that copy writes", to.shown).
			Fix("use .csv, .tsv, .json, .parquet, .xlsx, .xml or .db; or give --to-format; or end a folder's name with a slash")
	case kind.codec != "" && (kind.format == infer.Parquet || kind.format == infer.Excel):
		err = usagef("%s files are compressed inside", kind.format).Fix("leave out %s", path.Ext(name))
	case stem == "":
		err = usagef("%s has no name before its ending", to.shown).Fix("give it one")
	case p.Mode == Append:
		err = usagef("a file is written whole, so --append cannot add to it").Fix("name a folder as TO, and each run adds a file to it")
	}
	return o, kind, err
}

// toFiles sets the job's sink and outputs.
func (p *Planner) toFiles(_ context.Context, j *Job) error {
	l := p.outLayout()
	o, kind, err := p.outFile(l.Format)
	if err != nil {
		return err
	}
	if problem := l.notFor(kind.format); problem != nil {
		return problem
	}
	if kind.format != infer.CSV && (l.Header != nil && !*l.Header || l.Null != nil) || kind.format == infer.JSON && l.hasPattern() {
		return usagef("%s files are written in one way, whatever --no-header, --null or a pattern says", kind.format).Fix("remove the flag")
	}
	if len(j.Tables) > 1 && !strings.Contains(o.stem, "*") {
		return usagef("%d tables cannot all go to the one file %s", len(j.Tables), p.to.shown).
			Fix("name a folder, or put * where each table's name goes, as in 'out/*%s'", o.ending)
	}
	if strings.Contains(o.dir, "*") {
		return usagef("in TO, * can stand for a table's name only in the name of the file").Fix("write it as in 'out/*%s'", o.ending)
	}
	if p.Query != "" {
		o.stem = strings.ReplaceAll(o.stem, "*", queryName)
	}
	for _, t := range j.Tables {
		each := o
		each.stem = strings.ReplaceAll(o.stem, "*", t.ID.Name)
		target := strings.TrimSuffix(kind.format+", "+kind.codec, ", ")
		if o.parts {
			target = "new " + target + " files, " + each.stem + "_T_…" + o.ending
		} else if each.path() != p.to.path {
			target = each.stem + o.ending
		}
		j.outputs, j.Targets = append(j.outputs, each), append(j.Targets, target)
	}
	l.Delimiter = cmp.Or(l.Delimiter, kind.delimiter)
	j.sink = p.to.store()
	o.spell(&j.sink.options, kind, l)
	return p.checkOverlap(j)
}

func (o output) spell(b *block, kind fileKind, l Layout) {
	b.text("path", o.dir)
	b.raw("file_format_type", kind.format)
	if o.parts {
		b.raw("file_name_expression", strings.TrimSuffix(withTableName(o.stem), `"`)+`_${transactionId}"`)
	} else {
		b.raw("file_name_expression", withTableName(o.stem))
		b.raw("single_file_mode", true)
		b.raw("is_enable_transaction", false)
		b.raw("create_empty_file_when_no_data", true)
	}
	b.text("filename_extension", o.ending)
	switch kind.format {
	case infer.Parquet:
		kind.codec = "snappy"
	case infer.CSV:
		b.raw("enable_header_write", l.Header == nil || *l.Header)
	}
	if kind.codec != "" {
		b.raw("compress_codec", kind.codec)
	}
	l.spell(b)
}

// pattern matches the names of the file and of its parts.
func (o output) pattern() *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(strings.ToValidUTF8(o.stem, "\ufffd")) + "(" + partPattern + ")?" + regexp.QuoteMeta(strings.ToValidUTF8(o.ending, "\ufffd")) + "$")
}

// checkFiles refuses to replace a file unasked, and to leave parts beside the file that replaces them.
func (p *Planner) checkFiles(ctx context.Context, j *Job) error {
	if len(j.outputs) == 0 || p.Mode == Append {
		return nil
	}
	names, err := p.namesIn(ctx, j.outputs[0].dir)
	if err != nil {
		return err
	}
	for _, o := range j.outputs {
		pattern := o.pattern()
		// The file system may ignore case, and so find what no name matches.
		info, err := os.Stat(o.path())
		if p.to.system == local && err == nil && !info.Mode().IsRegular() {
			return diag.TargetExists.Errorf("%s is not a regular file", o.path()).Fix("write somewhere else")
		}
		exists := p.to.system == local && err == nil && info.Size() > 0
		for _, name := range names {
			// The sink percent-escapes what a table's name has and a file's cannot.
			switch match := pattern.FindStringSubmatch(unescaped(name)); {
			case match != nil && match[1] != "":
				return diag.TargetExists.Errorf("%s holds files that --append has added, such as %s", o.dir, name).Fix("add --append, or remove them first")
			case match != nil || name == o.stem+o.ending:
				exists = true
			}
		}
		if exists && p.Mode == Create {
			fix := "add --replace to replace it"
			if _, kind, _ := p.outFile(p.outLayout().Format); kind.format == infer.Excel {
				fix += ", with all its sheets"
			}
			return diag.TargetExists.Errorf("%s exists", o.path()).Fix("%s", fix)
		}
	}
	return nil
}

// namesIn lists the files in a folder of TO that are not empty.
func (p *Planner) namesIn(ctx context.Context, dir string) (names []string, err error) {
	if p.to.system == local {
		entries, _ := os.ReadDir(dir) // whatever is wrong with it is reported by writing there
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Size() > 0 {
				names = append(names, entry.Name())
			}
		}
		return names, nil
	}
	_, files, err := p.browse(ctx, p.to, selection{root: dir, flat: true})
	if err != nil && diag.From(err, diag.Internal).Code == diag.FileNotFound {
		return nil, nil
	}
	for _, f := range files {
		names = append(names, path.Base(f.Path))
	}
	return names, err
}
