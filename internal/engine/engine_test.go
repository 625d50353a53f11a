package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

func jobOf(env, source, sink string) string {
	return fmt.Sprintf("env { %s }\nsource { Numbers { %s } }\nsink { %s }", env, source, sink)
}

// failAt returns a hook that gives err before each step of one kind, while when says so.
func failAt(step Step, err error, when func(nth int64) bool) Hook {
	var calls atomic.Int64
	return func(p Point) error {
		if p.Step == step && !p.After && when(calls.Add(1)) {
			return err
		}
		return nil
	}
}

func always(int64) bool { return true }

func TestLanesThatStartBeforeTheirEnumeratorWait(t *testing.T) {
	withRig(t, func(r *rig) {
		r.finish(jobOf("parallelism = 10", "splits = 3, late = 3600000", "Staged {}"))
		r.requireRows("Staged", 3, 6, false)
	})
}

func TestBatchJobWithoutAnIntervalPublishesOnlyAtItsEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		text := jobOf("parallelism = 2", "splits = 4, pause = 8000", "Staged {}")
		failed := r.wait(r.start(text, failAt(Write, errInjected, func(n int64) bool { return n == 11 })), ledger.Failed)
		staged := total(failed.Counts, ledger.Staged)
		if visible := len(r.look("Staged").rows); visible > 0 || total(failed.Counts, ledger.Written) > 0 || staged == 0 {
			r.Fatalf("a failed job shows %d rows and counts %+v", visible, failed.Counts)
		}
		r.sent = 0
		r.finish(text)
		r.requireRows("Staged", 4, 6, false)
		if int64(r.sent) != 24-staged {
			r.Errorf("the restore read %d rows, though %d of 24 were staged", r.sent, staged)
		}
	})
}

func TestSavepointInOneLongSplitIsPromptAndResumesWithNoGap(t *testing.T) {
	for source, resumesInside := range map[string]bool{"": true, "opaque = true": false} {
		withRig(t, func(r *rig) {
			text := jobOf("checkpoint.interval = 2000, checkpoint.timeout = 10000", "rows = 20000, chunk = 100\n"+source, "Transaction { delay = 500 }")
			p := r.start(text, nil)
			time.Sleep(50 * time.Second)
			asked := time.Now()
			p.Savepoint()
			result := r.wait(p, ledger.SavepointDone)
			if took := time.Since(asked); took > 10*time.Second {
				r.Errorf("the savepoint took %s", took)
			}
			written := len(r.look("Transaction").rows)
			if written > 0 != resumesInside || int64(written) != total(result.Counts, ledger.Written) {
				r.Errorf("%d rows are in the target, and the counts are %+v", written, result.Counts)
			}
			r.finish(text)
			r.requireRows("Transaction", 1, 20000, false)
		})
	}
}

func TestSavepointAndCancelDoNotWaitForAStuckSink(t *testing.T) {
	for _, state := range []ledger.State{ledger.SavepointDone, ledger.Canceled} {
		withRig(t, func(r *rig) {
			text := jobOf("checkpoint.interval = 1000, checkpoint.retain-after-job-cancelled = true", "rows = 100, pause = 400", "Upsert {}")
			p := r.start(text, nil)
			time.Sleep(5 * time.Second)
			r.change("Upsert", func(t *target) { t.stuck = true })
			time.Sleep(5 * time.Second)
			asked := time.Now()
			if state == ledger.Canceled {
				p.cancel()
			} else {
				p.Savepoint()
			}
			if r.wait(p, state); time.Since(asked) > 10*time.Second {
				r.Errorf("%s took %s", state, time.Since(asked))
			}
			r.change("Upsert", func(t *target) { t.stuck = false })
			r.finish(text)
			time.Sleep(time.Hour)
			r.requireRows("Upsert", 1, 100, false)
		})
	}
}

func TestSavepointFailsOnlyIfARecordCannotSettle(t *testing.T) {
	for step, want := range map[Step]ledger.State{Write: ledger.SavepointDone, Publish: ledger.Failed} {
		withRig(t, func(r *rig) {
			text := jobOf("checkpoint.interval = 1000", "rows = 20, pause = 400", "Staged {}")
			p := r.admit(text, nil)
			p.engine.Hook = func(at Point) error {
				if at.Step != step {
					return nil
				}
				r.change("Staged", func(t *target) { t.down = true })
				p.Savepoint()
				return errDown
			}
			if result := r.wait(r.launch(p), want); !result.Restorable || want == ledger.Failed && codeOf(result.Err) != diag.SavepointFailed {
				r.Fatalf("got %+v", result)
			}
			r.change("Staged", func(t *target) { t.down = false })
			r.finish(text)
			r.requireRows("Staged", 1, 20, false)
		})
	}
}

func TestRestoresGoOnCheckpointingAtAnyParallelism(t *testing.T) {
	withRig(t, func(r *rig) {
		before := 0
		for _, lanes := range []int{3, 1, 5, 2} {
			env := fmt.Sprintf("job.mode = STREAMING, checkpoint.interval = 1000, parallelism = %d", lanes)
			p := r.start(jobOf(env, "splits = 6, rows = 40, pause = 700, unbounded = true", "Staged {}"), nil)
			time.Sleep(4 * time.Second)
			if now := len(r.look("Staged").rows); now <= before {
				r.Fatalf("with %d lanes no checkpoint published", lanes)
			}
			share := map[int]int{}
			for _, readers := range r.readBy {
				share[readers[len(readers)-1]]++
			}
			for lane := range lanes {
				if share[lane] < 6/lanes || share[lane] > (6+lanes-1)/lanes {
					r.Errorf("six splits were dealt to %d lanes as %v", lanes, share)
				}
			}
			time.Sleep(time.Second / 20)
			p.Savepoint()
			r.wait(p, ledger.SavepointDone)
			before = len(r.look("Staged").rows)
		}
		r.requireRows("Staged", 6, 40, false)
	})
}

func TestTargetIsClearedOnceOverCheckpointsSourcesAndRestores(t *testing.T) {
	withRig(t, func(r *rig) {
		const text = `env { checkpoint.interval = 1000 }
			source {
				Numbers { plugin_output = a, rows = 20, pause = 1100 }
				Numbers { plugin_output = b, rows = 20, pause = 900, first = 1, late = 3000 }
			}
			sink { Staged { plugin_input = [a, b] } }`
		r.change("Staged", func(t *target) { t.rows[-1] = 1 })
		r.wait(r.start(text, failAt(Record, errInjected, func(n int64) bool { return n > 5 })), ledger.Failed)
		r.finish(text)
		r.requireRows("Staged", 2, 20, false)
		if target := r.look("Staged"); target.cleared != 1 || target.finished != 1 {
			r.Errorf("the target was cleared %d times and finished %d times", target.cleared, target.finished)
		}
	})
}

func TestOnlyTransientErrorsAreRetried(t *testing.T) {
	for err, wantTries := range map[error]int64{errInjected: 1, errDown: 4} {
		withRig(t, func(r *rig) {
			var tries int64
			began := time.Now()
			result := r.wait(r.start(jobOf("", "", "Append {}"), failAt(Write, err, func(n int64) bool { tries = n; return true })), ledger.Failed)
			if waited := time.Since(began); tries != wantTries || !errors.Is(result.Err, err) || waited != time.Duration(tries-1)*3*time.Second {
				r.Errorf("%d tries in %s ended with %v", tries, waited, result.Err)
			}
		})
	}
}

func TestRetryCountStartsAfreshAfterProgress(t *testing.T) {
	withRig(t, func(r *rig) {
		text := jobOf("checkpoint.interval = 100, job.retry.times = 1", "rows = 40, pause = 150", "Transaction {}")
		r.wait(r.start(text, failAt(Write, errDown, func(n int64) bool { return n%3 == 0 })), ledger.Finished)
		r.requireRows("Transaction", 1, 40, false)
		if retries := strings.Count(r.logs.String(), diag.Retrying.ID); retries < 5 {
			r.Errorf("only %d retries were logged", retries)
		}
	})
}

func TestStreamingJobOutlastsAnOutageUnlessItLimitsItsRetries(t *testing.T) {
	for env, want := range map[string]ledger.State{"": ledger.Finished, ", job.retry.times = 3": ledger.Failed} {
		withRig(t, func(r *rig) {
			back := time.Now().Add(time.Hour)
			hook := failAt(Write, errDown, func(int64) bool { return time.Now().Before(back) })
			r.wait(r.start(jobOf("job.mode = STREAMING"+env, "", "Transaction {}"), hook), want)
		})
	}
}

func TestFailedLaneRestartsAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		hook := failAt(Write, errDown, func(n int64) bool { return n == 3 })
		r.wait(r.start(jobOf("parallelism = 2", "splits = 2, pause = 100", "Staged {}"), hook), ledger.Finished)
		if starts := len(r.readBy[0]) + len(r.readBy[1]); starts != 3 {
			r.Errorf("the splits were begun by %v", r.readBy)
		}
		r.requireRows("Staged", 2, 6, false)
	})
}

func TestCheckpointThatHangsTimesOutAndIsRetried(t *testing.T) {
	withRig(t, func(r *rig) {
		hang := failAt(Prepare, nil, func(n int64) bool {
			if n == 1 {
				time.Sleep(time.Hour)
			}
			return false
		})
		r.wait(r.start(jobOf("checkpoint.timeout = 2000", "", "Transaction {}"), hang), ledger.Finished)
		time.Sleep(2 * time.Hour)
		r.requireRows("Transaction", 1, 6, false)
		if !strings.Contains(r.logs.String(), "took more than 2s") {
			r.Error("the timeout was not logged")
		}
	})
}

func TestPanicFailsTheJobInGoodOrder(t *testing.T) {
	for _, step := range []Step{Write, Claim, AddSplits} {
		withRig(t, func(r *rig) {
			result := r.wait(r.start(jobOf("", "", "Staged {}"), failAt(step, nil, func(int64) bool { panic("oops") })), ledger.Failed)
			if codeOf(result.Err) != diag.Internal || !result.Restorable {
				r.Errorf("got %+v", result)
			}
		})
	}
}

func TestFlushTimerServesOnlySinksThatWantLowLatency(t *testing.T) {
	for _, c := range []struct {
		env, sink string
		visibleAt time.Duration
	}{
		{"", "Upsert", 200 * time.Millisecond},
		{"sink.flush.interval = 1500", "Upsert", 1500 * time.Millisecond},
		{"sink.flush.interval = 0", "Upsert", 10 * time.Second},
		{"", "Staged", 10 * time.Second},
	} {
		withRig(t, func(r *rig) {
			p := r.start(jobOf("job.mode = STREAMING\n"+c.env, "unbounded = true", c.sink+" {}"), nil)
			time.Sleep(c.visibleAt - time.Millisecond)
			synctest.Wait()
			r.change(c.sink, func(t *target) { // under the lock, since the job writes to it later
				if len(t.rows) > 0 {
					r.Errorf("%+v: rows came early", c)
				}
			})
			time.Sleep(2 * time.Millisecond)
			r.requireRows(c.sink, 1, 6, false)
			if r.acked[0] != 6 {
				r.Errorf("%+v: the upstream was told of %d rows", c, r.acked[0])
			}
			p.cancel()
		})
	}
}

func TestMinPauseSpacesCheckpoints(t *testing.T) {
	withRig(t, func(r *rig) {
		r.finish(jobOf("checkpoint.interval = 10, min-pause = 5000", "rows = 400, pause = 100", "Staged {}"))
		if n := r.look("Staged").prepares; n < 4 || n > 6 {
			r.Errorf("20 seconds saw %d checkpoints", n)
		}
	})
}

func TestSinkThatWantsOneCheckpointGetsOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.finish(jobOf("", "splits = 3, late = 60000, pause = 9000", "Staged { one_checkpoint = true }"))
		if r.requireRows("Staged", 3, 6, false); r.look("Staged").prepares != 1 {
			r.Errorf("it got %d", r.look("Staged").prepares)
		}
	})
}

func TestUntimedSinkStillGetsItsSavepoint(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.start(jobOf("", "rows = 100, pause = 9000", "Staged { untimed = true }"), nil)
		time.Sleep(time.Minute)
		p.Savepoint()
		if result := r.wait(p, ledger.SavepointDone); r.look("Staged").prepares != 1 || total(result.Counts, ledger.Staged) != 12 {
			r.Errorf("%d checkpoints counted %+v", r.look("Staged").prepares, result.Counts)
		}
	})
}

func TestReadLimitHoldsForEachLane(t *testing.T) {
	for _, limit := range []string{"read_limit.rows_per_second = 100", "read_limit.bytes_per_second = 800"} {
		withRig(t, func(r *rig) {
			began := time.Now()
			r.finish(jobOf("parallelism = 2\n"+limit, "splits = 2, rows = 1000, chunk = 500", "Staged {}"))
			if took := time.Since(began); took < 9800*time.Millisecond || took > 10*time.Second {
				r.Errorf("%s: 1000 rows a lane took %s", limit, took)
			}
		})
	}
}

func TestSlowSinkHoldsTheReaderBack(t *testing.T) {
	withRig(t, func(r *rig) {
		const chunk = 50_000 // 400 kB
		p := r.start(jobOf("", fmt.Sprint("rows = 999999, chunk = ", chunk), "Append { delay = 60000 }"), nil)
		time.Sleep(30 * time.Second)
		if r.look("Append"); 8*(r.sent-chunk) > queueBytes {
			r.Errorf("the reader ran %d rows ahead", r.sent)
		}
		p.cancel()
	})
}

func TestChangeRunsBetweenTwoCheckpoints(t *testing.T) {
	for _, step := range []Step{Change, Record, Commit, Settle} {
		for nth := range int64(3) {
			withRig(t, func(r *rig) {
				hook := failAt(step, errDown, func(n int64) bool { return n == nth+1 })
				r.wait(r.start(jobOf("", "rows = 10, change_at = 4", "Transaction {}"), hook), ledger.Finished)
				if rows := r.look("Transaction").rows; len(rows) != 6 || rows[3] != 0 || rows[4] != 1 {
					r.Errorf("fault %d at %s: after a truncate before row 4 the target has %v", nth, step, rows)
				}
			})
		}
	}
}

func TestChangeThatASinkCannotFollowFailsTheJob(t *testing.T) {
	withRig(t, func(r *rig) {
		if result := r.wait(r.start(jobOf("", "change_at = 2", "Staged {}"), nil), ledger.Failed); codeOf(result.Err) != diag.SchemaChangeRefused {
			r.Errorf("got %v", result.Err)
		}
	})
}

func TestSecondTransactionalSinkIsAtLeastOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		text := jobOf("", "plugin_output = n", "Transaction { plugin_input = n, suffix = 2 }\nTransaction { plugin_input = n, strict = true }")
		r.wait(r.start(text, failAt(Record, errDown, func(n int64) bool { return n == 1 })), ledger.Finished)
		r.requireRows("Transaction", 1, 6, false)
		r.requireRows("Transaction2", 1, 6, true)
	})
}

func TestCancelDropsStateAndStagedWork(t *testing.T) {
	withRig(t, func(r *rig) {
		text := jobOf("", "rows = 100, pause = 3000", "Staged {}")
		p := r.start(text, nil)
		time.Sleep(time.Minute)
		p.cancel()
		result, target := r.wait(p, ledger.Canceled), r.look("Staged")
		if result.Restorable || len(target.staged)+len(target.rows) > 0 || total(result.Counts, ledger.Staged) > 0 {
			r.Errorf("got %+v and %+v", result, target)
		}
		if _, err := r.engine(nil).Admit(r.Context(), Request{Plan: r.plan(text), ID: testJob}); codeOf(err) != diag.JobCanceled {
			r.Errorf("a second run got %v", err)
		}
	})
}

func TestAdmissionRefusesWhatCouldRepeatRows(t *testing.T) {
	withRig(t, func(r *rig) {
		text := jobOf("", "", "Append {}")
		admit := func(text string, restore bool) (*Job, *diag.Code) {
			j, err := r.engine(nil).Admit(r.Context(), Request{Plan: r.plan(text), ID: testJob, Restore: restore, Secrets: &diag.Secrets{}})
			return j, codeOf(err)
		}
		expect := func(what string, text string, want *diag.Code) {
			if _, code := admit(text, true); code != want {
				r.Errorf("%s: got %v, want %s", what, code, want.ID)
			}
		}
		expect("an unknown id", text, diag.UnknownJob)
		first, _ := admit(text, false)
		expect("a running job", text, diag.JobRunning)
		first.engine.Hook = failAt(Write, errInjected, always)
		first.Run(r.Context())
		expect("another mode", jobOf("job.mode = STREAMING", "", "Append {}"), diag.JobChanged)
		for range 2 {
			if j, code := admit(text, false); code != nil || j.Run(r.Context()).State != ledger.Finished {
				r.Fatalf("running the id again got %v", code)
			}
		}
		r.requireRows("Append", 1, 6, false)
		expect("a finished job's id", jobOf("", "rows = 9", "Append {}"), diag.JobFinished)

		time.Sleep(History + time.Minute)
		expect("a pruned id", text, diag.UnknownJob)
	})
}

func TestStatusCountsUnsettledRowsOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.start(jobOf("checkpoint.interval = 2500", "rows = 20, pause = 1000", "Staged {}"), nil)
		time.Sleep(100 * time.Millisecond)
		for second := range int64(9) {
			if status, err := p.Status(r.Context()); err != nil || status.Rows != 2*second || status.Done != float64(second)/10 {
				r.Errorf("at %d s: %+v, %v", second, status, err)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestPreviewWritesAndAcknowledgesNothing(t *testing.T) {
	for source, want := range map[string]int{"splits = 900, rows = 4": 5, "rows = 3, unbounded = true": 3} {
		withRig(t, func(r *rig) {
			samples, err := Preview(r.Context(), r.plan(jobOf("job.mode = STREAMING", source, "Append {}")), 5, time.Second, slog.New(slog.DiscardHandler))
			target := r.look("Append")
			if err != nil || !slices.EqualFunc(samples, []int{want}, func(s *Sample, n int) bool { return s.rows == n }) || r.sent > 8 {
				r.Errorf("%s: got %+v, %v after reading %d rows", source, samples[0], err, r.sent)
			}
			if len(target.rows)+target.cleared+len(r.acked) > 0 {
				r.Errorf("%s: the target is %+v", source, target)
			}
		})
	}
}

func TestBadRowLimitCountsAllLanesAndRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		const source = "splits = 2, rows = 6, bad_every = 2, pause = 100"
		if failed := r.wait(r.start(jobOf("", source, "Staged {}"), nil), ledger.Failed); !strings.Contains(failed.Err.Error(), "table numbers, row at somewhere") {
			r.Errorf("with no limit set, a bad row gave %v", failed.Err)
		}
		// The job resumes with a dead-letter sink added. Each lane alone is within the limit.
		withLimit := func(n int) string {
			return jobOf(fmt.Sprint("parallelism = 2, bad_rows.limit = ", n), source, "Staged {}, Staged { dead_letter = true, suffix = Letters }")
		}
		for range 2 {
			if failed := r.wait(r.start(withLimit(5), nil), ledger.Failed); codeOf(failed.Err) != diag.TooManyBadRows || len(r.look("Staged").rows) > 0 {
				r.Errorf("six bad rows gave %v", failed.Err)
			}
		}
		r.finish(withLimit(6))
		if r.requireRows("Staged", 2, 6, false); len(r.look("StagedLetters").rows) != 6 {
			r.Errorf("the dead letters are %v", r.look("StagedLetters").rows)
		}
	})
}
