package tail

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// everyWay runs a test with the rotated names inside and outside the glob, and
// with the agent running, closed on its files, and stopped meanwhile. The test
// calls away before it rotates, and back after.
func everyWay(t *testing.T, test func(r *rig, away, back func())) {
	for _, glob := range []string{"app.log", "app.log*"} {
		for _, agent := range []string{"running", "idle", "stopped"} {
			t.Run(glob+" "+agent, func(t *testing.T) {
				r := newRig(t, fromBeginning, glob)
				switch agent {
				case "running":
					test(r, func() {}, func() {})
				case "idle":
					test(r, func() { r.expectIn(10 * time.Minute) }, func() {})
				case "stopped":
					test(r, r.stop, r.start)
				}
				r.expectNoMore()
			})
		}
	}
}

func TestCopytruncateIsFinishedFromTheCopy(t *testing.T) {
	everyWay(t, func(r *rig, away, back func()) {
		r.write("app.log", "one\n")
		r.start()
		r.expect("one")
		away()
		r.write("app.log", "two\n")
		r.copyTruncate("app.log")
		r.write("app.log", "three is longer than the file was\n")
		back()
		r.expect("two", "three is longer than the file was")
	})
}

func TestACopyIsNotReadWhileItsOriginalAwaitsTruncation(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log*")
	r.write("app.log", "one\n")
	r.start()
	r.expect("one")
	r.copy("app.log", "app.log.1")
	r.write("app.log", "not in the copy\n")
	r.expect("not in the copy")
	r.truncate("app.log")
	r.write("app.log", "two\n")
	r.expect("two")
	r.expectNoMore()
}

func TestEachCopyMayOverwriteTheLast(t *testing.T) {
	everyWay(t, func(r *rig, away, back func()) {
		r.write("app.log", "start 0\n")
		r.start()
		r.expect("start 0")
		for n := 1; n <= 3; n++ {
			away()
			r.write("app.log", fmt.Sprintln("end", n))
			r.copy("app.log", "app.log.1")
			r.truncate("app.log")
			r.write("app.log", fmt.Sprintln("start", n))
			back()
			r.expect(fmt.Sprint("end ", n), fmt.Sprint("start ", n))
		}
	})
}

func TestTruncationWithoutACopyCountsWhatIsLost(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.write("app.log", "one\n")
	r.start()
	r.expect("one")
	r.write("app.log", "lost\n")
	r.pass(aScan, 0)
	r.truncate("app.log")
	r.write("app.log", "the same\n")
	events := r.pass(aScan, 1<<20)
	if len(events) != 1 || events[0][0].text() != "the same" || events[0][0].Line != 1 {
		t.Errorf("got %v", events)
	}
	if s := r.tailer.Stats(); s.Truncations != 1 || s.LostFiles != 1 || s.LostBytes != 5 {
		t.Errorf("got %+v", s)
	}
	r.expectLog("LOG_LOST")
}

func TestAWriterThatDoesNotAppendLeavesAHole(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, MaxLineBytes: 1000}, "app.log")
	w, err := os.Create(r.path("app.log"))
	r.must(err)
	r.start()
	for round := range 3 {
		lines, text := numberedLines(fmt.Sprint("round ", round), 1, 6000)
		_, err = w.WriteString(text)
		r.must(err)
		r.expect(lines...)
		r.copyTruncate("app.log")
	}
	r.must(w.Close())
	r.expectNoMore()
}

func TestRenameIsFollowed(t *testing.T) {
	for _, to := range []string{"app.log.1", "app.log-20260101", "unrelated", "old/app.log"} {
		t.Run(to, func(t *testing.T) {
			everyWay(t, func(r *rig, away, back func()) {
				r.write("app.log", "one\n")
				r.start()
				r.expect("one")
				away()
				r.write("app.log", "two\nno newline")
				r.rename("app.log", to)
				r.write("app.log", "three\n")
				back()
				r.expectIn(9*time.Second, "two", "no newline", "three")
			})
		})
	}
}

func TestLateWritesToARenamedFileArrive(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.start()
	r.write("app.log", "one\n")
	r.expect("one")
	r.rotate("app.log")
	r.write("app.log", "new\n")
	r.expectIn(time.Second, "new")
	for range 10 {
		r.write("app.log.1", "late\n")
		r.expect("late")
	}
	r.expectIn(time.Minute)
	if s := r.tailer.Stats(); s.Files != 1 || s.OpenFiles != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestEveryGenerationIsReadBehindASlowReceiver(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.start()
	var want []string
	for generation := range 4 {
		lines, text := numberedLines(fmt.Sprint("generation ", generation), 1, 5000)
		r.write("app.log", text)
		r.pass(aScan, 0)
		r.rotate("app.log")
		r.write("app.log.1", "late\n")
		want = append(append(want, lines...), "late")
	}
	r.remove("app.log.4")
	r.pass(time.Hour, 0)
	r.expect(want...)
}

func TestGenerationsThatWereNeverSeenAreFound(t *testing.T) {
	for name, rotate := range map[string]func(*rig, string){"rename": (*rig).rotate, "copytruncate": (*rig).copyTruncate} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig, away, back func()) {
				r.write("app.log", "one\n")
				r.start()
				r.expect("one")
				away()
				for _, text := range []string{"two\n", "three\n", "four\n"} {
					r.write("app.log", text)
					rotate(r, "app.log")
				}
				r.write("app.log", "five\n")
				back()
				r.expect("two", "three", "four", "five")
			})
		})
	}
}

func TestOlderGenerationsOutsideTheGlobStayUnread(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.write("app.log.1", "history\n")
	r.write("app.log", "one\n")
	r.start()
	r.expect("one")
	r.rotate("app.log")
	r.write("app-2.log", "another program's\n")
	r.write("app.log", "two\n")
	r.expect("two")
}

func TestGenerationsInTheGlobAreReadOldestFirst(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log*")
	var want []string
	for _, name := range []string{"app.log.2", "app.log.1", "app.log"} {
		lines, text := numberedLines(name, 1, 10000)
		r.write(name, text)
		want = append(want, lines...)
	}
	r.write("app.log.3.gz", "\x1f\x8b\n")
	r.start()
	r.expect(want...)
}

func TestANewFileInThePlaceOfADeletedOneIsReadWhole(t *testing.T) {
	everyWay(t, func(r *rig, away, back func()) {
		r.write("app.log", "old 1\nold 2\n")
		r.start()
		r.expect("old 1", "old 2")
		away()
		r.remove("app.log")
		r.write("app.log", "new 1\nnew 2\nnew 3\n")
		back()
		r.expect("new 1", "new 2", "new 3")
	})
}

// Rewriting in place is how a reused inode looks where birth times are unknown.
func TestTheSameInodeWithOtherContentIsReadWhole(t *testing.T) {
	banner, text := numberedLines("banner", 1, 200)
	everyWay(t, func(r *rig, away, back func()) {
		r.write("app.log", text+"old\n")
		r.start()
		r.expect(append(banner, "old")...)
		away()
		r.tick()
		r.must(os.WriteFile(r.path("app.log"), []byte(text+"new\n"), 0o644))
		back()
		r.expect(append(banner, "new")...)
	})
}

func TestAFileReplacedByALongerCopyIsResumed(t *testing.T) {
	lines, text := numberedLines("line", 1, 1000)
	everyWay(t, func(r *rig, away, back func()) {
		r.write("app.log", text)
		r.start()
		r.expect(lines...)
		away()
		r.write("next", text+"more\n")
		r.rename("next", "app.log")
		back()
		r.expect("more")
	})
}

func TestTinyFilesAndSharedBannersAreSeparateFiles(t *testing.T) {
	banner, text := numberedLines("banner", 1, 150)
	r := newRig(t, Config{}, "*.log")
	r.start()
	r.write("tiny.log", "nineteen characters\n")
	r.write("twin.log", "nineteen characters\n")
	r.write("app.log", text+"a\n")
	r.write("app-b.log", text+"b\n")
	r.expectSorted(slices.Concat(banner, banner, []string{"a", "b", "nineteen characters", "nineteen characters"})...)
	long := strings.Repeat("x", 2*windowSize)
	for _, name := range []string{"tiny.log", "app.log", "app-b.log"} {
		r.write(name, long+name+"\n")
	}
	r.expectSorted(long+"tiny.log", long+"app.log", long+"app-b.log")
	r.expectNoMore()
}

func TestALinkIsFollowedThroughRotation(t *testing.T) {
	everyWay(t, func(r *rig, away, back func()) {
		link := func(target string) {
			r.remove("app.log")
			if err := os.Symlink(r.path(target), r.path("app.log")); err != nil {
				r.t.Skip(err)
			}
		}
		r.write("pod/0.log", "one\n")
		link("pod/0.log")
		r.start()
		r.expect("one")
		away()
		r.write("pod/0.log", "two\n")
		r.rename("pod/0.log", "pod/0.log.20260101")
		r.write("pod/0.log", "three\n")
		back()
		r.expect("two", "three")
		away()
		r.write("pod/0.log", "four\n")
		r.write("next/0.log", "five\n")
		link("next/0.log")
		back()
		events := r.pass(aScan, 1<<20)
		if !slices.Equal(texts(events), []string{"four", "five"}) || events[0][0].File != r.path("app.log") {
			r.t.Errorf("got %v", events)
		}
	})
}

func TestADeletedFileIsReadToItsEndAndClosed(t *testing.T) {
	r := newRig(t, fromBeginning, "*.log")
	r.write("app.log", "one\nlast")
	r.start()
	r.remove("app.log")
	r.pass(time.Minute, 0)
	r.expect("one", "last")
	if s := r.tailer.Stats(); s.OpenFiles != 0 || s.LostBytes != 0 || len(r.store) != 1 {
		t.Errorf("got %+v and %d positions", s, len(r.store))
	}
}

func TestPositionsOutliveAnAbsenceButNotForEver(t *testing.T) {
	r := newRig(t, fromBeginning, "disk/*.log")
	r.write("disk/a.log", "a\n")
	r.write("disk/b.log", "b\n")
	r.start()
	r.expectSorted("a", "b")
	r.stop()
	r.rename("disk", "unmounted")
	r.start()
	r.expectIn(24 * time.Hour)
	r.write("unmounted/b.log", "more\n")
	r.remove("unmounted/a.log")
	r.rename("unmounted", "disk")
	r.expect("more")
	r.expectIn(time.Hour)
	if len(r.store) != 2 {
		t.Errorf("%d positions are left", len(r.store))
	}
}

func TestRandomRotationsLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(48) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := Config{FromBeginning: true, MaxOpenFiles: 1 + random.IntN(8), PartialLine: time.Hour, RotateWait: time.Hour}
			r := newRig(t, cfg, []string{"*.log", "*.log*"}[seed%2])
			logs := []string{"a.log", "b.log"}
			written, got := map[string]int{}, map[string]int{}
			take := func(events [][]logged) {
				for _, event := range events {
					log, rest, _ := strings.Cut(event[0].text(), " ")
					if got[log]++; rest != fmt.Sprintf("%06d", got[log]) || event[0].File != r.path(log) {
						t.Fatalf("line %d of %s is %q from %s\n%s", got[log], log, event[0].text(), event[0].File, &r.log)
					}
				}
			}
			poll := func() {
				if r.now = r.now.Add(time.Duration(random.IntN(3000)) * time.Millisecond); r.tailer != nil {
					take(r.parse(r.read(random.IntN(3) * random.IntN(20000))))
				}
			}
			for _, log := range logs {
				r.write(log, "")
			}
			r.tick()
			r.start()
			for range 80 {
				switch log := logs[random.IntN(2)]; random.IntN(12) {
				case 0:
					r.rotate(log)
					poll()
					r.write(log, "")
				case 1:
					r.shift(log)
					r.copy(log, log+".1")
					poll()
					r.truncate(log)
				case 2:
					r.stop()
				case 3, 4:
					r.start()
				case 5, 6:
					poll()
				default:
					n := 1 + random.IntN(1+random.IntN(2)*800)
					_, text := numberedLines(log, written[log]+1, written[log]+n)
					written[log] += n
					// Less than a line would not tell one generation from the next.
					half := max(random.IntN(len(text)), strings.IndexByte(text, '\n'))
					r.write(log, text[:half])
					if random.IntN(2) == 0 {
						poll()
					}
					r.write(log, text[half:])
				}
			}
			r.start()
			take(r.pass(3*time.Hour, 1<<20))
			for _, log := range logs {
				if got[log] != written[log] {
					t.Errorf("%d of the %d lines of %s arrived\n%s", got[log], written[log], log, &r.log)
				}
			}
		})
	}
}

// The writer here does not wait for the reader, so rotations fall inside scans.
func TestRotationsThatRaceWithAScanLoseAndRepeatNothing(t *testing.T) {
	for _, glob := range []string{"app.log", "app.log*"} {
		for name, rotate := range map[string]func(*rig, string){"rename": (*rig).rotate, "copytruncate": (*rig).copyTruncate} {
			t.Run(glob+" "+name, func(t *testing.T) {
				t.Parallel()
				const rounds, each = 30, 20
				r := newRig(t, Config{FromBeginning: true, ScanInterval: 1, PartialLine: 24 * time.Hour, RotateWait: 24 * time.Hour}, glob)
				r.write("app.log", "")
				r.tick()
				r.start()
				done := make(chan struct{})
				go func() {
					defer close(done)
					for n := range 2 * rounds {
						_, text := numberedLines("line", n*each+1, (n+1)*each)
						if r.write("app.log", text); n%2 == 1 {
							rotate(r, "app.log")
						}
					}
				}()
				var got [][]logged
				for reads, writing := 0, true; writing; reads++ {
					select {
					case <-done:
						writing = false
					case <-time.After(time.Duration(reads%7*reads%5) * time.Millisecond):
					}
					if r.now = r.now.Add(time.Millisecond); reads%9 == 0 {
						r.start()
					}
					got = append(got, r.parse(r.read(1<<20))...)
				}
				want, _ := numberedLines("line", 1, 2*rounds*each)
				if diff := cmp.Diff(want, texts(append(got, r.pass(time.Minute, 1<<20)...))); diff != "" {
					t.Errorf("events (-want +got):\n%s\n%s", diff, &r.log)
				}
			})
		}
	}
}
