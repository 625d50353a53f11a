package job

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
)

// shadedKeys are decoded whenever the job names a codec.
var shadedKeys = []string{"username", "password", "auth", "token", "access_key", "secret_key"}

// Shade returns a parsed job with the secrets of its sources and sinks encoded, as
// its shade.identifier says.
func Shade(root *hocon.Value) (*hocon.Value, error) { return recodeJob(root, encodeShaded) }

// Unshade is the reverse of [Shade].
func Unshade(root *hocon.Value) (*hocon.Value, error) { return recodeJob(root, decodeShaded) }

// recoder changes the text of one value.
type recoder func(key string, v *hocon.Value) (string, *diag.Error)

func encodeShaded(_ string, v *hocon.Value) (string, *diag.Error) {
	return base64.StdEncoding.EncodeToString([]byte(v.Text)), nil
}

func decodeShaded(key string, v *hocon.Value) (string, *diag.Error) {
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(v.Text, "="))
	if err != nil || !utf8.Valid(plain) {
		return "", diag.BadOption.Errorf("%s is not Base64 text, as shade.identifier says it is", key).
			At(v.Pos).Fix("encode it with: printf %%s VALUE | base64")
	}
	return string(plain), nil
}

func recodeJob(root *hocon.Value, recode recoder) (*hocon.Value, error) {
	var env Env
	if block := root.Get("env"); block != nil && block.Kind == hocon.Object {
		// Its other mistakes are for a check of the job to report.
		option.Decode(block, option.Scope{Problems: &diag.List{}, Secret: func(string) {}}, &env)
	}
	if !env.shaded() {
		return nil, diag.BadUsage.Errorf("the job names no known encoding for its secrets").Fix(`set shade.identifier to "base64" in env`)
	}
	var problems diag.List
	out := *root
	out.Fields = slices.Clone(root.Fields)
	for i, f := range out.Fields {
		if role := Role(f.Key); role != SourceRole && role != SinkRole {
			continue
		}
		if f.Value.Kind != hocon.List {
			return nil, diag.BadUsage.Errorf("%s is %s, not a list of plugins", f.Key, f.Value.Kind)
		}
		section := *f.Value
		section.Items = slices.Clone(section.Items)
		for j, block := range section.Items {
			section.Items[j] = env.recodeBlock(block, recode, &problems)
		}
		out.Fields[i].Value = &section
	}
	if problems.Errors() > 0 {
		return nil, problems.All()[0]
	}
	return &out, nil
}

// unshade returns a plugin's block with its obfuscated values decoded.
func (p *planner) unshade(block *hocon.Value) *hocon.Value {
	if !p.plan.Env.shaded() {
		return block
	}
	return p.plan.Env.recodeBlock(block, func(key string, v *hocon.Value) (string, *diag.Error) {
		p.Secrets.Add(v.Text)
		plain, problem := decodeShaded(key, v)
		if problem == nil {
			p.Secrets.Add(plain)
		}
		return plain, problem
	}, p.problems)
}

func (e *Env) recodeBlock(block *hocon.Value, recode recoder, problems *diag.List) *hocon.Value {
	out := *block
	out.Fields = slices.Clone(block.Fields)
	for i, f := range out.Fields {
		if slices.Contains(shadedKeys, f.Key) || slices.Contains(e.shadeKeys, f.Key) {
			out.Fields[i].Value = recodeValue(f.Key, f.Value, recode, problems)
		}
	}
	return &out
}

func recodeValue(key string, v *hocon.Value, recode recoder, problems *diag.List) *hocon.Value {
	out := *v
	switch {
	case v.Kind == hocon.List:
		out.Items = make([]*hocon.Value, len(v.Items))
		for i, item := range v.Items {
			out.Items[i] = recodeValue(key, item, recode, problems)
		}
	case v.Scalar() && len(v.Unset) == 0: // an unset variable is reported by its option
		text, problem := recode(key, v)
		if problem != nil {
			problems.Add(problem)
			return &hocon.Value{Kind: hocon.Broken, Pos: v.Pos}
		}
		out.Kind, out.Text = hocon.String, text
	}
	return &out
}
