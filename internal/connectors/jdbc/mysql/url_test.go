package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

type parsed struct {
	*server
	secrets  []string
	warnings []*diag.Error
	err      error
}

func parseWith(rest string, s dialect.Settings) (p parsed) {
	s.Secret, s.Warn = func(v string) { p.secrets = append(p.secrets, v) }, func(e *diag.Error) { p.warnings = append(p.warnings, e) }
	got, err := parse("jdbc:mysql:"+rest, s)
	p.server, _ = got.(*server)
	p.err = err
	return p
}

func mustParse(t *testing.T, rest string) *server {
	t.Helper()
	p := parseWith(rest, reading)
	if p.err != nil || p.warnings != nil {
		t.Fatalf("%s: %v %v", rest, p.err, p.warnings)
	}
	return p.server
}

func TestHostsAreReadInEveryForm(t *testing.T) {
	for rest, want := range map[string]string{
		"//db1":                             "db1:3306",
		"///shop":                           "localhost:3306/shop",
		"//db1:3307/depot%202.1?":           "db1:3307/depot 2.1",
		"//[::1]:3307,[::1],db_2/shop":      "[::1]:3307,[::1]:3306,db_2:3306/shop",
		"loadbalance://a:1, b:2/shop":       "a:1,b:2/shop",
		"//ann:p@ss@db1/shop":               "db1:3306/shop",
		"//(host=a,port=1),(host=b)/shop":   "a:1,b:3306/shop",
		"//address=(host=a)(type=master)/x": "a:3306/x",
		"//db1?useUnicode=true&amp;characterEncoding=UTF-8&rewriteBatchedStatements=true&allowLoadLocalInfile=true": "db1:3306",
	} {
		if got := mustParse(t, rest).String(); got != "mysql://"+want {
			t.Errorf("%s gave %s, want %s", rest, got, want)
		}
	}
}

func TestOldAndNewTLSParametersAgree(t *testing.T) {
	for query, want := range map[string]sslMode{
		"": sslPreferred, "useSSL=true": sslPreferred, "useSSL=false&requireSSL=true": sslDisabled, "useSSL=true&requireSSL=true": sslRequired,
		"useSsl=true&verifyServerCertificate=true": sslVerifyCA, "useSSL=false&sslMode=REQUIRED": sslRequired, "sslMode=trust": sslRequired,
		"sslMode=verify-full": sslVerifyIdentity, "ssl-mode=VERIFY_CA": sslVerifyCA, "serverSslCert=ca.pem": sslVerifyCA,
		"useSSL=false&trustCertificateKeyStoreUrl=file:t.jks": sslDisabled,
	} {
		if got := mustParse(t, "//h?"+query).security.mode; got != want {
			t.Errorf("%s gave mode %d, want %d", query, got, want)
		}
	}
}

func TestZonesAreReadAsJavaSpellsThem(t *testing.T) {
	for name, want := range map[string]string{
		"UTC": "+00:00", "Asia/Shanghai": "+08:00", "Asia%2FShanghai": "+08:00", "GMT%2b8": "+08:00", "GMT+8": "+08:00",
		"GMT-03:30": "-03:30", "%2B0530": "+05:30", "CTT": "+08:00", "Etc/GMT+8": "-08:00", "America/New_York": "-05:00",
	} {
		if got := time.Date(2025, 1, 1, 0, 0, 0, 0, mustParse(t, "//h?serverTimezone="+name).zone).Format("-07:00"); got != want {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}

func TestOptionsOutrankPropertiesWhichOutrankTheURL(t *testing.T) {
	p := parseWith("//h?user=url&password=url&connectTimeout=5&socketTimeout=7&tinyInt1isBit=false",
		dialect.Settings{User: "option", NarrowInts: true, SocketTimeout: time.Second, Properties: []option.Entry{{Key: "password", Value: "property"}}})
	if got := fmt.Sprint(p.user, " ", p.password, " ", p.connectTimeout, p.socketTimeout, p.narrowInts); got != "option property 5ms 1s false" {
		t.Error(got)
	}
}

func TestBadURLsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for rest, want := range map[string]string{
		"h/db?password=hunter2":                                                "no //",
		"//ann:hunter2@h:port/db":                                              "port",
		"//(host=h,port=x,password=hunter2)":                                   "port",
		"//h?sslMode=maybe&password=hunter2":                                   "VERIFY_CA",
		"//h?serverTimezone=Mars/Olympus&password=hunter2":                     "Asia/Shanghai",
		"//h?socksProxyHost=p&password=hunter2":                                "socksProxyHost",
		"//h?trustStore=file:/t.jks&trustStorePassword=hunter2":                "keytool",
		"//h?clientCertificateKeyStoreUrl=file:c.p12&keyStorePassword=hunter2": "openssl",
	} {
		p := parseWith(rest, reading)
		if p.err == nil {
			t.Fatalf("%s was taken", rest)
		}
		e := diag.From(p.err, nil)
		if text := e.Error() + e.Hint; !strings.Contains(text, want) || strings.Contains(text, "hunter2") || !slices.Contains(p.secrets, "hunter2") {
			t.Errorf("%s gave %q with the secrets %q", rest, text, p.secrets)
		}
	}
}

func TestUnknownParameterWarnsWithTheNearestName(t *testing.T) {
	p := parseWith("//h?serverTimzone=UTC", reading)
	if p.err != nil || len(p.warnings) != 1 || !p.warnings[0].Warning || !strings.Contains(p.warnings[0].Hint, "serverTimezone") {
		t.Errorf("%v %v", p.err, p.warnings)
	}
}

func TestPathsMayHoldDots(t *testing.T) {
	s := mustParse(t, "//h/shop")
	for path, want := range map[string]table.ID{
		"orders": {Database: "shop", Name: "orders"}, "depot_2.1.items": {Database: "depot_2.1", Name: "items"}, "shop.v1.2": {Database: "shop", Name: "v1.2"},
	} {
		if got, err := s.ParsePath(path); err != nil || s.Resolve(got) != want {
			t.Errorf("%s gave %#v, %v", path, got, err)
		}
	}
	for _, path := range []string{"", ".a", "a.", "orders"} {
		if got, err := mustParse(t, "//h").ParsePath(path); err == nil {
			t.Errorf("%q gave %v", path, got)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("//u:p@[::1]:1,address=(host=a)(port=2)/db?sslMode=trust&serverTimezone=GMT%2b8&sessionVariables=a='b;c';d=1")
	f.Fuzz(func(t *testing.T, rest string) {
		if p := parseWith(rest, reading); p.err == nil && len(p.hosts) == 0 || p.err != nil && diag.From(p.err, nil).Code == nil {
			t.Errorf("%+v", p)
		}
	})
}

func FuzzTypeLabels(f *testing.F) {
	f.Add(`it's \ a,b`, "decimal(10,2) unsigned zerofill /* old */")
	f.Fuzz(func(t *testing.T, label, text string) {
		mapping{}.column("c", parseType(text), 0, false)
		want := []string{label, text}
		if diff := cmp.Diff(want, parseType(columnType{name: "enum", labels: want}.String()).labels); diff != "" {
			t.Error(diff)
		}
	})
}

func FuzzStatementsAndValues(f *testing.F) {
	f.Add("insert into `a?` values (?, 'it''s\\'', \"?\") -- ?\n/* ? */", true)
	f.Add("2024-02-29 23:59:59.5", false)
	f.Fuzz(func(t *testing.T, text string, backslashes bool) {
		masked := mask(text, escapes(backslashes), false)
		if start, end, ok := valuesOf(masked); len(masked) != len(text) || ok && (text[start] != '(' || text[end-1] != ')') {
			t.Errorf("%q was masked as %q", text, masked)
		}
		if quoted := escapes(backslashes).quote(text); strings.Trim(mask(quoted, escapes(backslashes), false), "_") != "" {
			t.Errorf("%s is more than one string", quoted)
		}
		if date, err := readDate([]byte(text)); err == nil && string(appendDate(nil, date.Seconds)) != text[:10] {
			t.Errorf("%q was read as %v", text, date.Time())
		}
		keepsNumbers(text)
	})
}
