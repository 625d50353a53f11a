package jsonquote

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestStringsAreEscapedWhereverTheirQuotesFall(t *testing.T) {
	pieces := []string{`"`, `"`, `\`, "a", "bc", "é", "¢", "\u0722", "\t", "\x7f", "a run of plain text"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		for kinds, n := 1+random.IntN(len(pieces)), random.IntN(300); n > 0; n-- {
			text += pieces[random.IntN(kinds)]
		}
		want := `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\t", `\t`).Replace(text) + `"`
		if got := AppendString(nil, text); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
