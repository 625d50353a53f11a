//go:build unix

package savepoint

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func inBucket(b *dbtest.Bucket) Config {
	c := Config{Type: "hdfs", Plugin: b.Settings()}
	c.Plugin["storage.type"], c.Plugin["namespace"] = "s3", "/save points/é"
	return c
}

func atEndpoint(endpoint string) Config {
	return Config{Type: "hdfs", Plugin: map[string]string{
		"storage.type": "s3", "s3.bucket": "s3a://state", "fs.s3a.endpoint": endpoint, "fs.s3a.access.key": "key-Id-1", "fs.s3a.secret.key": "hush-hush",
	}}
}

func TestSettingsNameAPlaceOrAreRefusedByName(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "")
	}
	const keys = " fs.s3a.access.key=id fs.s3a.secret.key=hush-hush"
	for _, c := range []struct{ kind, settings, place, refusal string }{
		{"", "", "/default", ""},
		{"localfile", "namespace=/a/b/", "/a/b", ""},
		{"hdfs", "namespace=/a", "/a", ""},
		{"hdfs", "storage.type=hdfs fs.defaultFS=file:///tmp/ namespace=/tmp/seatunnel/checkpoint_snapshot", "/tmp/seatunnel/checkpoint_snapshot", ""},
		{"hdfs", "storage.type=hdfs fs.defaultFS=file:///tmp/ namespace=sub", "/tmp/sub", ""},
		{"hdfs", "storage.type=s3 s3.bucket=s3a://state" + keys, "s3://state/seatunnel/checkpoint", ""},
		{"hdfs", "storage.type=oss oss.bucket=oss://state namespace=/n/ fs.oss.endpoint=127.0.0.1:1 fs.oss.accessKeyId=id fs.oss.accessKeySecret=hush-hush", "oss://state/n", ""},
		{"hdfs", "storage.type=hdfs fs.defaultFS=hdfs://me:hush-hush@node:9000", "", "HDFS"},
		{"hdfs", "fs.defaultFS=viewfs://cluster", "", "viewfs://"},
		{"localfile", "namespace=hdfs://node/a", "", "hdfs://"},
		{"hdfs", "storage.type=hdfs", "", "fs.defaultFS is missing"},
		{"hdfs", "storage.type=cos", "", `"cos" is not supported`},
		{"hdfs", "storage.type=gcs", "", `"gcs" is not supported`},
		{"rocksdb", "", "", `"rocksdb" is not supported`},
		{"hdfs", "storage.type=s3" + keys, "", "s3.bucket is missing"},
		{"hdfs", "storage.type=s3 s3.bucket=s3a://state", "", "no access key"},
		{"hdfs", "storage.type=s3 s3.bucket=s3a://state fs.s3a.endpoint=http://me:hush-hush@host" + keys, "", "endpoint"},
		{"hdfs", "storage.type=oss oss.bucket=state", "", "fs.oss.endpoint is missing"},
	} {
		config := Config{Type: c.kind, DefaultDir: "/default", Plugin: map[string]string{}}
		for setting := range strings.FieldsSeq(c.settings) {
			key, value, _ := strings.Cut(setting, "=")
			config.Plugin[key] = value
		}
		var secrets diag.Secrets
		s, err := Open(config, secrets.Add, nil)
		switch {
		case c.refusal != "":
			if expectError(t, err, diag.BadStorage, c.refusal); strings.Contains(err.Error(), "hush") {
				t.Errorf("%q holds a secret", err)
			}
		case err != nil:
			t.Errorf("%s: %v", c.settings, err)
		case s.shelf.place("") != c.place:
			t.Errorf("%s: got %s, want %s", c.settings, s.shelf.place(""), c.place)
		case strings.Contains(secrets.Redact(c.settings), "hush"):
			t.Errorf("%s: the secret was not reported", c.settings)
		}
	}
}

func TestEveryStorageKeepsTheNewestFilesUntilTheJobEnds(t *testing.T) {
	for name, config := range map[string]func(*testing.T) Config{
		"disk": onDisk,
		"S3":   func(t *testing.T) Config { return inBucket(dbtest.MinIO(t)) },
		"OSS": func(t *testing.T) Config {
			b := dbtest.MinIO(t)
			return Config{Type: "hdfs", Plugin: map[string]string{"storage.type": "oss", "oss.bucket": "oss://" + b.Name, "namespace": "/",
				"fs.oss.endpoint": "http://" + b.Server.Address(), "fs.oss.accessKeyId": dbtest.User, "fs.oss.accessKeySecret": dbtest.Password}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, c := t.Context(), config(t)
			c.MaxRetained = 2
			m := newMachine(t, c)
			check(t, m.Probe(ctx))
			const foreign = "1700000000000-1-1-1.ser"
			for _, name := range []string{foreign, "00000001-0123456789-g1.savepoint.42" + partialSuffix} {
				check(t, m.shelf.put(ctx, nameIn(1, name), []byte("x")))
			}
			m.advance(11, "another job")
			m.save(11)
			var want []string
			for i := range 4 {
				m.advance(1, fmt.Sprint(i))
				if want = append(want, filepath.Base(m.save(1))); filepath.Base(m.save(1)) != want[i] {
					t.Error("a repeat made another file")
				}
			}
			if diff := cmp.Diff(append(want[2:], foreign), must(m.shelf.list(ctx, "1"))); diff != "" {
				t.Error(diff)
			}
			newMachine(t, c).expectRestored(1, 1, "3")

			check(t, m.Forget(ctx, 1))
			if diff := cmp.Diff([]string{foreign}, must(m.shelf.list(ctx, "1"))); diff != "" {
				t.Error(diff)
			}
			expectError(t, newMachine(t, c).restore(1, 1), diag.UnknownJob, "no job 1 to restore")
			newMachine(t, c).expectRestored(11, 11, "another job")
		})
	}
}

func TestFilesAreForTheirOwnerAndHoldNoJobText(t *testing.T) {
	c := onDisk(t)
	m := newMachine(t, c)
	m.advance(1, "a")
	check(t, m.ledger.PutSubmission(t.Context(), ledger.Submission{Job: 1, Request: []byte("hush-hush"), Report: []byte("hush-hush")}))
	check(t, must(m.ledger.Start(t.Context(), 1, ledger.Outline{})).SetState(t.Context(), ledger.Failed, "hush-hush"))
	check(t, m.Probe(t.Context()))
	place := m.save(1)
	for _, path := range []string{place, filepath.Dir(place), c.DefaultDir} {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, mode)
		}
	}
	expectNowhere(t, place, "hush-hush")
	if entries := must(os.ReadDir(c.DefaultDir)); len(entries) != 1 {
		t.Errorf("the probe left something: %v", entries)
	}
}

func TestSaveFailsWhileTheStoreIsDownAndSucceedsOnceItIsBack(t *testing.T) {
	b := dbtest.MinIO(t)
	m, other := newMachine(t, inBucket(b)), newMachine(t, inBucket(b))
	m.advance(1, "a")
	m.save(1)
	m.advance(1, "b")
	b.Server.Kill()

	expectError(t, m.Probe(t.Context()), diag.StorageFailed, "s3://culvert/save points")
	_, err := m.Save(t.Context(), m.ledger, 1)
	expectError(t, err, diag.StorageFailed, "unreachable")
	expectError(t, other.restore(1, 1), diag.StorageFailed)
	if m.expectRestored(1, 1, "b"); !m.logged("goes on from the ledger") {
		t.Error("there was no warning that the storage could not be looked at")
	}

	check(t, b.Server.Restart())
	m.save(1)
	other.expectRestored(1, 1, "b")

	wrong := inBucket(b)
	wrong.Plugin["fs.s3a.secret.key"] = "not-the-secret"
	expectError(t, newMachine(t, wrong).Probe(t.Context()), diag.StorageFailed, "signature")
	wrong = inBucket(b)
	wrong.Plugin["s3.bucket"] = "s3a://absent"
	expectError(t, newMachine(t, wrong).restore(1, 1), diag.StorageFailed, "bucket does not exist")
}

func TestProbeGivesUpOnAStoreThatHangs(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0")) // the system accepts for it
	defer func() { _ = listener.Close() }()
	expectError(t, newMachine(t, atEndpoint("http://"+listener.Addr().String())).Probe(t.Context()), diag.StorageFailed, "did not answer within 2s")
}

func TestErrorsHideSecretsThatTheStoreRepeats(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<Error><Code>Refused</Code><Message>key-Id-1 with hush-hush is unknown</Message></Error>")
	}))
	defer store.Close()
	expectError(t, newMachine(t, atEndpoint(store.URL)).Probe(t.Context()), diag.StorageFailed, diag.Mask+" with "+diag.Mask)
}

func TestFolderThatCannotBeMadeIsNamed(t *testing.T) {
	c := onDisk(t)
	check(t, os.WriteFile(c.DefaultDir, nil, 0o600))
	expectError(t, newMachine(t, c).Probe(t.Context()), diag.StorageFailed, c.DefaultDir, "not a directory")
}

func TestRestoreTakesTheLatestStateWhereverItIs(t *testing.T) {
	c := onDisk(t)
	a, b := newMachine(t, c), newMachine(t, c)
	a.advance(1, "a1")
	a.save(1)
	before := must(a.ledger.Stamp(t.Context(), 1))
	if a.expectRestored(1, 1, "a1"); must(a.ledger.Stamp(t.Context(), 1)).Incarnation != before.Incarnation {
		t.Error("the ledger's own state was imported again")
	}
	if b.expectRestored(1, 1, "a1"); must(b.ledger.Stamp(t.Context(), 1)).Incarnation == before.Incarnation {
		t.Error("an import kept the incarnation")
	}
	// Checkpoints that no savepoint followed, as before a crash, outrank the file.
	b.advance(1, "b1")
	b.expectRestored(1, 1, "b1")
	b.save(1)

	// A start that did nothing does not, however late it is.
	must(a.ledger.Start(t.Context(), 1, ledger.Outline{}))
	a.expectRestored(1, 1, "b1")
	a.advance(1, "a2")
	a.expectRestored(1, 1, "a2")
	a.save(1)
	b.expectRestored(1, 2, "a2")
}

func TestRestoreUnderANewIDNeedsAStoppedJobAndAFreeID(t *testing.T) {
	ctx, m := t.Context(), newMachine(t, onDisk(t))
	expectError(t, m.restore(1, 2), diag.UnknownJob)
	m.advance(1, "a")
	unlock := must(m.ledger.Lock(ctx, 1))
	expectError(t, m.restore(1, 2), diag.JobRunning)
	unlock()
	m.expectRestored(1, 2, "a")
	m.expectRestored(1, 2, "a") // it has not started yet
	m.advance(2, "b")
	expectError(t, m.restore(1, 2), diag.JobIDTaken)

	run := must(m.ledger.Start(ctx, 1, ledger.Outline{}))
	check(t, must(run.RegisterLane(ctx, ledger.LaneID{}, 1)).Record(ctx, &ledger.Record{Checkpoint: 2}))
	expectError(t, m.restore(1, 3), diag.SavepointFailed, "not complete")
	_, err := m.Save(ctx, m.ledger, 1)
	expectError(t, err, diag.SavepointFailed, "not complete")
	check(t, run.Close(ctx, ledger.Finished))
	expectError(t, m.restore(1, 3), diag.JobFinished)
}

func TestDamagedNewestFileIsAnErrorAndNoOlderOneIsUsed(t *testing.T) {
	c := onDisk(t)
	m, other := newMachine(t, c), newMachine(t, c)
	m.advance(1, "a")
	m.save(1)
	m.advance(1, "b")
	place := m.save(1)
	m.advance(2, "c")
	good, hostile := must(os.ReadFile(place)), must(m.ledger.Export(t.Context(), 1))
	hostile.Incarnation = "' OR ''='"
	for _, d := range []struct {
		data []byte
		code *diag.Code
		says string
	}{
		{nil, diag.SavepointDamaged, "does not start"},
		{good[:len(good)/2], diag.SavepointDamaged, "checksum"},
		{bytes.Replace(good, []byte("orders"), []byte("ordert"), 1), diag.SavepointDamaged, "checksum"},
		{bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), diag.SavepointDamaged, "line ends"},
		{must(os.ReadFile(m.save(2))), diag.SavepointDamaged, "that of job 2"},
		{must(encode(hostile)), diag.SavepointDamaged, "incarnation"},
		{[]byte("culvert-savepoint 2 whatever\n"), diag.SavepointTooNew, "version 2"},
	} {
		check(t, os.WriteFile(place, d.data, 0o600))
		expectError(t, other.restore(1, 1), d.code, place, d.says)
	}
	if must(other.ledger.Stamp(t.Context(), 1)) != nil {
		t.Error("something was imported")
	}
	m.expectRestored(1, 1, "b") // its ledger needs no file
}
