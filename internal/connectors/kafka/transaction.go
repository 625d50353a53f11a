package kafka

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// transaction is a lane's series of Kafka transactions.
//
// Kafka cannot say whether a transaction committed, so each also commits a marker: an
// offset, in a group named like the transactional id, whose note is the checkpoint's
// [mark]. Recovery takes the id, which aborts whatever is open under it, and reads the marker.
//
// The brokers give the id to whoever asked last, and that may be a predecessor that has
// woken. It can then abort a transaction, which the lane retries. It cannot commit one,
// since a commit follows a record in the ledger, and the ledger refuses its epoch.
type transaction struct {
	client *client
	id     string
	lane   connector.Lane
	// producer and epoch are those that the id was taken with. The marker is sent under
	// them, so it is refused if anything has aborted a part of the transaction since.
	producer int64
	epoch    int16
	// home is the topic whose first partition the marker is an offset of.
	home string
	open bool
}

func openTransaction(ctx context.Context, c *client, id string, lane connector.Lane, log *slog.Logger) (*transaction, error) {
	t := &transaction{client: c, id: id, lane: lane}
	// Looking first keeps an attempt that is long overtaken from disturbing its successor.
	last, _, err := c.marker(ctx, id)
	if err != nil {
		return nil, err
	}
	if objection := t.judge(last); objection != nil && objection.Code != diag.TargetBehind && !objection.Warning {
		return nil, objection
	}
	if t.producer, t.epoch, err = c.fence(ctx, id); err != nil {
		return nil, err
	}
	pending, err := storedToken.Decode(lane.Pending)
	if err != nil {
		return nil, err
	}
	if last, t.home, err = c.finalMarker(ctx, id, pending.Home); err != nil {
		return nil, err
	}
	if objection := t.judge(last); objection != nil && objection.Warning {
		diag.Log(log, objection)
	} else if objection != nil {
		return nil, objection
	}
	return t, nil
}

// judge compares the lane's marker with the last commit that its ledger knows of.
func (t *transaction) judge(last *mark) *diag.Error {
	settled, err := storedToken.Decode(t.lane.Settled)
	if err != nil {
		return diag.From(err, diag.StateDamaged)
	}
	if settled.ID != t.id {
		settled = token{} // transaction_prefix has changed
	}
	job := t.lane.Job
	switch {
	case last == nil:
		if settled.ID != "" && time.Since(time.Unix(settled.Prepared, 0)) < shortestRetention {
			return diag.TargetBehind.Warnf("the marker of checkpoint %d is gone from group %s", settled.Checkpoint, t.id).
				Fix("if its topic was deleted, or these are other brokers, the messages sent so far are not there")
		}
	case *last == settled.mark:
	case last.Life == settled.Life && last.Checkpoint < settled.Checkpoint:
		return diag.TargetBehind.Errorf("the marker in group %s is at checkpoint %d, and the job has committed %d", t.id, last.Checkpoint, settled.Checkpoint).
			Fix("the brokers have lost commits; to go on with that gap, resume with another transaction_prefix")
	case last.Life == job.Incarnation:
		if last.epoch().Compare(t.lane.Epoch) > 0 {
			return diag.Fenced.Errorf("the transactional id %s belongs to a newer attempt", t.id)
		}
	case settled.Life == job.Incarnation || len(job.Ancestors) == 0:
		return diag.JobMoved.Errorf("the job's savepoint was restored on another machine or under another id, and that job has sent messages since").
			Fix("take a savepoint there and restore that")
	default:
		return diag.SavepointOvertaken.Warnf("lane %d went on elsewhere after this savepoint, so its topics may get some messages again", t.lane.Index)
	}
	return nil
}

// begin opens a transaction for a message to a topic, unless one is open or t is nil.
func (t *transaction) begin(topic string) error {
	if t == nil || t.open {
		return nil
	}
	t.open, t.home = true, cmp.Or(t.home, topic)
	return t.client.explain("begin transaction "+t.id, t.client.BeginTransaction())
}

// prepare adds the marker to the open transaction. Without one there is no token.
func (t *transaction) prepare(ctx context.Context, checkpoint int64) (connector.Token, error) {
	if t == nil || !t.open {
		return nil, nil
	}
	m := mark{t.lane.Job.Incarnation, t.lane.Epoch.Generation, t.lane.Epoch.Attempt, checkpoint}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = t.id, t.id, t.producer, t.epoch
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = checkpoint, new(string(storedMark.Encode(m)))
	put := kmsg.NewPtrTxnOffsetCommitRequest()
	put.TransactionalID, put.Group, put.ProducerID, put.ProducerEpoch = t.id, t.id, t.producer, t.epoch
	put.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.home, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	err := t.client.try(ctx, "add the marker to transaction "+t.id, func() error {
		added, err := add.RequestWith(ctx, t.client)
		if err == nil {
			err = kerr.ErrorForCode(added.ErrorCode)
		}
		if err != nil {
			return err
		}
		stored, err := put.RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		if len(stored.Topics) != 1 || len(stored.Topics[0].Partitions) != 1 {
			return kerr.UnknownServerError
		}
		return kerr.ErrorForCode(stored.Topics[0].Partitions[0].ErrorCode)
	})
	if err != nil {
		return nil, err
	}
	return storedToken.Encode(token{m, t.id, time.Now().Unix(), t.home}), nil
}

func (t *transaction) commit(ctx context.Context) error {
	if !t.open {
		return nil
	}
	t.open = false
	return t.client.explain("commit transaction "+t.id, t.client.EndTransaction(ctx, kgo.TryCommit))
}

// fence takes the client's transactional id. When it returns, every earlier transaction
// under that id has committed or never will.
func (c *client) fence(ctx context.Context, id string) (producer int64, epoch int16, err error) {
	err = c.try(ctx, "take the transactional id "+id, func() (err error) {
		producer, epoch, err = c.ProducerID(ctx)
		return err
	})
	return producer, epoch, err
}

// finalMarker is [client.marker] for a group whose id has been fenced. It waits for a marker
// that has committed and is not shown yet. A first one is only noticed if its topic is named.
func (c *client) finalMarker(ctx context.Context, group, home string) (*mark, string, error) {
	if home != "" {
		if _, err := c.committed(ctx, group, true, partition{Topic: home}); err != nil {
			return nil, "", err
		}
	}
	return markerIn(c.committed(ctx, group, true))
}

// marker returns a group's marker and the topic that it is kept under, or nil.
func (c *client) marker(ctx context.Context, group string) (*mark, string, error) {
	return markerIn(c.committed(ctx, group, false))
}

func markerIn(commits map[partition]commit, err error) (*mark, string, error) {
	for at, commit := range commits {
		if commit.note != "" && err == nil {
			m, err := storedMark.Decode([]byte(commit.note))
			return &m, at.Topic, err
		}
	}
	return nil, "", err
}

// shortestRetention is how long a marker is trusted to last if the brokers do not say. It
// is their default before Kafka 2.0, and seven days since.
const shortestRetention = 24 * time.Hour

// outcome says whether an earlier attempt's transaction committed, as Commit does.
// Its id must have been fenced.
func (c *client) outcome(ctx context.Context, t token) error {
	last, _, err := c.finalMarker(ctx, t.ID, t.Home)
	switch {
	case err != nil:
		return err
	case last == nil:
		if age := time.Since(time.Unix(t.Prepared, 0)); age >= c.offsetRetention(ctx) {
			return codeTransactionUnknown.Errorf("the transaction of checkpoint %d ended %s ago, and its marker in group %s may have expired", t.Checkpoint, age.Round(time.Hour), t.ID)
		}
	case *last == t.mark:
		return nil
	case last.Life == t.Life && last.epoch().Compare(t.epoch()) > 0:
		return diag.Fenced.Errorf("the transactional id %s belongs to a newer attempt", t.ID)
	}
	return connector.ErrRolledBack
}

func (c *client) offsetRetention(ctx context.Context) time.Duration {
	minutes := c.brokerSetting(ctx, "offsets.retention.minutes", int64(shortestRetention/time.Minute))
	return time.Duration(min(minutes, 100*365*24*60)) * time.Minute
}
