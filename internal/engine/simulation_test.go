package engine

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

var seeds = flag.Int("seeds", 150, "how many seeded fault schedules to simulate")

type fault string

const (
	crash     fault = "crash"      // the process does nothing more
	lostReply fault = "lost reply" // the step fails, whether or not it took effect
	freeze    fault = "freeze"     // the process stands still, is overtaken, and wakes
	stall     fault = "stall"      // one goroutine stands still past the checkpoint timeout, and wakes
	savepoint fault = "savepoint"
)

var faults = []fault{crash, lostReply, freeze, stall, savepoint}

// scenario is one job under one schedule of faults.
type scenario struct {
	sinks    []string
	periodic bool
	source   string
	// badRows makes the source meet one bad row with each good one.
	badRows bool
	// strike says which fault, if any, happens at a point. Calls take turns.
	strike func(Point) fault
	random *rand.Rand
}

const simSplits, simRows = 3, 6

var sinkSets = [][]string{{"Staged"}, {"Transaction"}, {"Upsert"}, {"Staged", "Transaction", "Upsert", "Append"}}

func (s *scenario) text(lanes int) string {
	env := fmt.Sprintf("parallelism = %d, checkpoint.timeout = 5000, job.retry.times = 2, job.retry.interval.seconds = 1", lanes)
	pause := 6000 // a checkpoint falls inside most splits
	if s.periodic {
		env, pause = env+", checkpoint.interval = 1000", 600
	}
	sinks := strings.Join(s.sinks, " { plugin_input = n }\n") + " { plugin_input = n }"
	source := s.source
	if s.badRows {
		env, source = env+", bad_rows.limit = 18", source+"\nbad_every = 1"
		sinks += "\nStaged { dead_letter = true, suffix = Letters }"
	}
	return fmt.Sprintf("env { %s }\nsource { Numbers { plugin_output = n, splits = %d, rows = %d, pause = %d\n%s } }\nsink {\n%s\n}",
		env, simSplits, simRows, pause, source, sinks)
}

// simulation starts process after process until one finishes the job.
type simulation struct {
	*rig
	*scenario
	turn   sync.Mutex
	asleep []chan struct{} // closing one wakes a frozen process
}

func (s *scenario) run(t *testing.T) {
	withRig(t, func(r *rig) {
		sim := &simulation{rig: r, scenario: s}
		result := sim.untilFinished()
		sim.turn.Lock()
		for _, wake := range sim.asleep {
			close(wake)
		}
		sim.asleep = nil
		sim.turn.Unlock()
		r.processes.Wait()
		time.Sleep(time.Hour) // abandoned attempts wake too
		sim.check(result)
	})
}

func (s *simulation) untilFinished() Result {
	for {
		s.turn.Lock()
		lanes := 1 + s.random.IntN(3)
		s.turn.Unlock()
		p, frozen := s.admit(s.text(lanes), nil), make(chan struct{})
		p.engine.Hook = s.hook(p, frozen)
		select {
		case result := <-s.launch(p).result:
			if result.State == ledger.Finished {
				return result
			}
			if result.Err != nil && !errors.Is(result.Err, errInjected) && codeOf(result.Err) != diag.CheckpointTimeout && codeOf(result.Err) != diag.SavepointFailed {
				s.Fatalf("the job failed by itself: %v", result.Err)
			}
		case <-frozen:
			time.Sleep(time.Millisecond) // its other goroutines run into the freeze
		}
	}
}

var errInjected = errors.New("an injected fault")

func (s *simulation) hook(p *process, frozen chan struct{}) Hook {
	var dead bool
	var wake chan struct{}
	return func(at Point) error {
		s.turn.Lock()
		var f fault
		if !dead && wake == nil {
			f = s.strike(at)
			if len(s.asleep) > 0 && s.random.IntN(25) == 0 && at.Step != Initialize {
				close(s.asleep[0])
				s.asleep = s.asleep[1:]
			}
		}
		// Only the job's lock keeps a save mode from running late, and we took none.
		if at.Step == Initialize && !at.After && (f == freeze || f == stall) {
			f = crash
		}
		if f == freeze {
			wake = make(chan struct{})
			s.asleep = append(s.asleep, wake)
			close(frozen)
		}
		dead = dead || f == crash
		failed, asleep, nap := dead, wake, time.Duration(6000+s.random.IntN(9000))*time.Millisecond
		s.turn.Unlock()

		switch {
		case failed:
			return errInjected
		case asleep != nil:
			<-asleep
		case f == lostReply:
			return diag.Transient(errInjected)
		case f == stall:
			time.Sleep(nap)
		case f == savepoint:
			p.Savepoint()
		}
		return nil
	}
}

func (s *simulation) check(result Result) {
	for _, sink := range s.sinks {
		s.requireRows(sink, simSplits, simRows, sink == "Upsert" || sink == "Append")
	}
	if slices.Contains(s.sinks, "Upsert") {
		for split := range int64(simSplits) {
			if got, want := s.look("Upsert").latest[split], split*splitSpan+simRows-1; got != want {
				s.Errorf("an old write won: key %d ends at %d, want %d", split, got, want)
			}
		}
	}
	read, written := total(result.Counts, ledger.Read), total(result.Counts, ledger.Written)
	if s.badRows {
		s.requireRows("StagedLetters", simSplits, simRows, false)
		written -= total(result.Counts, ledger.Unreadable)
	}
	if read != simSplits*simRows || written != read*int64(len(s.sinks)) {
		s.Errorf("the counts are %+v", result.Counts)
	}
}

func TestOneFaultAtEveryStepLosesAndRepeatsNothing(t *testing.T) {
	type moment struct {
		step  Step
		after bool
	}
	for _, sinks := range sinkSets {
		for _, periodic := range []bool{true, false} {
			if !periodic && sinks[0] != "Staged" {
				continue // only staged work is held to the end
			}
			t.Run(fmt.Sprintf("%s periodic=%t", strings.Join(sinks, "+"), periodic), func(t *testing.T) {
				t.Parallel()
				seen := map[moment]int{}
				var moments []moment
				clean := scenario{sinks: sinks, periodic: periodic, random: rand.New(rand.NewPCG(1, 1)), strike: func(p Point) fault {
					m := moment{p.Step, p.After}
					if seen[m]++; seen[m] == 1 {
						moments = append(moments, m)
					}
					return ""
				}}
				clean.run(t)
				for i, m := range moments {
					for _, f := range faults {
						t.Run(fmt.Sprintf("%s at %s after=%t", f, m.step, m.after), func(t *testing.T) {
							s, countdown := clean, min(seen[m], 2)
							s.random = rand.New(rand.NewPCG(uint64(i), 2))
							s.strike = func(p Point) fault {
								if (moment{p.Step, p.After}) == m {
									if countdown--; countdown == 0 {
										return f
									}
								}
								return ""
							}
							s.run(t)
						})
					}
				}
			})
		}
	}
}

// Faults that follow each other also strike recovery itself.
func TestSeededStormsOfFaultsLoseAndRepeatNothing(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			left := 2 + random.IntN(8)
			s := scenario{
				sinks: sinkSets[min(seed%6, len(sinkSets)-1)], periodic: random.IntN(3) > 0, random: random, badRows: seed%5 == 0,
				source: []string{"", "opaque = true", "phased = true", "late = 700"}[random.IntN(4)],
				strike: func(p Point) fault {
					odds := 25
					if slices.Contains([]Step{Record, Commit, Publish, Settle, Drop, Drain, Finish, Stop}, p.Step) {
						odds = 6
					}
					if left == 0 || random.IntN(odds) > 0 {
						return ""
					}
					left--
					return faults[random.IntN(len(faults))]
				},
			}
			s.run(t)
		})
	}
}
