package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/assert"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

func (r *rig) commit(group, topic string, partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	r.check(r.Admin.CommitAllOffsets(r.Context(), group, offsets))
}

func (r *rig) trim(topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	_, err := r.Admin.DeleteRecords(r.Context(), offsets)
	r.check(err)
}

func TestEachStartModeStartsWhereItSays(t *testing.T) {
	r := newRig(t)
	topic, group, began := r.Topic(2), kafkatest.Name(), time.Now().Add(-time.Hour).UnixMilli()
	for i := range int64(6) {
		r.Produce(&kgo.Record{Topic: topic, Partition: int32(i % 2), Value: fmt.Append(nil, i), Timestamp: time.UnixMilli(began + i)})
	}
	r.commit(group, topic, 0, 2)
	for options, want := range map[string]string{
		"start_mode = earliest": "0 2 4 1 3 5",
		"start_mode = latest":   "",
		"":                      "4",
		"kafka.config { auto.offset.reset = earliest }":                                                                   "4 1 3 5",
		fmt.Sprintf("start_mode = timestamp, start_mode.timestamp = %d", began+3):                                         "4 3 5",
		fmt.Sprintf("start_mode = timestamp, start_mode.timestamp = %d", began+5):                                         "5",
		fmt.Sprintf("start_mode = TIMESTAMP, start_mode.timestamp = %d, start_mode.end_timestamp = %d", began+1, began+4): "2 1 3",
		fmt.Sprintf(`start_mode = specific_offsets, start_mode.offsets { "%s-1" = 1 }`, topic):                            "4 3 5",
	} {
		if got := strings.Join(r.batch("topic = %s, consumer.group = %s\n%s", topic, group, options), " "); got != want {
			t.Errorf("%q gave %q, want %q", options, got, want)
		}
	}
	r.expectSaid("starts after the 3 that are there")
	r.expectCode(r.newFlow().readAll(r.source("", "topic = %s, consumer.group = %s, kafka.config { auto.offset.reset = none }", topic, group)), codeOffsetsLost, topic+"-1")
	r.expectCode(r.newFlow().readAll(r.source("", `topic = %s, start_mode = specific_offsets, start_mode.offsets { "%[1]s-1" = 9 }`, topic)), codeOffsetsLost, "ends at offset 3")
	r.expectCode(r.newFlow().readAll(r.source("", `topic = %s, start_mode = specific_offsets, start_mode.offsets { "%[1]s-2" = 0 }`, topic)), codeNoSuchTopic, topic+"-2")
	r.expectCode(r.source("", "topic = %s-absent", topic).Probe(t.Context()), codeNoSuchTopic, "-absent")
}

func TestBatchReadEndsAtATransactionMarkerAndLeavesOutAbortedMessages(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(2)
	r.SendInTransaction(true, topic, 0, "a", "b")
	r.SendInTransaction(true, topic, 1, "c")
	r.SendInTransaction(false, topic, 1, "aborted")
	r.expect(r.batch("topic = %s, start_mode = earliest", topic), "a", "b", "c")
	r.expect(r.batch("topic = %s, start_mode = earliest, kafka.config { isolation.level = read_uncommitted }", topic), "a", "b", "c", "aborted")
}

func TestBatchReadOutwaitsASlowBrokerAndStopsAtTheEndItSaw(t *testing.T) {
	const messages = 1_000_000
	r := newFakeRig(t)
	topic, values := r.Topic(1), make([]string, 10_000)
	for from := 0; from < messages; from += len(values) {
		for i := range values {
			values[i] = strconv.Itoa(from + i)
		}
		r.Send(topic, 0, values...)
	}
	s, f := r.source("", "topic = %s, start_mode = earliest, poll.timeout = 1, kafka.config { max.partition.fetch.bytes = 300000 }", topic), r.newFlow()
	r.check(s.Enumerate(t.Context(), f))
	r.Send(topic, 0, "too late")
	fetches := 0
	r.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		delay := 5 * time.Millisecond
		if fetches++; fetches == 20 {
			delay = quietAfter * 3 / 2
		}
		r.Fake.SleepControl(func() { time.Sleep(delay) })
		return nil, nil, false
	})
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition, Count: 3})
	f.open(t.Context(), s)
	defer f.reader.Close() //nolint:errcheck // it never fails
	next := 0
	r.check(f.reader.Read(t.Context(), f.splits[0], func(c connector.Chunk) error {
		for _, e := range c.Events {
			texts := e.(*table.Batch).Columns[0].(*array.String)
			for i := range texts.Len() {
				if n, err := strconv.Atoi(texts.Value(i)); err != nil || n != next {
					return fmt.Errorf("message %d is %q", next, texts.Value(i))
				}
				next++
			}
		}
		return nil
	}))
	if next != messages {
		t.Errorf("it read %d messages", next)
	}
}

func TestBatchReadEndsWhereCompactionLeftNothing(t *testing.T) {
	r := newFakeRig(t, kfake.NumBrokers(1))
	topic := r.Create("compacted", 1, "cleanup.policy=compact")
	for _, pair := range []string{"a1", "b1", "a2", "c1"} {
		r.Produce(&kgo.Record{Topic: topic, Key: []byte(pair[:1]), Value: []byte(pair)})
	}
	s, f := r.source("", "topic = %s, start_mode = earliest", topic), r.newFlow()
	r.check(s.Enumerate(t.Context(), f))
	r.Produce(&kgo.Record{Topic: topic, Key: []byte("c"), Value: []byte("c2")})
	r.Produce(&kgo.Record{Topic: topic, Key: []byte("d"), Value: []byte("d1")})
	r.Fake.Compact()
	r.check(f.readAll(s))
	r.expect(f.rows, "b1", "a2")

	// With no message after the gap, a broker answers with no batch at all.
	id := r.Fake.TopicInfo(topic).TopicID
	r.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		p := kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset, p.RecordBatches = 6, 6, []byte{}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		time.Sleep(10 * time.Millisecond)
		return response, nil, true
	})
	r.expect(r.batch(`topic = %s, start_mode = specific_offsets, start_mode.offsets { compacted-0 = 5 }`, topic))
}

func TestMessagesRemovedUnreadStopTheJobUnlessItAsksToGoOn(t *testing.T) {
	r := newRig(t)
	topic, f := r.Topic(1), r.newFlow()
	r.Send(topic, 0, "a")
	_, stop := f.follow(r.source(streaming, "topic = %s, start_mode = earliest", topic))
	f.await(1, "a")
	stop()
	r.Send(topic, 0, "b", "c", "d")
	r.trim(topic, 3)
	failed, stop := f.follow(r.source(streaming, "topic = %s, start_mode = earliest", topic))
	r.expectCode(<-failed, codeOffsetsLost, "up to 2 messages were removed unread")
	stop()
	f.follow(r.source(streaming, "topic = %s, start_mode = latest, kafka.config { auto.offset.reset = earliest }", topic))
	f.await(1, "a", "d")
	r.expectSaid("up to 2 messages were removed unread")
}

func TestAJobThatAsksForTheOldestTakesWhatIsOldestWhenItGetsThere(t *testing.T) {
	r := newRig(t)
	topic, f := r.Topic(1), r.newFlow()
	r.Send(topic, 0, "a", "b")
	s := r.source("", "topic = %s, start_mode = earliest", topic)
	r.check(s.Enumerate(t.Context(), f))
	r.trim(topic, 1)
	r.check(f.readAll(s))
	r.expect(f.rows, "b")
	r.expectSaid("removed unread")
}

func TestRetentionThatOvertakesARunningReaderIsNoticed(t *testing.T) {
	r := newFakeRig(t)
	topic, f := r.Topic(1), r.newFlow()
	r.Send(topic, 0, "a")
	failed, _ := f.follow(r.source(streaming, "topic = %s, start_mode = earliest, kafka.config { fetch.max.wait.ms = 10 }", topic))
	f.await(1, "a")
	outage := r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1})
	r.eventually("a fetch failed", func() bool { return outage.Hits() > 0 })
	r.Send(topic, 0, "b", "c")
	r.trim(topic, 2)
	outage.Remove()
	r.expectCode(<-failed, codeOffsetsLost, "up to 1 messages")
}

func TestARecreatedTopicIsNeverTakenForTheOldOne(t *testing.T) {
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("while running ", running), func(t *testing.T) {
			r := newFakeRig(t)
			topic, f := r.Topic(1), r.newFlow()
			const options = `topic = "%s", pattern = true, start_mode = earliest, kafka.config { %s }`
			r.Send(topic, 0, "old")
			failed, stop := f.follow(r.source(streaming, options, topic, ""))
			if f.await(1, "old"); !running {
				stop()
			}
			r.Delete(topic)
			r.Send(r.Create(topic, 1), 0, "new 0", "new 1")
			if !running {
				failed, stop = f.follow(r.source(streaming, options, topic, ""))
			}
			r.expectCode(<-failed, codeOffsetsLost, "created again")
			stop()
			f.follow(r.source(streaming, options, topic, "auto.offset.reset = earliest"))
			f.await(1, "old", "new 0", "new 1")
		})
	}
}

func TestADeletedTopicStopsOnlyAJobThatNamesIt(t *testing.T) {
	r := newRig(t)
	name, f := kafkatest.Name(), r.newFlow()
	kept, gone := r.Create(name+"-kept", 1), r.Create(name+"-gone", 1)
	byPattern := r.source(streaming, `topic = "%s-.*", pattern = true, start_mode = earliest`, name)
	_, stop := f.follow(byPattern)
	f.await(2)
	stop()
	r.Delete(gone)
	r.Send(kept, 0, "a")
	_, stop = f.follow(byPattern)
	f.await(2, "a")
	r.eventually("the loss was logged", func() bool { return r.said(gone + "-0 no longer exists") })
	stop()
	failed, stop := f.follow(r.source(streaming, `topic = "%s, %s"`, kept, gone))
	r.expectCode(<-failed, codeNoSuchTopic, gone)
	stop()
	r.Send(kept, 0, "b")
	f.follow(r.source(streaming, "topic = %s", kept))
	f.await(2, "a", "b")
}

func TestPartitionsAndTopicsThatComeLaterAreReadFromTheirStart(t *testing.T) {
	r := newRig(t)
	name, f := kafkatest.Name(), r.newFlow()
	r.expectCode(r.source(streaming, "topic = %s, pattern = true", name).Probe(t.Context()), codeNoSuchTopic, "no topic to follow")
	first := r.Create(name+"-1", 1)
	r.Send(first, 0, "before the job")
	r.Send(r.Create(name+"-1-other", 1), 0, "matches only in part")
	s := r.source(streaming, `topic = "%s-\\d", pattern = true, start_mode = latest, partition-discovery.interval-millis = 20`, name)
	_, stop := f.follow(s)
	f.await(1)
	r.Send(r.Create(name+"-2", 2), 1, "new topic")
	f.await(3, "new topic")
	stop()
	_, err := r.Admin.CreatePartitions(t.Context(), 1, first)
	r.check(err)
	r.check(r.Client().ProduceSync(t.Context(), &kgo.Record{Topic: first, Partition: 1, Value: []byte("new partition")}).FirstErr())
	f.follow(s)
	f.await(4, "new topic", "new partition")
}

func TestManyPartitionsShareAClientAndFollowTheirLeaders(t *testing.T) {
	r := newFakeRig(t)
	topic, f := r.Topic(200), r.newFlow()
	var want []string
	send := func(round string) {
		var records []*kgo.Record
		for p := range int32(200) {
			want = append(want, fmt.Sprint(round, p))
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: []byte(want[len(want)-1])})
		}
		r.Produce(records...)
	}
	send("a")
	greetings := r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ApiVersions}, TopLevel: true, Observe: true, Count: -1})
	f.follow(r.source(streaming, "topic = %s, start_mode = earliest", topic))
	f.await(200, want...)
	if n := greetings.Hits(); n == 0 || n > 100 {
		t.Errorf("200 partitions took %d connections", n)
	}
	r.Fake.ShufflePartitionLeaders()
	send("b")
	f.await(200, want...)
	r.eventually("the report says that it has caught up", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.report.Position == "200 partitions, 0 behind" && f.report.Lag == 0
	})
}

func TestTheReportGivesTheAgeOfWhatIsBeingRead(t *testing.T) {
	t.Parallel()
	var got connector.Report
	r := &reader{env: connector.ReaderEnv{Report: func(r connector.Report) { got = r }}, cursors: map[partition]*cursor{
		{"t", 0}: {span: span{End: noEnd}, at: position{Next: 5}, visible: 12, newest: time.Now().Add(-time.Hour)},
		{"t", 1}: {span: span{End: noEnd}, at: position{Next: 3}, visible: 3, newest: time.Now().Add(-9 * time.Hour)},
	}}
	if r.report(); got.Position != "2 partitions, 7 behind" || got.Lag.Truncate(time.Hour) != time.Hour {
		t.Errorf("the report is %+v", got)
	}
}

func TestTheGroupMovesOnlyToWhatHasSettled(t *testing.T) {
	r := newRig(t)
	topic, group, f := r.Topic(1), kafkatest.Name(), r.newFlow()
	r.Send(topic, 0, "a", "b")
	s := r.source(streaming, "topic = %s, consumer.group = %s, start_mode = earliest", topic, group)
	_, stop := f.follow(s)
	f.await(1, "a", "b")
	_, splits := f.seen()
	r.Send(topic, 0, "c")
	f.await(1, "a", "b", "c")
	if n := r.Committed(group); n != 0 {
		t.Errorf("the group is at %d before anything has settled", n)
	}
	r.check(f.reader.(connector.Acknowledger).Acknowledge(t.Context(), splits[0]))
	stop()
	r.expect(r.batch("topic = %s, consumer.group = %s", topic, group), "c")

	// Neither a look at the rows nor a job that is told not to moves it.
	look := r.newFlow()
	r.check(look.readAll(s.Snapshot()))
	r.expect(look.rows, "a", "b", "c")
	_, stop = f.follow(r.source(streaming, "topic = %s, consumer.group = %s, commit_on_checkpoint = false", topic, group))
	r.Send(topic, 0, "d")
	f.await(1, "a", "b", "c", "d")
	if stop(); r.Committed(group) != 2 {
		t.Errorf("the group is at %d", r.Committed(group))
	}
}

func TestABatchJobThatFailsAfterItsLastRowLeavesTheGroupAlone(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.Send(topic, 0, "a", "b")
	jobs := jobtest.New(t, connector.Registry{Sources: registry.Sources, Sinks: []connector.SinkPlugin{assert.Sink()}})
	source := r.block("topic = %s, consumer.group = %[1]s, start_mode = earliest", topic)
	const atLeast = "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = %d }] } }"
	if jobs.Run("", source, fmt.Sprintf(atLeast, 3)).Fails("MIN_ROW"); r.Committed(topic) != 0 {
		t.Error("the job that failed moved the group")
	}
	if jobs.Run("", source, fmt.Sprintf(atLeast, 2)).Succeeds(); r.Committed(topic) != 2 {
		t.Errorf("the group is at %d", r.Committed(topic))
	}
}

func TestTheOffsetOfAnIdlePartitionIsRenewedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle, last := partition{"t", 0}, time.Now()
		group := newCommitter(func(_ context.Context, _ string, offsets map[partition]int64) error {
			if offsets[idle] == 7 {
				last = time.Now()
			}
			return nil
		}, "g", slog.Default())
		if err := group.note(connector.Split{Spec: storedSpan.Encode(span{partition: idle, Start: 7})}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * shortestRetention)
		if group.close(); time.Since(last) >= shortestRetention {
			t.Errorf("its last commit was %s ago", time.Since(last))
		}
	})
}

func TestAGroupThatRefusesCommitsOnlyWarns(t *testing.T) {
	r := newFakeRig(t)
	topic, f := r.Topic(1), r.newFlow()
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.UnknownMemberID, Count: -1})
	f.follow(r.source(streaming, "topic = %s, start_mode = earliest", topic))
	r.eventually("it warned", func() bool { return r.said("GROUP_NOT_UPDATED") })
	r.Send(topic, 0, "a")
	f.await(1, "a")
}

func TestTablesHaveTheirOwnFormatsAndMayShareATopic(t *testing.T) {
	r := newRig(t)
	texts, events := r.Topic(1), r.Topic(1)
	r.Send(texts, 0, "1;a")
	r.Send(events, 0, `{"op":"c","after":{"id":2},"source":{"table":"x"}}`, `{"op":"c","after":{"id":3},"source":{"table":"y"}}`)
	const entry = `{ topic = %s, start_mode = earliest, format = debezium_json, debezium_record_table_filter { table_name = %s }, schema { table = %[2]s, fields { id = int } } }`
	s := r.source("", `tables_configs = [{ topic = %s, start_mode = earliest, format = text, field_delimiter = ";", schema { fields { id = int, v = string } } }, %s, %s]`,
		texts, fmt.Sprintf(entry, events, "x"), fmt.Sprintf(entry, events, "y"))
	f := r.newFlow()
	r.check(f.readAll(s))
	f.await(2, "1 a", "2", "3")
	if got := fmt.Sprint(s.Tables()[0].ID, s.Tables()[2].ID); got != texts+" y" {
		t.Errorf("the tables are %s", got)
	}
}

func TestAnUnreadableMessageIsABadRowOrIsSkippedAloud(t *testing.T) {
	r := newRig(t)
	topic, f := r.Topic(1), r.newFlow()
	r.Send(topic, 0, `{"id":1}`, `{"id":`, `{"id":"x"}`, `{"id":4}`)
	const options = "topic = %s, start_mode = earliest, schema { fields { id = int } }, format_error_handle_way = %s"
	r.check(f.readAll(r.source("", options, topic, "fail")))
	if len(f.bad) != 2 || f.bad[0].Where != topic+"-0 at offset 1" || f.bad[0].Row != `{"id":` || f.bad[1].Column != "id" {
		t.Errorf("the bad rows are %+v", f.bad)
	}
	r.expect(r.batch(options, topic, "skip"), "1", "4")
	r.expectSaid(topic + "-0 at offset 2")
}

func TestTombstonesArePassedOverAndAnUpdateNeedsNoBeforeImage(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.Send(topic, 0, `{"op":"d","before":{"id":1,"v":"a"}}`)
	r.Produce(&kgo.Record{Topic: topic, Key: []byte(`{"id":1}`)})
	r.Send(topic, 0, `{"op":"u","before":null,"after":{"id":2,"v":"b"}}`)
	r.expect(r.batch("topic = %s, start_mode = earliest, format = debezium_json, schema { fields { id = int, v = string } }", topic), "DELETE 1 a", "UPDATE_AFTER 2 b")
}

func TestWhatKcatWritesIsReadInEveryCompression(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	var want []string
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		value := strings.Repeat(codec+" é", 50)
		r.Kcat(value+"\n", "-P", "-t", topic, "-X", "compression.codec="+codec)
		want = append(want, value)
	}
	r.expect(r.batch("topic = %s, start_mode = earliest", topic), want...)
}

func TestReadingAllocatesNothingForEachMessage(t *testing.T) {
	r := rigOn(t, &kafkatest.Cluster{Servers: "127.0.0.1:1"})
	records := make([]*kgo.Record, 5000)
	for i := range records {
		records[i] = &kgo.Record{Offset: int64(i), Value: []byte(`{"id":7,"v":"seven"}`), Headers: []kgo.RecordHeader{{Key: "h"}}}
	}
	for _, format := range []string{"json", "native"} {
		a := newAssembler(r.source("", "topic = t, format = %s, schema { fields { id = int, v = string } }", format), connector.ReaderEnv{BatchRows: len(records), BatchBytes: 1 << 20})
		tables, err := a.readersOf("t")
		r.check(err)
		c := &cursor{span: span{End: noEnd}, tables: tables, send: func(connector.Chunk) error { return nil }}
		if n := testing.AllocsPerRun(3, func() { r.check(a.read(c, records)) }); n > 250 {
			t.Errorf("%d messages in %s took %v allocations", len(records), format, n)
		}
	}
}
