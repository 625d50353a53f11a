package hocon

import (
	"maps"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// substitute fills a ${name} outside quotes: from the document, or else the
// environment, the variables, or its default.
func (r *resolver) substitute(ref *reference, in *cell) node {
	name := ref.name()
	r.spend(0, len(name), ref.pos)
	variable, given := r.variable(name)
	found, missed := r.lookUp(ref, in)
	winner, fix := "a key of the job file", "rename the key, or write the ${ } inside quotes, where only -i fills it"
	if found == nil && r.opts.LookupEnv != nil {
		if text, ok := r.opts.LookupEnv(name); ok {
			found = &Value{Kind: String, Pos: ref.pos, Text: text}
			winner, fix = "the environment variable", "unset it, or write the ${ } inside quotes, where only -i fills it"
		}
	}
	switch {
	case found != nil:
		if given && !isBroken(found) && !spells(found, variable) {
			r.problems.Add(diag.OverriddenValue.Warnf("the -i value of %.80q is ignored here, because %s of that name wins", name, winner).
				At(ref.pos).Fix("%s", fix))
		}
		return found
	case given && (variable != "" || !ref.hasFallback):
		return r.outsideValue(variable, ref.pos)
	case slices.Contains(r.opts.Reserved, name) && !ref.optional:
		return r.fail(diag.UnsetVariable.Errorf("the placeholder ${%s} works only inside quotes", name).At(ref.pos).Fix(fixQuote))
	case ref.hasFallback:
		return r.outsideValue(unquote(strings.TrimSpace(ref.fallback)), ref.pos)
	case ref.optional:
		return nil
	}
	return r.fail(r.unset(ref, missed))
}

func (r *resolver) variable(name string) (string, bool) {
	value, ok := r.opts.Variables[name]
	if ok {
		r.used[name] = true
	}
	return value, ok
}

// spells reports whether n is what a variable with this text would give.
func spells(n node, text string) bool {
	if l, ok := n.(*list); ok {
		return l.text == text
	}
	v, ok := n.(*Value)
	return ok && v.Text == text
}

// miss is where a path left the document.
type miss struct {
	in   *object
	rest []string // the keys not found
}

// lookUp returns what the document has at the reference's path, if anything.
func (r *resolver) lookUp(ref *reference, in *cell) (node, miss) {
	outer := r.following
	r.following = ref
	defer func() { r.following = outer }()
	var missed miss
	for _, t := range ref.targets {
		var n node = r.root
		if t.own {
			n = r.settle(in.earlier)
		}
		for i, key := range t.path {
			if o, ok := n.(*object); ok && r.spend(0, len(key), ref.pos) {
				n, missed = r.settle(o.index[key]), miss{o, t.path[i:]}
			} else if !isBroken(n) {
				n = nil
			}
		}
		if n != nil {
			return n, miss{}
		}
	}
	return nil, missed
}

// cycle reports that settling c has led back to c.
func (r *resolver) cycle(c *cell) *Value {
	at := c.place()
	if r.following != nil {
		at = r.following.pos
	}
	return r.fail(diag.BadSubstitution.Errorf("this substitution depends on itself, by way of the value at %s", c.place()).At(at).
		Fix("give one of the keys a value of its own"))
}

func (r *resolver) unset(ref *reference, missed miss) *diag.Error {
	name := ref.name()
	problem := diag.UnsetVariable.Errorf("the variable %.80q is not set", name).At(ref.pos)
	const longestName, mostCompared = 128, 2000 // these keep the search for a near name short
	if len(name) > longestName || r.problems.Errors() >= diag.MaxProblems {
		return problem
	}
	if startOfPair.FindString(name+"=") == name+"=" {
		problem.Fix("pass -i %[1]s=VALUE, set it in the environment, or give a default: ${%[1]s:VALUE}", name)
		if r.opts.LookupEnv == nil {
			problem.Fix("pass -i %[1]s=VALUE, or give a default: ${%[1]s:VALUE}; a server shows jobs its environment only with --allow-env", name)
		}
	}
	if outer, _, dotted := strings.Cut(name, "."); dotted && r.root.index[outer] != nil {
		return problem.Fix("a dot is part of a key; did you mean %.80q?", strings.ReplaceAll(name, ".", "->"))
	}
	names := slices.Sorted(maps.Keys(r.opts.Variables))
	if missed.in != nil && len(missed.rest) <= len(ref.path) {
		before := ref.path[:len(ref.path)-len(missed.rest)]
		for _, f := range missed.in.fields[:min(len(missed.in.fields), mostCompared)] {
			if f.key != missed.rest[0] {
				names = append(names, strings.Join(slices.Concat(before, []string{f.key}, missed.rest[1:]), "->"))
			}
		}
	}
	return problem.Suggest(name, names)
}

// outsideValue is the value of a variable or a default that fills a ${name}
// outside quotes: a string, or a list if it is in [ ].
func (r *resolver) outsideValue(text string, at diag.Pos) node {
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") || !r.spend(len(text), len(text), at) {
		return &Value{Kind: String, Pos: at, Text: text}
	}
	l := &list{located: located{at}, text: text}
	if parsed, err := ParseJSON(text, at); err == nil && !slices.ContainsFunc(parsed.Items, func(v *Value) bool { return !v.Scalar() }) {
		for _, item := range parsed.Items {
			l.items = append(l.items, item)
		}
		return l
	}
	for item := range strings.SplitSeq(text[1:len(text)-1], ",") {
		l.items = append(l.items, &Value{Kind: String, Pos: at, Text: item})
	}
	return l
}

// fill puts variables and defaults in place of ${name} and ${name:default}
// inside quotes. What it cannot fill stays, and is listed.
func (r *resolver) fill(t *template) *Value {
	v := &Value{Kind: String, Pos: t.pos}
	var text strings.Builder
	rest := t.text
	for mark := 0; r.spend(1, 0, t.pos); {
		before, name, fallback, length := nextPlaceholder(rest)
		if length == 0 {
			break
		}
		written := rest[before : before+length]
		mark += strings.Count(rest[:before], "${")
		value, given := "", false
		reserved := slices.Contains(r.opts.Reserved, name)
		if !reserved {
			value, given = r.variable(name)
		}
		switch {
		case !given && fallback == "":
			at := diag.Pos{File: t.pos.File, Line: int(t.marks[mark].line), Column: int(t.marks[mark].column)}
			value, v.Unset = written, append(v.Unset, Reference{Name: name, Pos: at})
		case reserved:
			value = written
		case value == "" && fallback != "":
			value = strings.TrimSpace(fallback[1:])
		}
		r.spend(0, before+max(length, len(value)), t.pos)
		text.WriteString(rest[:before])
		text.WriteString(value)
		mark += strings.Count(written, "${")
		rest = rest[before+length:]
	}
	r.spend(0, len(rest), t.pos)
	v.Text = text.String() + rest
	return v
}

// nextPlaceholder finds the first ${name} or ${name:default} in text, and
// returns a length of 0 if there is none. The fallback keeps its colon.
func nextPlaceholder(text string) (start int, name, fallback string, length int) {
	for {
		i := strings.Index(text[start:], "${")
		if i < 0 {
			return 0, "", "", 0
		}
		start += i
		inside := text[start+2:]
		n := strings.IndexAny(inside, ":{}")
		if n <= 0 || inside[n] == '{' {
			start += 2
			continue
		}
		end := strings.IndexByte(inside, '}')
		if end < 0 {
			return 0, "", "", 0
		}
		return start, inside[:n], inside[n:end], end + len("${}")
	}
}
