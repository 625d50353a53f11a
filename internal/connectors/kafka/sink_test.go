package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

const pairs = "fields { id = int, v = string }"

func numbered(n int) (rows []string) {
	for i := range n {
		rows = append(rows, fmt.Sprintf("[%d, v%d]", i, i))
	}
	return rows
}

// consume returns the lines that kcat prints of a topic, sorted.
func (r *rig) consume(topic, format string) []string {
	return slices.Sorted(strings.Lines(r.Kcat("", "-C", "-e", "-t", topic, "-f", format+`\n`, "-X", "fetch.wait.max.ms=10")))
}

func TestKeysLandWhereJavasPartitionerPutsThem(t *testing.T) {
	r := newRig(t)
	ours, theirs := r.Topic(7), r.Topic(7)
	r.check(r.outlet(pairs, numbered(100), "topic = %s, partition_key_fields = [id]", ours).deliver())
	var input string
	for i := range 100 {
		input += fmt.Sprintf(`{"id":%d}|{"id":%[1]d,"v":"v%[1]d"}`+"\n", i)
	}
	r.Kcat(input, "-P", "-t", theirs, "-K", "|", "-X", "topic.partitioner=murmur2")
	want := r.consume(theirs, "%p %k %s")
	if r.expect(r.consume(ours, "%p %k %s"), want...); len(want) != 100 {
		t.Errorf("kcat read %d messages", len(want))
	}
}

func TestKcatReadsHeadersAndEveryCompression(t *testing.T) {
	r := newRig(t)
	topic, long := r.Topic(2), strings.Repeat("é", 300)
	var want []string
	for _, codec := range []string{"gzip", "lz4", "none", "snappy", "zstd"} {
		r.check(r.outlet("fields { codec = string, n = int, none = string, v = string }", []string{fmt.Sprintf("[%s, 7, null, %q]", codec, long)},
			"topic = %s, partition = 1, kafka_headers_fields = [codec, n, none], kafka.config { compression.type = %s }", topic, codec).deliver())
		want = append(want, fmt.Sprintf("1 codec=%s,n=7,none=NULL {\"v\":%q}\n", codec, long))
	}
	r.expect(r.consume(topic, "%p %h %s"), want...)
}

func TestRowsGoToTheTopicInTheirFieldOrOfTheirTable(t *testing.T) {
	r := newFakeRig(t, kfake.AllowAutoTopicCreation())
	o := r.outlet(pairs, []string{"[1, a]", "[2, null]", "[3, b]", `[4, "no/such"]`, "[5, a]"}, `topic = "${v}", format = text, partition = 0`)
	r.check(o.deliver())
	r.expect(r.Values("a"), "1,a", "5,a")
	r.expect(r.Values("b"), "3,b")
	if len(o.bad) != 2 || o.bad[0].Column != "v" || !strings.Contains(o.bad[1].Err.Error(), "no/such") {
		t.Errorf("the bad rows are %+v", o.bad)
	}
	r.check(r.outlet(`table = "shop.orders", `+pairs, numbered(1), `topic = "${database_name}_${table_name}"`).deliver())
	r.expect(r.Values("shop_orders"), `{"id":0,"v":"v0"}`)
}

func TestAssignPartitionsGoesByTextAndThenByJavasStringHash(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(5)
	r.check(r.outlet("fields { v = string }", []string{"[shoes]", "[hats]", "[hello]", `["😀"]`, "[polygenelubricants]"},
		"topic = %s, format = text, assign_partitions = [hat, shoe]", topic).deliver())
	// The three hashes are 99162322, 1772899 and the lowest int.
	r.expect(r.consume(topic, "%p %s"), "0 hats\n", "1 shoes\n", "2 polygenelubricants\n", "3 hello\n", "3 😀\n")
}

func TestChangesOfOneKeyStayInOnePartitionWithoutAKey(t *testing.T) {
	r := newRig(t)
	var rows []string
	for _, kind := range []string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"} {
		for id := range 20 {
			rows = append(rows, fmt.Sprintf("{ kind = %s, fields = [%d, %s] }", kind, id, strings.Repeat(kind, 500)))
		}
	}
	for schema, spread := range map[string]bool{pairs + ", primaryKey { name = pk, columnNames = [id] }": true, pairs: false} {
		topic := r.Topic(4)
		r.check(r.outlet(schema, rows, "topic = %s, format = debezium_json", topic).deliver())
		homes, used := map[string]int32{}, map[int32]bool{}
		for _, record := range r.Records(topic) {
			_, id, _ := strings.Cut(string(record.Value), `"id":`)
			id, _, _ = strings.Cut(id, ",")
			if home, seen := homes[id]; seen && home != record.Partition || record.Key != nil {
				t.Fatalf("row %s is in partitions %d and %d, with the key %q", id, home, record.Partition, record.Key)
			}
			homes[id], used[record.Partition] = record.Partition, true
		}
		if len(homes) != 20 || spread != (len(used) > 1) {
			t.Errorf("%d rows are in %d partitions", len(homes), len(used))
		}
	}
}

func TestRowsWithoutAKeyAreSpreadAndCostNoAllocationEach(t *testing.T) {
	r := rigOn(t, kafkatest.New(t))
	topic := r.Topic(3)
	o := r.outlet(pairs, []string{fmt.Sprintf("[1, %s]", strings.Repeat("x", 100))}, "topic = %s, kafka_headers_fields = [id]", topic)
	o.rows = o.rows.Take(make([]int32, 3000))
	r.check(o.deliver())
	if records := r.Records(topic); len(records) != 3000 || records[0].Partition != 0 || records[2999].Partition != 2 {
		t.Errorf("the %d messages are not spread", len(records))
	}
	w := o.open(connector.Lane{})
	l, err := w.bind(o.rows.Table)
	r.check(err)
	n := testing.AllocsPerRun(3, func() {
		for row := range o.rows.Rows {
			_ = l.fill(w.space.record(), o.rows, row, 3, &w.space)
		}
	})
	if n > 300 {
		t.Errorf("3000 rows took %v allocations", n)
	}
}

func TestNativeCopiesEveryPartOfAMessage(t *testing.T) {
	r := newRig(t)
	from, to, at := r.Topic(2), r.Topic(2), time.Now().Add(-time.Hour)
	r.Produce(
		&kgo.Record{Topic: from, Partition: 1, Key: []byte{0xff}, Value: []byte{0, 0xfe}, Timestamp: at, Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("é")}, {Key: "b"}}},
		&kgo.Record{Topic: from, Partition: 1, Key: []byte("tombstone"), Timestamp: at},
		&kgo.Record{Topic: from, Key: []byte{}, Value: []byte{}, Timestamp: at})
	plan := r.plan("", r.block("topic = %s, format = NATIVE, start_mode = earliest", from), r.block("topic = %s, format = NATIVE", to))
	w, f := (&outlet{rig: r, sink: plan.Sinks[0].Impl}).open(connector.Lane{}), r.newFlow()
	r.check(plan.Sources[0].Impl.Enumerate(t.Context(), f))
	f.open(t.Context(), plan.Sources[0].Impl)
	for _, split := range f.splits {
		r.check(f.reader.Read(t.Context(), split, func(c connector.Chunk) (err error) {
			for _, e := range c.Events {
				err = w.Write(t.Context(), e.(*table.Batch))
			}
			return err
		}))
	}
	_, err := w.Prepare(t.Context(), 1)
	r.check(err)
	r.check(f.reader.Close())
	const parts = "%p %o %T %K %k %S %s %h"
	r.expect(r.consume(to, parts), r.consume(from, parts)...)

	r.Produce(&kgo.Record{Topic: from, Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff}}}})
	f = r.newFlow()
	r.check(f.readAll(plan.Sources[0].Impl))
	if len(f.rows) != 3 || len(f.bad) != 1 || f.bad[0].Column != "headers" {
		t.Errorf("a binary header gave %q and %+v", f.rows, f.bad)
	}
}

func TestAMessageOverTheTopicsLimitIsABadRowAndOthersArrive(t *testing.T) {
	r := newRig(t)
	topic := r.Create(kafkatest.Name(), 1, "max.message.bytes=2000")
	rows := []string{fmt.Sprintf("[0, %s]", strings.Repeat("x", 2000))}
	for i := range 20 {
		rows = append(rows, fmt.Sprintf("[%d, %s]", i+1, strings.Repeat("x", 1850)))
	}
	o := r.outlet(pairs, rows, "topic = %s", topic)
	if r.check(o.deliver()); len(o.bad) != 1 || len(r.Values(topic)) != 20 {
		t.Fatalf("%d rows arrived and %d were refused", len(r.Values(topic)), len(o.bad))
	}
	r.expectCode(o.bad[0].Err, diag.RecordTooLarge, "2000")

	topic = r.Create(kafkatest.Name(), 1, "max.message.bytes=4000000")
	o = r.outlet(pairs, numbered(1), "topic = %s, format = text, kafka.config { max.request.size = 3000000 }", topic)
	large := table.NewBuilder(o.rows.Table)
	large.Columns[0].AppendInt32(1)
	large.Columns[1].AppendString(strings.Repeat("x", 2<<20))
	large.EndRow()
	o.rows = large.Finish()
	r.check(o.deliver())
	if got := r.batch("topic = %s, start_mode = earliest", topic); len(got) != 1 || len(got[0]) != 2+2<<20 {
		t.Errorf("a message of 2 MiB did not come back")
	}
}

func TestADeliveryThatFailsFailsTheCheckpoint(t *testing.T) {
	r := newFakeRig(t)
	topic := r.Topic(1)
	produce := []kmsg.Key{kmsg.Produce}
	r.Fake.Fault(kfake.Fault{Keys: produce, Err: kerr.RequestTimedOut, Count: 2})
	r.check(r.outlet(pairs, numbered(2), "topic = %s, format = text", topic).deliver())
	r.expect(r.Values(topic), "0,v0", "1,v1")

	r.Fake.Fault(kfake.Fault{Keys: produce, Err: kerr.TopicAuthorizationFailed})
	err := r.outlet(pairs, numbered(2), "topic = %s", topic).deliver()
	if r.expectCode(err, codeKafkaRefused, topic); diag.IsTransient(err) {
		t.Error("a refusal is retried")
	}
	r.Fake.Fault(kfake.Fault{Keys: produce, Err: kerr.NotEnoughReplicas, Count: -1})
	err = r.outlet(pairs, numbered(2), "topic = %s, kafka.config { delivery.timeout.ms = 300 }", topic).deliver()
	if r.expectCode(err, diag.ConnectFailed, "delivery.timeout.ms"); !diag.IsTransient(err) {
		t.Error("an outage is not retried")
	}
	r.expectCode(r.outlet(pairs, numbered(1), "topic = %s, partition = 1", topic).deliver(), codeNoSuchTopic, "no partition 1")
	r.expectCode(r.outlet(pairs, numbered(1), "topic = absent").deliver(), codeNoSuchTopic, "did not create")
}
