package postgres

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

type parsed struct {
	*server
	err               error
	secrets, warnings []string
}

func parseURL(rest string, s dialect.Settings) (p parsed) {
	s.Secret = func(v string) { p.secrets = append(p.secrets, v) }
	s.Warn = func(e *diag.Error) { p.warnings = append(p.warnings, e.Error()+" "+e.Hint) }
	result, err := parse("jdbc:postgresql:"+rest, s)
	p.server, _ = result.(*server)
	p.err = err
	return p
}

func TestEveryFormOfAddress(t *testing.T) {
	for rest, want := range map[string]string{
		"shop":                      "localhost:5432/shop",
		"/":                         "localhost:5432/ann",
		"///shop":                   "localhost:5432/shop",
		"//db":                      "db:5432/ann",
		"//db:6432/":                "db:6432/ann",
		"//a,b:5433/shop?ssl":       "a:5432,b:5433/shop",
		"//[::1]/shop":              "[::1]:5432/shop",
		"//[fe80::1%25eth0]:1/shop": "[fe80::1%eth0]:1/shop",
		"//db/my%20shop%2F2":        "db:5432/my shop/2",
		"//bob:p%40ss@db/shop":      "db:5432/shop",
	} {
		if p := parseURL(rest, dialect.Settings{User: "ann"}); p.err != nil || p.String() != "postgresql://"+want {
			t.Errorf("%s gave %v, %v", rest, p.server, p.err)
		}
	}
}

func TestBadURLsAreRefusedWithoutShowingTheirSecrets(t *testing.T) {
	for _, rest := range []string{
		"//db:x/shop?", "//db:0/shop?", "//::1/shop?", "//db/shop;user=a?", "//db/shop?sslmode=sure&", "//db/shop?options=100%&",
		"//db/shop?connectTimeout=soon&", "//db/shop?socketFactory=x&", "//db/shop?gssEncMode=require&", "//db/shop?sslfactory=my.Own&",
		"//db/shop?sslhostnameverifier=x&", "//db/shop?PGHOST=other&", "//db/shop?targetServerType=best&", "//ann:hunter2/x@db/shop?",
		"//db/shop?sslmode=verify-full&sslfactory=org.postgresql.ssl.NonValidatingFactory&", "//db/sh%00p?",
	} {
		p := parseURL(rest+"password=hunter2", dialect.Settings{})
		if p.err == nil || strings.Contains(p.err.Error(), "hunter2") || !slices.Contains(p.secrets, "hunter2") {
			t.Errorf("%s gave %v with the secrets %q", rest, p.err, p.secrets)
		}
	}
}

func TestHarmlessParametersPassAndUnknownOnesWarn(t *testing.T) {
	p := parseURL("//db/shop?loggerLevel=OFF&stringtype=unspecified&reWriteBatchedInserts=true&curentSchema=x&password=a&bcdef", dialect.Settings{})
	if p.err != nil || len(p.warnings) != 2 || !strings.Contains(p.warnings[0], `"currentSchema"`) || strings.Contains(p.warnings[1], "bcdef") {
		t.Errorf("gave %v and %q", p.err, p.warnings)
	}
}

func TestTheJobOutranksPropertiesAndTheyTheURL(t *testing.T) {
	p := parseURL("//db/shop?user=a&password=b&connectTimeout=7&socketTimeout=9&ApplicationName=x",
		dialect.Settings{User: "c", SocketTimeout: time.Second, Properties: []option.Entry{{Key: "ApplicationName", Value: "y"}}})
	if p.User != "c" || p.Password != "b" || p.ConnectTimeout != 7*time.Second || p.SocketTimeout != time.Second || p.application != "y" {
		t.Errorf("gave %+v", *p.server)
	}
}

func TestPathsAndNames(t *testing.T) {
	s := parseURL("//db/depot_2.1?currentSchema=Stock", dialect.Settings{}).server
	for path, want := range map[string][3]string{
		"t": {"depot_2.1", "stock", "t"}, "s.t": {"depot_2.1", "s", "t"}, "d.s.t": {"d", "s", "t"}, "d.1.s.t": {"d.1", "s", "t"},
		"depot_2.1.s.t.x": {"depot_2.1", "s", "t.x"}, "depot_2.1.t": {"depot_2.1", "stock", "t"},
	} {
		if id, err := s.ParsePath(path); err != nil || s.Resolve(id) != (table.ID{Database: want[0], Schema: want[1], Name: want[2]}) {
			t.Errorf("%s gave %#v, %v", path, s.Resolve(id), err)
		}
	}
	if _, err := s.ParsePath("s..t"); err == nil {
		t.Error("an empty part passed")
	}
	if soleSchema(`"Stock"`) != "Stock" || soleSchema("a,b") != "" {
		t.Error("a search path was misread")
	}
}

func FuzzURL(f *testing.F) {
	f.Add("//ann:pw@[::1]:5432,b/shop?ssl=true&currentSchema=%22a%22", "a.b.c")
	f.Fuzz(func(t *testing.T, rest, path string) {
		if p := parseURL(rest, dialect.Settings{}); p.err == nil {
			if id, err := p.ParsePath(path); err == nil && p.Resolve(id).Name == "" {
				t.Errorf("%q names no table", path)
			}
		} else if diag.From(p.err, nil).Code == nil {
			t.Errorf("%v has no code", p.err)
		}
	})
}
