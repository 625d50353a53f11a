package file

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const ownStaging = "out/.culvert-7-0123456789-0"

// visible returns the published files.
func (r *rig) visible() map[string]string {
	files := r.tree("out")
	maps.DeleteFunc(files, func(name, _ string) bool { return hidden(name) || strings.HasSuffix(name, "/") })
	return files
}

func TestNoFileOfTheJobIsEverOverwritten(t *testing.T) {
	for _, naming := range []string{"o", `"${now}"`, `"${table_name}"`, `"${table_name}", single_file_mode = true`, `"${transactionId}", single_file_mode = true`} {
		r := newRig(t)
		random := rand.New(rand.NewPCG(1, 2))
		var tables []*table.Table
		for _, name := range []string{"o", "o_1", "o_lane1-0", "o_lane0-1"} {
			tables = append(tables, r.table(name, "id = int"))
		}
		var want []string
		last, checkpoint := map[[2]int]connector.Token{}, int64(0)
		for generation, lanes := range []int{2, 1, 3} {
			r.env.Lanes = 2 * lanes
			s := r.sink(fixedOut+"batch_size = 2, file_name_expression = "+naming, tables...)
			for n := range 2 * lanes {
				lane, id := r.lane(n/2, int64(generation)), [2]int{n % 2, n / 2}
				if lane.Source = id[0]; random.IntN(2) == 0 {
					lane.Settled = last[id]
				} else {
					lane.Pending = last[id]
				}
				w, err := s.Open(t.Context(), lane)
				must(t, err)
				for range 3 {
					for range random.IntN(6) {
						want = append(want, strconv.Itoa(len(want)))
						must(t, w.Write(t.Context(), r.batch(tables[random.IntN(len(tables))], want[len(want)-1])))
					}
					checkpoint++
					last[id], err = w.Prepare(t.Context(), checkpoint)
					must(t, err)
					r.publish(s, last[id])
				}
				must(t, w.Close())
			}
		}
		got := strings.Fields(strings.Join(slices.Collect(maps.Values(r.visible())), ""))
		equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		equal(t, r.warnings(diag.FileReplaced), 0)
	}
}

func TestAnEarlierJobsFileIsReplacedWithAWarning(t *testing.T) {
	r := newRig(t)
	r.put("out/o_0.csv", "old")
	r.write(fixedOut, r.batch(r.table("t", "id = int"), "1"))
	equal(t, r.tree("out"), map[string]string{"o_0.csv": "1\n"})
	equal(t, r.warnings(diag.FileReplaced), 1)
}

func TestACrashAtAnyCallLosesAndRepeatsNothing(t *testing.T) {
	want := map[string]string{"k=a/o_0.csv": "1\n", "k=b/o_0.csv": "2\n", "k=a/o_1.csv": "3\n"}
	for _, tmp := range []string{"", `tmp_path = "@/near"`, `tmp_path = "@/far"`} {
		for crashAt, crashed := 1, true; crashed; crashAt++ {
			r := newRig(t)
			keyed := r.table("t", "id = int, k = string")
			s := r.sink(fixedOut+"partition_by = [k], batch_size = 2, create_empty_file_when_no_data = true\n"+tmp, keyed)
			must(t, s.Initialize(t.Context(), r.job, []*table.Table{keyed}))
			calls, down := 0, true
			r.store.before = func(op string, paths ...string) error {
				if calls++; down && calls >= crashAt {
					return errInjected
				}
				if op == "publish" && strings.HasPrefix(paths[0], r.path("far")) {
					return store.ErrCrossDevice
				}
				return nil
			}
			var recorded connector.Token
			settled := false
			run := func(generation int64) (err error) {
				if recorded == nil {
					if err := s.Discard(t.Context(), r.lane(0, generation), nil); err != nil {
						return err
					}
					if recorded, err = r.tryStage(s, r.lane(0, generation), 1, r.batch(keyed, `1,"a"`, `2,"b"`, `3,"a"`)); err != nil {
						return err
					}
				}
				if !settled {
					if err := s.Publish(t.Context(), r.job, []connector.Token{recorded}); err != nil {
						return err
					}
				}
				settled = true
				return s.Finish(t.Context(), r.job, true)
			}
			err := run(1)
			if crashed = err != nil; crashed && !errors.Is(err, errInjected) {
				t.Fatal(err)
			}
			for name, content := range r.visible() {
				equal(t, content, want[name])
			}
			down = false
			must(t, run(2))
			equal(t, r.tree("out"), want)
			for name := range r.tree("") {
				if strings.Contains(name, stagingPrefix) {
					t.Fatalf("a crash at call %d left %s", crashAt, name)
				}
			}
		}
	}
}

func TestFilesAndDirectoriesAreSyncedInOrder(t *testing.T) {
	r := newRig(t)
	keyed := r.table("t", "id = int, k = string")
	s := r.sink(fixedOut+`partition_by = [k], partition_dir_expression = "by/${v0}"`, keyed)
	var calls []string
	r.store.before = func(op string, paths ...string) error {
		calls = append(calls, op+" "+strings.TrimPrefix(paths[len(paths)-1], r.path("")))
		return nil
	}
	token := r.stage(s, r.lane(0, 1), 1, r.batch(keyed, `1,"a"`))
	staged := ownStaging + "/s0-l0-g1-a1-1"
	slices.Sort(calls)
	equal(t, calls, []string{"create " + staged, "finish " + staged, "sync out", "sync " + ownStaging})
	calls = nil
	r.publish(s, token)
	slices.Sort(calls[1:])
	equal(t, calls, []string{"publish out/by/a/o_0.csv", "sync out", "sync out/by", "sync out/by/a"})
}

func TestPublishingAtTheSameTimeChangesNothing(t *testing.T) {
	r := newRig(t)
	ids := r.table("t", "id = int")
	s := r.sink(fixedOut+"batch_size = 1", ids)
	token := r.stage(s, r.lane(0, 1), 1, r.batch(ids, slices.Repeat([]string{"1"}, 40)...))
	var calls errgroup.Group
	for range 4 {
		calls.Go(func() error { return s.Publish(t.Context(), r.job, []connector.Token{token}) })
	}
	must(t, calls.Wait())
	equal(t, len(r.visible()), 40)
	equal(t, r.logged.String(), "")
}

func TestALostStagedFilePublishesNothing(t *testing.T) {
	for name, lose := range map[string]func(r *rig, staged string){
		"removed":   func(r *rig, staged string) { must(r, os.Remove(r.path(staged))) },
		"cut short": func(r *rig, staged string) { r.put(staged, "2") },
		"a namesake of the same size is no proof": func(r *rig, staged string) {
			must(r, os.Remove(r.path(staged)))
			r.put("out/o_1.csv", "9\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ids := r.table("t", "id = int")
			s := r.sink(fixedOut+"batch_size = 1", ids)
			token := r.stage(s, r.lane(0, 1), 1, r.batch(ids, "1", "2"))
			lose(r, ownStaging+"/s0-l0-g1-a1-2")
			refused(t, s.Publish(t.Context(), r.job, []connector.Token{token}), diag.StagedFileLost)
			equal(t, r.visible()["o_0.csv"], "")
		})
	}
}

func TestDiscardRemovesOnlyTheLanesAbandonedFiles(t *testing.T) {
	r := newRig(t)
	ids := r.table("t", "id = int")
	s, row := r.sink(plainOut, ids), r.batch(ids, "1")
	otherSource, otherJob := r.lane(1, 1), r.lane(1, 1)
	otherSource.Source, otherJob.Job.Incarnation = 1, "ffffffffff"
	kept := r.stage(s, r.lane(1, 1), 1, row)
	for _, lane := range []connector.Lane{r.lane(1, 2), r.lane(1, 10), r.lane(1, 11), r.lane(11, 1), otherSource, otherJob} {
		r.stage(s, lane, 2, row)
	}
	must(t, s.Discard(t.Context(), r.lane(1, 10), []connector.Token{kept}))
	equal(t, slices.Sorted(maps.Keys(r.tree(ownStaging))), []string{"s0-l1-g1-a1-1", "s0-l1-g10-a1-1", "s0-l1-g11-a1-1", "s0-l11-g1-a1-1", "s1-l1-g1-a1-1"})

	others := map[string]string{".culvert-7-ffffffffff-0/s0-l1-g1-a1-1": "1\n"}
	must(t, s.Finish(t.Context(), r.job, false))
	equal(t, r.tree("out"), others)
	r.stage(s, r.lane(0, 1), 1, row)
	must(t, s.Discard(t.Context(), r.lane(0, 2), nil))
	equal(t, r.tree("out"), others)
}

func TestClearingSparesStagedFilesAndWhatLinksLeadTo(t *testing.T) {
	for _, mode := range []string{"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA, data_save_mode = ERROR_WHEN_DATA_EXISTS"} {
		r := newRig(t)
		r.put("out/old", "x", "out/.crc", "x", "out/k=1/old", "x", "out/sub/.culvert-9-a-0/f", "x", "keep/f", "x")
		if runtime.GOOS != "windows" {
			must(t, os.Symlink(r.path("keep"), r.path("out/link")))
		}
		r.write(fixedOut+mode, r.batch(r.table("a", "id = int"), "1"), r.batch(r.table("b", "id = int"), "2"))
		equal(t, r.tree(""), map[string]string{"out/o_0.csv": "1\n", "out/o_1.csv": "2\n", "out/sub/.culvert-9-a-0/f": "x", "keep/f": "x"})
	}
}

func TestTheTargetIsClearedOnlyAtTheFirstStart(t *testing.T) {
	for dir, want := range map[string]map[string]string{
		"@/out":               {"o_0.csv": "1\n", "o_1.csv": "2\n"},
		"@/out/${table_name}": {"a/o_0.csv": "1\n", "b/o_0.csv": "2\n"},
	} {
		r := newRig(t)
		r.put("out/a/old", "x", "out/b/old", "x")
		a, b := r.table("a", "id = int"), r.table("b", "id = int")
		block := fmt.Sprintf("%sdata_save_mode = DROP_DATA, path = %q", fixedOut, dir)
		s, lane := r.sink(block, a), r.lane(0, 2)
		must(t, s.Initialize(t.Context(), r.job, []*table.Table{a}))
		lane.Settled = r.stage(s, r.lane(0, 1), 1, r.batch(a, "1"))
		r.publish(s, lane.Settled)

		s = r.sink(block, a, b)
		must(t, s.Initialize(t.Context(), r.job, []*table.Table{b}))
		r.publish(s, r.stage(s, lane, 2, r.batch(b, "2")))
		must(t, s.Finish(t.Context(), r.job, true))
		equal(t, r.tree("out"), want)
	}
}

func TestSaveModesThatRefuse(t *testing.T) {
	r := newRig(t)
	tables := []*table.Table{r.table("t", "id = int")}
	start := func(block string) error { return r.sink(block, tables...).Initialize(t.Context(), r.job, tables) }
	refused(t, start(plainOut+"schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST"), diag.DirectoryNotReady, "does not exist")
	must(t, start(plainOut+"schema_save_mode = IGNORE"))
	must(t, r.sink(`path = "@/out/deep"`, tables...).Probe(t.Context()))
	equal(t, r.tree(""), map[string]string{})

	r.put("out/.culvert-9-a-0/f", "x", "out/.gitkeep", "")
	must(t, start(plainOut+"data_save_mode = ERROR_WHEN_DATA_EXISTS"))
	r.put("out/old", "x")
	refused(t, start(plainOut+"data_save_mode = ERROR_WHEN_DATA_EXISTS"), diag.DirectoryNotReady, `"old"`)
	refused(t, start(`path = "@/out/old", data_save_mode = DROP_DATA`), diag.DirectoryNotReady, "is a file")
	refused(t, r.sink(`path = "@/out/old/below"`, tables...).Probe(t.Context()), diag.FileAccess)
}

func TestTheHomeAndWorkingDirectoriesAreNeverCleared(t *testing.T) {
	r := newRig(t)
	r.put("users/me/f", "x", "desk/project/f", "x")
	t.Setenv("HOME", r.path("users/me"))
	t.Setenv("USERPROFILE", r.path("users/me"))
	t.Chdir(r.path("desk/project"))
	dirs := map[string]string{"@/users/me/": "home", "@/users": "home", ".": "working", "@/desk/${schema_name}": "working"}
	if runtime.GOOS != "windows" {
		must(t, os.Symlink(r.path("desk"), r.path("link")))
		dirs["@/link"] = "working"
	}
	ids := r.table("t", "id = int")
	for dir, says := range dirs {
		_, err := r.trySink(fmt.Sprintf("path = %q, data_save_mode = DROP_DATA", dir), ids)
		refused(t, err, diag.ProtectedDirectory, says)
		r.sink(fmt.Sprintf("path = %q", dir), ids)
		r.sink(fmt.Sprintf("path = %q, data_save_mode = DROP_DATA", path.Join(dir, "out")), ids)
	}
}
