//go:build unix

package redis

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
)

func TestChangesAreAppliedToEachDataType(t *testing.T) {
	changes := people("INSERT 1 ann", "INSERT 2 bo", "INSERT 3 cy", "UPDATE_BEFORE 1 ann", "UPDATE_AFTER 1 null",
		"UPDATE_BEFORE 2 bo", "UPDATE_AFTER 4 bo", "DELETE 3 cy")
	for _, c := range []struct{ options, query, want string }{
		{"data_type = key, key = id", "mget 1 2 3 4", `[{"id":1,"name":null} <nil> <nil> {"id":4,"name":"bo"}]`},
		{"data_type = string, key = id, format = text, batch_size = 1", "mget 1 2 4", "[1, <nil> 4,bo]"},
		{`data_type = string, support_custom_key = true, key = "${table_name}:{id}:x${name}:{tag}", value_field = id`, "mget people:1:x:{tag} people:1:xann:{tag}", "[1 <nil>]"},
		{"data_type = hash, key = id", "hgetall 1", "map[id:1]"},
		{"data_type = hash, key = id", "exists 2 3", "0"},
		{"data_type = hash, key = all, hash_key_field = id, hash_value_field = name", "hgetall all", "map[1: 4:bo]"},
		{"data_type = hash, key = all, hash_key_field = id", "hget all 4", `{"id":4,"name":"bo"}`},
		{"data_type = list, key = all, value_field = id", "lrange all 0 -1", "[4 1]"},
		{"data_type = list, key = all, value_field = id, is_exactly_once = false", "lrange all 0 -1", "[4 1]"},
		{"data_type = set, key = all, value_field = id", "smembers all", "[1 4]"},
		{"data_type = zset, key = all, value_field = id", "zrange all 0 -1 withscores", "[[1 1] [4 1]]"},
	} {
		t.Run(c.options, func(t *testing.T) {
			r := newRig(t)
			r.write(changes, c.options).Succeeds().NeverSays("WARN")
			r.expect(c.query, c.want)
			r.expect("keys culvert*", "[]")
		})
	}
}

func TestUpdateInPlaceNeverRemovesTheKey(t *testing.T) {
	t.Parallel()
	r := rig{t, dbtest.PrivateRedis(t, dbtest.Config{Unsynced: true})}
	r.write(people("INSERT 1 ann", "UPDATE_BEFORE 1 ann", "UPDATE_AFTER 1 bo"), "data_type = string, key = id, value_field = name").Succeeds()
	if r.expect("get 1", "bo"); strings.Contains(r.do("info commandstats"), "cmdstat_del") {
		t.Error("the key was deleted")
	}
}

func TestEachDataTypeExpires(t *testing.T) {
	r := newRig(t)
	for _, kind := range []string{"string", "hash", "list", "set", "zset"} {
		r.write(people("INSERT 1 ann"), fmt.Sprintf("data_type = %s, key = %[1]s, expire = 5000", kind)).Succeeds()
		if left := r.Client.TTL(t.Context(), kind).Val().Seconds(); left < 4000 || left > 5000 {
			t.Errorf("the %s expires in %v s", kind, left)
		}
	}
}

func TestErrorReplyInsideAPipelineIsNeverLost(t *testing.T) {
	r := newRig(t)
	r.do("set 2 taken")
	rows := people("INSERT 1 ann", "INSERT 2 bo", "INSERT 3 cy")
	r.write(rows, "data_type = hash, key = id").Fails("ROW_REFUSED", "id = 2")
	r.write(rows, `data_type = set, key = "2"`).Fails("WRONGTYPE", `SADD of "2"`)
	r.write(people("INSERT 1 null"), "data_type = string, key = name").Fails("ROW_REFUSED", "cannot be null")

	sinks := r.block("data_type = hash, key = id, expire = 5000") + "\nRows { dead_letter = true }"
	if letters := jobtest.New(t, registry()).Run("bad_rows.limit = 5", rows, sinks).Succeeds().Rows; len(letters) != 1 {
		t.Errorf("the bad rows are %v", letters)
	}
	r.expect("hget 3 name", "cy")
	r.expect("ttl 2", "-1")
}

func TestListThatRefusesAPushGetsEachRowOnceWhenMended(t *testing.T) {
	r := newRig(t)
	r.do("set bo taken")
	runner, rows := jobtest.New(t, registry()), people("INSERT 1 ann", "INSERT 2 bo", "INSERT 3 ann")
	sink := r.block("data_type = list, key = name, value_field = id")
	runner.Run("", rows, sink).Fails("WRONGTYPE", "bo")
	r.do("del bo")
	runner.Run("", rows, sink).Succeeds()
	r.expect("lrange ann 0 -1", "[3 1]")
	r.expect("lrange bo 0 -1", "[2]")
	r.expect("dbsize", "2")
}

func TestSinkOptionsAreChecked(t *testing.T) {
	r := newRig(t)
	rows := people("INSERT 1 ann")
	r.write(rows, `data_type = string, key = "u:${id}"`).Fails("support_custom_key")
	r.write(rows, `data_type = string, support_custom_key = true, key = "u:${idd}"`).Fails("UNSET_VARIABLE")
	r.write(rows, `data_type = string, support_custom_key = true, key = "u_{id}", value_field = nam`).Succeeds("is not filled in", "that name itself")
	r.expect("get u_{id}", "nam")
}

// attempts opens writers by hand.
type attempts struct {
	rig
	sink  connector.Sink
	table *table.Table
	job   connector.Job
}

func (r rig) attempts(options string) attempts {
	log := slog.New(slog.DiscardHandler)
	text := fmt.Sprintf("env {}\nsource { %s }\nsink { %s }", people("INSERT 1 ann"), r.block(options))
	plan, problems := job.Loader{Registry: registry(), Secrets: &diag.Secrets{}, Log: log}.Load(r.Context(), "job.conf", []byte(text))
	if len(problems.All()) > 0 {
		r.Fatal(problems.All())
	}
	return attempts{r, plan.Sinks[0].Impl, plan.Sinks[0].Tables[0], connector.Job{Incarnation: fmt.Sprintf("%010x", rand.Uint32()), Log: log}}
}

func (a attempts) lane(attempt int64) connector.Lane {
	return connector.Lane{Job: a.job, Epoch: connector.Epoch{Generation: 1, Attempt: attempt}}
}

func (a attempts) open(attempt int64) connector.Writer {
	w, err := a.sink.Open(a.Context(), a.lane(attempt))
	a.check(err)
	a.Cleanup(func() { _ = w.Close() })
	return w
}

func (a attempts) put(ctx context.Context, w connector.Writer, name string) error {
	b := table.NewBuilder(a.table)
	for id := range int32(20) {
		b.Columns[0].AppendInt32(id)
		b.Columns[1].AppendString(name)
		b.EndRow()
	}
	return w.Write(ctx, b.Finish())
}

func TestWokenPredecessorOverwritesNothing(t *testing.T) {
	t.Parallel()
	for _, server := range []*dbtest.Redis{dbtest.SharedRedis(t), dbtest.RedisCluster(t)} {
		a := rig{t, server}.attempts("data_type = string, key = id, value_field = name")
		frozen := a.open(1)
		a.check(a.put(t.Context(), frozen, "old"))
		a.check(a.put(t.Context(), a.open(3), "new"))
		for range 2 {
			if a.put(t.Context(), frozen, "stale") == nil {
				t.Error("the predecessor could write")
			}
		}
		if _, err := a.sink.Open(t.Context(), a.lane(2)); err == nil || diag.From(err, diag.Internal).Code != diag.Fenced {
			t.Errorf("a late predecessor got %v", err)
		}
		for id := range 20 {
			a.expect(fmt.Sprint("get ", id), "new")
		}
	}
}

func TestStageIsPublishedOnceAndMissedIfItVanishes(t *testing.T) {
	a, ctx := newRig(t).attempts("data_type = list, key = all"), t.Context()
	w, publisher := a.open(1), a.sink.(connector.Publisher)
	prepare := func() []connector.Token {
		a.check(a.put(ctx, w, "x"))
		token, err := w.Prepare(ctx, 1)
		a.check(err)
		return []connector.Token{token}
	}
	for range 3 {
		token := prepare()
		a.check(publisher.Publish(ctx, a.job, token))
		a.check(publisher.Publish(ctx, a.job, token))
	}
	a.expect("llen all", "60")
	a.expect("dbsize", "3") // the list, the index and the last seal

	token := prepare()
	a.do("flushdb")
	if err := publisher.Publish(ctx, a.job, token); err == nil || diag.From(err, diag.Internal).Code != codeStagedRowsLost {
		t.Errorf("publishing what is gone gave %v", err)
	}
	a.check(a.put(ctx, w, "evicted"))
	a.do("flushdb")
	if _, err := w.Prepare(ctx, 1); !diag.IsTransient(err) {
		t.Errorf("preparing what is gone gave %v", err)
	}
}

func TestAWriterThatEndsLeavesOnlyWhatItPrepared(t *testing.T) {
	a, ctx := newRig(t).attempts("data_type = list, key = all"), t.Context()
	w := a.open(1)
	a.check(a.put(ctx, w, "never prepared"))
	a.check(w.Close())
	a.expect("dbsize", "0")

	w = a.open(2)
	a.check(a.put(ctx, w, "prepared"))
	token, err := w.Prepare(ctx, 1)
	a.check(err)
	a.check(a.put(ctx, w, "never prepared"))
	a.check(w.Close())
	a.expect("dbsize", "2") // the stage and the index
	a.check(a.sink.(connector.Publisher).Publish(ctx, a.job, []connector.Token{token}))
	a.expect("llen all", "20")
}

func TestScriptYieldsAfterEachSearchOfALongList(t *testing.T) {
	t.Parallel()
	r := rig{t, dbtest.PrivateRedis(t, dbtest.Config{Unsynced: true})}
	r.repeat(101, "rpush all"+strings.Repeat(" x", 1000))
	r.write(people("DELETE 1 a", "DELETE 2 b", "DELETE 3 c"), "data_type = list, key = all").Succeeds()
	// Each run of the script reads the seal, and then each command that it runs.
	if calls := property(r.do("info commandstats"), "cmdstat_lindex:"); !strings.HasPrefix(calls, "calls=6,") {
		t.Errorf("three runs of one command each were wanted, and LINDEX has %s", calls)
	}
}

func TestFenceClosesNoConnectionOfAnotherLaneOrJob(t *testing.T) {
	const options = "data_type = string, key = id"
	r := newRig(t)
	a, other := r.attempts(options), r.attempts(options)
	lane := a.lane(1)
	lane.Index = 1
	sibling, err := a.sink.Open(t.Context(), lane)
	a.check(err)
	defer sibling.Close() //nolint:errcheck // it holds nothing
	stranger := other.open(1)
	a.open(2)
	a.check(a.put(t.Context(), sibling, "x"))
	a.check(a.put(t.Context(), stranger, "x"))
}

func TestUsersNeedOnlyTheRightsThatTheNotesName(t *testing.T) {
	t.Parallel()
	r := rig{t, dbtest.PrivateRedis(t, dbtest.Config{Unsynced: true})}
	r.do("acl setuser narrow on >heron-77 ~out* +@write", "acl setuser reader on >heron-77 ~* +@read +info",
		"acl setuser stager on >heron-77 ~out* ~culvert:lane:* +eval +@list +@set +unlink")
	as := func(user string) string { return "user = " + user + `, auth = "heron-77", ` }
	rows := people("INSERT 1 ann")
	r.write(rows, as("narrow")+"data_type = string, key = out1").Succeeds("WEAK_GUARANTEE", "client|kill")
	r.write(rows, as("narrow")+"data_type = string, key = other").Fails("ACCESS_DENIED")
	r.write(rows, as("narrow")+"data_type = list, key = out2").Succeeds("WEAK_GUARANTEE")
	r.write(rows, as("narrow")+"data_type = list, key = out2, is_exactly_once = true").Fails("WEAK_GUARANTEE")
	r.write(rows, as("stager")+"data_type = list, key = out2").Succeeds().NeverSays("WEAK_GUARANTEE")
	r.read(as("reader") + `keys = "out*", data_type = list, schema { fields { id = int } }`).Succeeds().Gives(`{"id":1} {"id":1}`)
	r.read(as("narrow") + `keys = "out*", data_type = list`).Fails("ACCESS_DENIED")
	r.read(as("nobody")+"keys = a, data_type = set").Fails("CONNECT_FAILED", "user and auth").NeverSays("heron-77", "RETRYING")
	r.read(`auth = "", keys = a, data_type = set`).Fails("CONNECT_FAILED", "user and auth")
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	r := rig{t, dbtest.PrivateRedis(t, dbtest.Config{TLS: true, Unsynced: true})}
	certs := r.Servers[0].Certs
	trusting := func(ca string) string {
		return fmt.Sprintf("tls_ca_file = %q, tls_cert_file = %q, tls_key_file = %q, data_type = list, ", ca, certs.ClientCert, certs.ClientKey)
	}
	r.write(people("INSERT 1 ann"), trusting(certs.CA)+"key = all, value_field = name").Succeeds()
	r.read(trusting(certs.CA) + "keys = all").Succeeds().Gives(`{"content":"ann"}`)
	r.read(trusting(certs.OtherCA)+"keys = all").Fails("CONNECT_FAILED", "tls_ca_file").NeverSays("RETRYING")
	r.read(trusting(certs.CA)+"keys = all, tls_server_name = elsewhere").Fails("CONNECT_FAILED", "elsewhere")
}
