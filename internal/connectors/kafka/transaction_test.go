package kafka

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

// exact is an EXACTLY_ONCE sink of the rows 0 to 9, with a topic of its own.
type exact struct {
	*outlet
	topic string
}

func (r *rig) exact(options string) exact {
	topic := r.Topic(1)
	rows := []string{"[0]", "[1]", "[2]", "[3]", "[4]", "[5]", "[6]", "[7]", "[8]", "[9]"}
	return exact{r.outlet("fields { id = int }", rows, "topic = %s, format = text, semantics = EXACTLY_ONCE, transaction_prefix = %[1]s\n%s", topic, options), topic}
}

func attempt(n int64, settled, pending connector.Token) connector.Lane {
	return connector.Lane{Epoch: connector.Epoch{Generation: 1, Attempt: n}, Settled: settled, Pending: pending}
}

// prepare writes one row, and prepares a checkpoint of the same number.
func (e exact) prepare(w *writer, row int) connector.Token {
	e.Helper()
	e.check(w.Write(e.Context(), e.rows.Slice(row, row+1)))
	token, err := w.Prepare(e.Context(), int64(row))
	e.check(err)
	return token
}

func (e exact) commit(w *writer, row int) connector.Token {
	e.Helper()
	token := e.prepare(w, row)
	e.check(w.Commit(e.Context(), token))
	return token
}

func (e exact) expectRolledBack(w *writer, token connector.Token) {
	e.Helper()
	if err := w.Commit(e.Context(), token); !errors.Is(err, connector.ErrRolledBack) {
		e.Fatalf("got %v, want a rollback", err)
	}
}

func TestOneMessageCommitsOnceAndAnEmptyCheckpointNeedsNoTransaction(t *testing.T) {
	e := newRig(t).exact("")
	w := e.open(attempt(1, nil, nil))
	token := e.prepare(w, 1)
	e.expect(e.Values(e.topic))
	e.check(errors.Join(w.Commit(t.Context(), token), w.Commit(t.Context(), token)))
	if empty, err := w.Prepare(t.Context(), 2); empty != nil || err != nil {
		t.Errorf("an empty checkpoint gave %q, %v", empty, err)
	}
	e.commit(w, 3)
	e.expect(e.consume(e.topic, "%s"), "1\n", "3\n")
}

func TestRecoveryLearnsWhetherATransactionCommittedAndFencesItsOwner(t *testing.T) {
	e := newRig(t).exact("")
	first := e.open(attempt(1, nil, nil))
	lost := e.prepare(first, 1)
	second := e.open(attempt(2, nil, lost))
	e.expectRolledBack(second, lost)
	if first.Commit(t.Context(), lost) == nil {
		t.Error("a woken predecessor committed")
	}
	kept := e.commit(second, 1)
	third := e.open(attempt(3, nil, kept))
	e.check(third.Commit(t.Context(), kept))
	lost = e.prepare(third, 2)
	fourth := e.open(attempt(4, kept, lost))
	e.expectRolledBack(fourth, lost)
	err := third.Write(t.Context(), e.rows)
	if _, more := third.Prepare(t.Context(), 3); !diag.IsTransient(errors.Join(err, more)) {
		t.Errorf("a woken predecessor prepared with %v", errors.Join(err, more))
	}
	e.commit(fourth, 2)
	_, err = e.tryOpen(attempt(3, kept, nil))
	e.expectCode(err, diag.Fenced, "newer attempt")
	e.commit(fourth, 3)
	e.expect(e.Values(e.topic), "1", "2", "3")
}

func TestAPredecessorThatOpensLateOnlyCostsARetry(t *testing.T) {
	e := newRig(t).exact("")
	successor := e.open(attempt(2, nil, nil))
	token := e.prepare(successor, 1)
	e.prepare(e.open(attempt(1, nil, nil)), 9) // the ledger would refuse its record
	if err := successor.Commit(t.Context(), token); !diag.IsTransient(err) {
		t.Fatalf("the commit gave %v", err)
	}
	retry := e.open(attempt(3, nil, token))
	e.expectRolledBack(retry, token)
	e.commit(retry, 1)
	e.expect(e.Values(e.topic), "1")
}

func TestATransactionThatTimedOutIsRolledBackWhole(t *testing.T) {
	e := newFakeRig(t).exact("kafka.config { transaction.timeout.ms = 1 }")
	w := e.open(attempt(1, nil, nil))
	e.check(w.Write(t.Context(), e.rows))
	time.Sleep(100 * time.Millisecond)
	err := w.Write(t.Context(), e.rows)
	if err == nil {
		var token connector.Token
		if token, err = w.Prepare(t.Context(), 1); err == nil {
			err = w.Commit(t.Context(), token)
		}
	}
	if !diag.IsTransient(err) || diag.From(err, nil).Code != codeKafkaRefused {
		t.Errorf("got %v", err)
	}
	e.open(attempt(2, nil, nil))
	e.expect(e.Values(e.topic))
	_, err = e.exact("kafka.config { transaction.timeout.ms = 99000000 }").tryOpen(attempt(1, nil, nil))
	e.expectCode(err, codeKafkaRefused, "INVALID_TRANSACTION_TIMEOUT")
}

func TestRecoveryWaitsForAMarkerThatIsStillBeingWritten(t *testing.T) {
	e := newFakeRig(t).exact("")
	token := e.commit(e.open(attempt(1, nil, nil)), 1)
	e.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ConcurrentTransactions, Count: 2})
	w := e.open(attempt(2, nil, token))
	e.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.UnstableOffsetCommit, Count: 2})
	e.check(w.Commit(t.Context(), token))
}

func TestAPendingTransactionIsResolvedAfterTheOptionsChange(t *testing.T) {
	r := newRig(t)
	e := r.exact("")
	w := e.open(attempt(1, nil, nil))
	kept := e.commit(w, 1)
	r.check(r.exact("").open(attempt(2, nil, kept)).Commit(t.Context(), kept))
	lost := e.prepare(e.open(attempt(3, kept, nil)), 2)
	e.expectRolledBack(r.outlet(pairs, numbered(1), "topic = %s", e.topic).open(attempt(4, kept, lost)), lost)
	e.Send(e.topic, 0, "not held up")
	e.expect(e.Values(e.topic), "1", "not held up")
}

func TestAMarkerThatIsBehindOrMayHaveExpiredStopsTheJob(t *testing.T) {
	r := newRig(t)
	e := r.exact("")
	settled, err := storedToken.Decode(e.commit(e.open(attempt(1, nil, nil)), 1))
	r.check(err)
	settled.Checkpoint++
	_, err = e.tryOpen(attempt(2, storedToken.Encode(settled), nil))
	r.expectCode(err, diag.TargetBehind, "committed 2")

	settled.ID, settled.Prepared = kafkatest.Name(), time.Now().AddDate(0, -2, 0).Unix()
	old := storedToken.Encode(settled)
	r.expectCode(e.open(attempt(2, nil, old)).Commit(t.Context(), old), codeTransactionUnknown, "expired")
	e.expectRolledBack(r.outlet(pairs, numbered(1), "topic = %s", e.topic).open(attempt(3, nil, old)), old)
	r.expectSaid("may be repeated")
}

func TestAnImportedSavepointTakesOverFromItsAncestor(t *testing.T) {
	e := newRig(t).exact("")
	saved := e.commit(e.open(attempt(1, nil, nil)), 1)
	heir := func(incarnation string, settled connector.Token) connector.Lane {
		ancestors := []connector.Life{{Incarnation: "0123456789", Generation: 1}}
		return connector.Lane{Job: connector.Job{ID: 7, Incarnation: incarnation, Ancestors: ancestors}, Epoch: connector.Epoch{Generation: 2, Attempt: 1}, Settled: settled}
	}
	own := e.commit(e.open(heir("aaaaaaaaaa", saved)), 2)
	if e.said("WARN") {
		t.Errorf("a plain import warns: %s", &e.logged)
	}
	_, err := e.tryOpen(attempt(2, saved, nil))
	e.expectCode(err, diag.JobMoved, "restored")

	e.commit(e.open(heir("bbbbbbbbbb", saved)), 2)
	e.expectSaid("SAVEPOINT_OVERTAKEN")
	_, err = e.tryOpen(heir("aaaaaaaaaa", own))
	e.expectCode(err, diag.JobMoved, "restored")
}

func TestRecoveryAsksForALanesFirstMarkerByName(t *testing.T) {
	r := newFakeRig(t)
	e := r.exact("")
	pending := e.commit(e.open(attempt(1, nil, nil)), 1)
	// Asked for all of a group's offsets, a broker leaves out a partition that has only a pending one.
	unshown := true
	r.Fake.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		unshown = unshown && request.(*kmsg.OffsetFetchRequest).Topics == nil
		return request.ResponseKind(), nil, unshown
	})
	r.check(e.open(attempt(2, nil, pending)).Commit(t.Context(), pending))
}

func TestAProducerThatTheBrokersHaveForgottenCostsOnlyARetry(t *testing.T) {
	for name, fault := range map[string]kfake.Fault{
		"its transactional id expired": {Keys: []kmsg.Key{kmsg.AddPartitionsToTxn}, Err: kerr.InvalidProducerIDMapping},
		"its producer id expired":      {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnknownProducerID},
		"its sequence is unknown":      {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.OutOfOrderSequenceNumber},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFakeRig(t)
			e := r.exact("")
			w := e.open(attempt(1, nil, nil))
			settled := e.commit(w, 1)
			r.Fake.Fault(fault)
			err := w.Write(t.Context(), e.rows.Slice(2, 3))
			if err == nil {
				_, err = w.Prepare(t.Context(), 2)
			}
			if !diag.IsTransient(err) {
				t.Fatalf("got %v, want a retry", err)
			}
			e.commit(e.open(attempt(2, settled, nil)), 2)
			r.expect(r.Values(e.topic), "1", "2")
		})
	}
}
