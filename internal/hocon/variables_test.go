package hocon_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

func TestVariablesArriveWhole(t *testing.T) {
	for arg, want := range map[string]map[string]string{
		`name=nightly copy`:       {"name": "nightly copy"},
		`tier=gold=2`:             {"tier": "gold=2"},
		`password=q$1^(z`:         {"password": "q$1^(z"},
		`cols=sku,qty,bin`:        {"cols": "sku,qty,bin"},
		`cols="sku,qty,bin"`:      {"cols": "sku,qty,bin"},
		`a=1,b.c=2,é=`:            {"a": "1", "b.c": "2", "é": ""},
		`a=1,a=2`:                 {"a": "2"},
		`set=x=1, y=2,`:           {"set": "x=1, y=2,"},
		`a="1,b=2",c=[[3],d=4]`:   {"a": "1,b=2", "c": "[[3],d=4]"},
		`a="x","y",b='z',c=""`:    {"a": `"x","y"`, "b": "'z'", "c": ""},
		`a=5",b=[,c= spaced `:     {"a": `5"`, "b": "[", "c": " spaced "},
		`json={"a":1,"b=":2},n="`: {"json": `{"a":1,"b=":2}`, "n": `"`},
	} {
		got, err := hocon.ParseVariables([]string{arg}, reserved)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", arg, err, diff)
		}
	}
}

func TestBadVariablesAreRefusedWithoutTheirValue(t *testing.T) {
	for _, arg := range []string{"hunter2", "=hunter2", "", "table_name=hunter2", "a=hunter2,primary_key=hunter2"} {
		_, err := hocon.ParseVariables([]string{"fine=1", arg}, reserved)
		if codeOf(err) != diag.BadVariable || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", arg, err)
		}
	}
}
