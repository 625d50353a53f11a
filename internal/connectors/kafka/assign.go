package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// watchEvery is how often a reader checks that its topics are still those it began with.
const watchEvery = 10 * time.Second

var errMoved = errors.New("the partition changed while it was read")

func (r *reader) describe(ctx context.Context, cursors []*cursor) (map[string]topicInfo, error) {
	names := map[string]bool{}
	for _, c := range cursors {
		names[c.Topic] = true
	}
	return r.client.topics(ctx, slices.Collect(maps.Keys(names)), false)
}

// assign checks that each cursor's offset exists, and has the client fetch from there.
func (r *reader) assign(ctx context.Context, cursors []*cursor) error {
	topics, err := r.describe(ctx, cursors)
	if err != nil {
		return err
	}
	var present []partition
	for _, c := range cursors {
		if _, exists := topics[c.Topic].leaders[c.Number]; exists {
			present = append(present, c.partition)
		} else if err := r.await(c); err != nil {
			return err
		}
	}
	first, err := r.client.offsetsAt(ctx, present, logStart, false)
	if err != nil {
		return err
	}
	last, err := r.client.offsetsAt(ctx, present, logEnd, false)
	if err != nil {
		return err
	}
	offsets := map[string]map[int32]kgo.Offset{}
	for _, p := range present {
		c := r.cursors[p]
		if err := r.checkRange(c, idText(topics[p.Topic].id), first[p], last[p]); err != nil {
			return err
		}
		if err := c.pass(connector.Chunk{}); err != nil || c.finished() {
			r.finish(c, err)
			continue
		}
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number] = kgo.NoResetOffset().At(c.at.Next).WithEpoch(c.at.Epoch)
		c.assigned, c.awaited = true, false
	}
	r.client.AddConsumePartitions(offsets)
	return nil
}

// await lets an endless job outlive a topic that only a pattern took.
func (r *reader) await(c *cursor) error {
	gone := codeNoSuchTopic.Errorf("%s no longer exists; it was read up to offset %d", c.partition, c.at.Next)
	if c.bounded() || slices.ContainsFunc(r.takers(c.Topic), func(t *subscription) bool { return !t.isPattern }) {
		return diag.Transient(gone.Fix("create the topic again, or restore the job without it")) // a broker that has just started may not know it yet
	}
	if gone.Warning = true; !c.awaited {
		diag.Log(r.env.Log, gone.Fix("nothing, if the topic was deleted on purpose"))
	}
	c.awaited = true
	return nil
}

// checkRange refuses a cursor whose messages are gone, or moves it if the job allows that.
func (r *reader) checkRange(c *cursor, topicID string, first, last int64) error {
	var lost *diag.Error
	next, allowed := first, r.reset == earliest || r.looking
	switch {
	case c.replacedBy(topicID):
		lost = codeOffsetsLost.Errorf("topic %s was deleted and created again; %s was read up to offset %d", c.Topic, c.partition, c.at.Next)
	case c.at.Next > last:
		lost = codeOffsetsLost.Errorf("%s ends at offset %d, and the job is at %d", c.partition, last, c.at.Next)
	case c.finished():
	case c.at.Next < first:
		allowed = allowed || c.Oldest && c.at.Next == c.Start
		lost = codeOffsetsLost.Errorf("%s starts at offset %d, and the job is at %d: up to %d messages were removed unread", c.partition, first, c.at.Next, first-c.at.Next)
	case c.End > last:
		lost, next = codeOffsetsLost.Errorf("%s ends at offset %d, and ended at %d when the job began", c.partition, last, c.End), c.at.Next
	}
	if lost != nil {
		if lost.Warning = allowed; !lost.Warning {
			return lost.Fix("to go on from the oldest message, set auto.offset.reset = earliest in kafka.config")
		}
		diag.Log(r.env.Log, lost.Fix("the job goes on from offset %d", next))
		c.at.Next, c.at.Epoch, c.End = next, -1, min(c.End, last)
	}
	if topicID != "" {
		c.at.TopicID = topicID
	}
	return nil
}

// reassign answers a failed fetch. If the partition's state explains it and the job may
// go on, it does. Otherwise the lane starts again.
func (r *reader) reassign(ctx context.Context, c *cursor, cause error) error {
	failure := r.explain("fetch "+c.String(), cause)
	if !isAny(cause, errMoved, kerr.OffsetOutOfRange, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition, kerr.InconsistentTopicID) {
		return failure
	}
	before := c.at
	r.release(c)
	if err := r.assign(ctx, []*cursor{c}); err != nil || c.at != before || c.awaited {
		return err
	}
	return failure
}

// watch notices what fetching does not report: brokers that cannot be reached, topics that
// went or came back, and the end of a bounded split that has no message at it.
func (r *reader) watch(ctx context.Context, quiet bool) error {
	if len(r.cursors) == 0 || (!quiet || r.endless) && time.Since(r.watched) < watchEvery {
		return nil
	}
	r.watched = time.Now()
	cursors := slices.Collect(maps.Values(r.cursors))
	topics, err := r.describe(ctx, cursors)
	if r.endless && diag.IsTransient(err) {
		if !r.offline {
			diag.Log(r.env.Log, diag.Retrying.Warnf("wait for the brokers: %w", err))
		}
		r.offline = true
		return nil
	}
	if r.offline = false; err != nil {
		return err
	}
	var moved []*cursor
	for _, c := range cursors {
		topic := topics[c.Topic]
		switch _, exists := topic.leaders[c.Number]; {
		case exists != c.assigned || c.replacedBy(idText(topic.id)):
			r.release(c)
			moved = append(moved, c)
		case quiet && c.bounded():
			if err := r.seekEnd(ctx, c, topic); err != nil {
				return err
			}
		}
	}
	if len(moved) == 0 {
		return nil
	}
	return r.assign(ctx, moved)
}

// seekEnd finishes a bounded cursor if compaction has left no message between it and its
// end. The client steps over such offsets without a word, so this fetches them itself.
func (r *reader) seekEnd(ctx context.Context, c *cursor, topic topicInfo) error {
	for next := c.at.Next; next < c.End; {
		raw, err := r.fetchOnce(ctx, c, topic, next)
		if raw == nil {
			return err
		}
		options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: next, IsolationLevel: r.isolationLevel()}
		fetched, after := kgo.ProcessFetchPartition(options, raw, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || len(fetched.Records) > 0 && fetched.Records[0].Offset < c.End {
			return nil //nolint:nilerr // the client's own fetch meets the same
		}
		if after == next {
			if !r.isEmptyTail(ctx, c, raw, next) {
				return nil
			}
			after = c.End
		}
		next = after
	}
	c.at.Next = c.End
	r.finish(c, c.pass(connector.Chunk{}))
	return nil
}

// isEmptyTail reports whether a response without batches proves that the log has none up to
// the cursor's end. It does not if they could be in tiered storage that was slow to answer.
func (r *reader) isEmptyTail(ctx context.Context, c *cursor, raw *kmsg.FetchResponseTopicPartition, next int64) bool {
	if len(raw.RecordBatches) > 0 || raw.HighWatermark < c.End || r.committedOnly() && raw.LastStableOffset < c.End {
		return false
	}
	local, err := r.client.offsetsAt(ctx, []partition{c.partition}, localLogStart, false)
	return errors.Is(err, kerr.UnsupportedVersion) || err == nil && local[c.partition] <= next
}

// fetchOnce fetches from an offset. It returns nil if the broker has held the answer back.
func (r *reader) fetchOnce(ctx context.Context, c *cursor, topic topicInfo, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	what := "fetch " + c.String()
	if topic.leaders[c.Number] < 0 {
		return nil, r.explain(what, kerr.LeaderNotAvailable)
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = c.Number, offset, 64<<10
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel, request.SessionEpoch = p.PartitionMaxBytes, r.isolationCode(), -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.Topic, TopicID: topic.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	response, err := request.RequestWith(ctx, r.client.Broker(int(topic.leaders[c.Number])))
	if err != nil || response.ThrottleMillis > 0 || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, r.explain(what, err)
	}
	return &response.Topics[0].Partitions[0], nil
}
