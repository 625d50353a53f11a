// Package testkit gives tests the programs and sample data that they check against.
package testkit

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// Program returns the path of a program on PATH or among those that `make test`
// installs. If it is missing the test is skipped, or in CI fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join(Root(t), ".tools", name, "bin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed; `make test` installs it", name)
	return ""
}

// DuckDB runs SQL in the independent reader and returns its result: one line a
// row, values separated by |, and nulls as NULL.
func DuckDB(t testing.TB, sql string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Program(t, "duckdb"), "-no-init", "-bail", "-list", "-noheader", "-nullvalue", "NULL")
	cmd.Stdin = strings.NewReader("SET autoinstall_known_extensions = false;\n" + sql + ";\n")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("duckdb: %v\n%s\n%s", err, stderr.Bytes(), sql)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Samples returns a folder of public sample data inside the folder that
// CULVERT_SAMPLES names. The data is not ours to ship, so without it the test
// is skipped.
func Samples(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("CULVERT_SAMPLES")
	dir := filepath.Join(root, name)
	if _, err := os.Stat(dir); root == "" || err != nil {
		t.Skipf("no public sample data: CULVERT_SAMPLES does not name a folder with %s in it", name)
	}
	return dir
}
