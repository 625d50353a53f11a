package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/culvert-sync/culvert/internal/hocon"
)

// mayHoldSecret matches keys whose values stay out of a digest, which is stored.
var mayHoldSecret = regexp.MustCompile(`(?i)password|secret|token|auth|key$|url|properties`)

// digest tells one resolved job from another.
func (p *planner) digest(root *hocon.Value) string {
	sum := sha256.New()
	for _, section := range []string{"env", string(SourceRole), string(TransformRole), string(SinkRole)} {
		if v := root.Get(section); v != nil {
			p.spell(sum, v)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func (p *planner) spell(w io.Writer, v *hocon.Value) {
	fmt.Fprintf(w, "(%q", v.Text)
	for _, item := range v.Items {
		p.spell(w, item)
	}
	for _, f := range v.Fields {
		if fmt.Fprintf(w, "%q", f.Key); !mayHoldSecret.MatchString(f.Key) && !slices.Contains(p.plan.Env.shadeKeys, f.Key) {
			p.spell(w, f.Value)
		}
	}
	fmt.Fprint(w, ")")
}
