package diag

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestWrappingKeepsTheCodeTheFixAndTransience(t *testing.T) {
	inner := BadValue.Errorf("no good").At(Pos{File: "a.csv", Line: 3}).Fix("mend it")
	wrapped := fmt.Errorf("the source: %w", Transient(inner))
	got := From(wrapped, Internal)
	if got.Code != BadValue || got.Hint != "mend it" || got.Error() != "the source: a.csv:3: no good" || !IsTransient(got) {
		t.Errorf("got %#v", got)
	}
	if plain := From(errors.New("plain"), Internal); plain.Code != Internal || IsTransient(plain) {
		t.Errorf("got %#v", plain)
	}
}

func TestNearestFindsSlipsButNotStrangers(t *testing.T) {
	names := []string{"path", "row.num", "partition_column", "partition_num"}
	for name, want := range map[string]string{"partiton_column": "partition_column", "ROW_NUM": "row.num", "paht": "path", "url": "", "": ""} {
		if got := Nearest(name, names); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestSecretsAreMaskedInEverySpelling(t *testing.T) {
	var s Secrets
	for _, secret := range []string{`p@ss "word"`, "1", "hunter2", "hunter2-long", ""} {
		s.Add(secret)
	}
	got := s.Redact(`p@ss "word" p@ss \"word\" p%40ss+%22word%22 xhunter2x hunter2-long job 112 pw=1`)
	if want := strings.ReplaceAll("# # # x#x # job 112 pw=#", "#", Mask); got != want {
		t.Errorf("got %s", got)
	}
}

func TestPrintableEscapesWhatDrivesATerminal(t *testing.T) {
	if got := Printable("é\x1b[2J\r\n\u009b\xff", "\n"); got != `é\x1b[2J\r`+"\n"+`\u009b`+"\uFFFD" {
		t.Errorf("got %q", got)
	}
}

func TestListIsBoundedAndStillCountsErrors(t *testing.T) {
	var l List
	for i := range 3 * MaxProblems {
		l.Add(UnknownOption.Warnf("number %d", i))
	}
	l.Add(BadOption.Errorf("twice"))
	l.Add(BadOption.Errorf("twice"))
	if len(l.All()) != MaxProblems+1 || l.Errors() != 2 {
		t.Errorf("it keeps %d problems and counts %d errors", len(l.All()), l.Errors())
	}
}
