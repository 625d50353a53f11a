//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// asProgram makes the test binary the soak itself.
const asProgram = "CULVERT_SOAK_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	} else {
		m.Run()
	}
}

func TestEachKindOfFaultOnce(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "../cmd/...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.Command("/proc/self/exe", "-culvert", filepath.Join(dir, "culvert"), "-faults", "0", "-mysql=false", "-longest", "600ms", "-limit", "8m")
	cmd.Env = append(os.Environ(), asProgram+"=1")
	out, err := cmd.CombinedOutput()
	for _, lack := range []error{errNoNamespace, dbtest.ErrNotInstalled} {
		if err != nil && strings.Contains(string(out), lack.Error()) && os.Getenv("CI") == "" {
			t.Skipf("%s", out)
		}
	}
	if err != nil || strings.Count(string(out), "was noticed") != 5 {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestComparisonNoticesEachKindOfDifference(t *testing.T) {
	rows := func(text string) func() ([]string, error) {
		return func() ([]string, error) { return strings.Fields(text), nil }
	}
	for got, same := range map[string]bool{"b a b": true, "a b": false, "a b b b": false, "a a b": false, "a b c": false, "": false} {
		if _, err := (output{want: rows("a b b"), got: rows(got)}).compare(); errors.Is(err, errDiffer) == same {
			t.Errorf("%q: %v", got, err)
		}
	}
	if _, err := (output{want: rows(""), got: rows("")}).compare(); err == nil {
		t.Error("no rows passed for the same rows")
	}
}

func TestGrowthIsToldFromNoise(t *testing.T) {
	for _, c := range []struct {
		samples []int64
		grows   bool
	}{
		{[]int64{20, 21, 22, 23, 24, 25, 26, 27, 28}, true},
		{[]int64{20, 20, 20, 20, 20, 30, 30, 30, 30}, true},
		{[]int64{10, 20, 21, 20, 90, 20, 22, 20, 90}, false},
	} {
		if g := (gauge{slack: 2, samples: c.samples}); g.grows() != c.grows {
			t.Errorf("%v: grows is %t", c.samples, !c.grows)
		}
	}
}

func TestScheduleFollowsItsSeedAndSparesTheSecondHalf(t *testing.T) {
	draw := func(seed uint64) []blow {
		blows, err := setting{seed: seed, faults: 100, longest: 1e9}.schedule([]fault{{kind: "kill", ends: true}, {kind: "cut"}, {kind: "stall"}})
		if err != nil {
			t.Fatal(err)
		}
		return blows
	}
	same := func(a, b blow) bool { return a.kind == b.kind && a.length == b.length }
	ends := func(b blow) bool { return b.ends }
	if blows := draw(1); !slices.EqualFunc(blows, draw(1), same) || slices.EqualFunc(blows, draw(2), same) {
		t.Error("the seed does not decide the schedule")
	} else if !slices.ContainsFunc(blows[:50], ends) || slices.ContainsFunc(blows[50:], ends) {
		t.Error("the kills are not in the first half")
	}
}
