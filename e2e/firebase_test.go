//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/firebasetest"
)

func TestFirebaseIsWrittenAndReadBackThroughKills(t *testing.T) {
	const rows = 1500
	d := newDesk(t)
	db := firebasetest.Start(t)
	d.write("key.json", db.Account())
	node := fmt.Sprintf("url = %q, path = shop/notes, service_account_path = key.json", db.URL)
	const env = "checkpoint.interval = 20, read_limit.rows_per_second = ${rate}"

	d.job(env, numbered(rows), "Firebase { "+node+" }")
	d.run(0, "check", "job.conf", "--connect", "--strict", "-i", "rate=0").says("idempotent by key")
	for range 3 {
		before := len(db.Requests())
		d.start("run", "job.conf", "--job-id", "1", "-i", "rate=100").await(func() bool { return len(db.Requests()) > before+3 }).kill()
	}
	d.run(0, "run", "job.conf", "--restore", "1", "-i", "rate=0")

	db.MaxResponse = 4000
	d.job(env, "Firebase { "+node+", key_column = key, schema { fields { key = int, id = bigint, text = string } } }", "LocalFile { path = out, file_format_type = json }")
	d.run(0, "check", "job.conf", "--connect", "--strict", "-i", "rate=0")
	d.run(0, "preview", "job.conf", "-i", "rate=0").says("text")
	d.killAtNewFiles("run", "job.conf", "--job-id", "2", "-i", "rate=100")
	d.run(0, "run", "job.conf", "--restore", "2", "-i", "rate=0").neverSays("BAD_RESPONSE", "issued-")
	d.expectIDs("out/*.json", rows)
	d.expect("SELECT count(*) FROM 'out/*.json' WHERE key != id", "0")
}
