package job

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// shadedKeys are decoded whenever the job names a codec.
var shadedKeys = []string{"username", "password", "auth", "token", "access_key", "secret_key"}

// unshade returns a plugin's block with its obfuscated values decoded.
func (p *planner) unshade(block *hocon.Value) *hocon.Value {
	if !p.plan.Env.shaded() {
		return block
	}
	out := *block
	out.Fields = slices.Clone(block.Fields)
	for i, f := range out.Fields {
		if slices.Contains(shadedKeys, f.Key) || slices.Contains(p.plan.Env.shadeKeys, f.Key) {
			out.Fields[i].Value = p.decodeShaded(f.Key, f.Value)
		}
	}
	return &out
}

func (p *planner) decodeShaded(key string, v *hocon.Value) *hocon.Value {
	out := *v
	switch {
	case v.Kind == hocon.List:
		out.Items = make([]*hocon.Value, len(v.Items))
		for i, item := range v.Items {
			out.Items[i] = p.decodeShaded(key, item)
		}
	case v.Scalar() && len(v.Unset) == 0: // an unset variable is reported by its option
		p.Secrets.Add(v.Text)
		plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(v.Text, "="))
		if err != nil || !utf8.Valid(plain) {
			p.problems.Add(diag.BadOption.Errorf("%s is not Base64 text, as shade.identifier says it is", key).
				At(v.Pos).Fix("encode it with: printf %%s VALUE | base64"))
			return &hocon.Value{Kind: hocon.Broken, Pos: v.Pos}
		}
		out.Kind, out.Text = hocon.String, string(plain)
		p.Secrets.Add(out.Text)
	}
	return &out
}
