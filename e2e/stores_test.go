//go:build unix

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// depot is a place on some store, as a job names it and as a test reaches it without Culvert.
type depot struct {
	*desk
	plugin, options, root string
	bucket                *dbtest.Bucket // nil for one in this machine's file system
}

func onStores(t *testing.T, plugins string, test func(d depot)) {
	t.Parallel()
	for plugin := range strings.FieldsSeq(plugins) {
		t.Run(plugin, func(t *testing.T) {
			d := depot{desk: newDesk(t), plugin: plugin}
			switch plugin {
			case "S3File":
				d.bucket = dbtest.SharedMinIO(t)
				d.options = d.bucket.Options()
			case "SftpFile":
				server := dbtest.SSH(t)
				d.options, d.root = server.Options(), server.Dir
			default:
				d.root = d.path("store")
			}
			test(d)
		})
	}
}

func (d depot) block(dir, options string) string {
	return fmt.Sprintf("%s { path = %q\n%s\n%s }", d.plugin, d.root+"/"+dir, d.options, options)
}

func (d depot) put(name, content string) {
	d.Helper()
	if d.bucket != nil {
		_, err := d.bucket.Client.PutObject(d.Context(), d.bucket.Name, name, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
		d.check(err)
		return
	}
	dir := filepath.Dir(filepath.Join(d.root, name))
	d.check(os.MkdirAll(dir, 0o777))
	d.check(os.Chmod(dir, 0o777))
	d.check(os.WriteFile(filepath.Join(d.root, name), []byte(content), 0o666))
}

// names lists the files below a directory, hidden ones too.
func (d depot) names(dir string) (names []string) {
	time.Sleep(10 * time.Millisecond) // those who wait call it in a loop, and would starve the job
	if d.bucket != nil {
		names = d.bucket.Keys(d)
	} else {
		_ = fs.WalkDir(os.DirFS(d.root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return nil
		})
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, dir+"/") })
}

func isStaged(name string) bool { return strings.Contains(name, "/.") }

func (d depot) published() int { return len(slices.DeleteFunc(d.names("out"), isStaged)) }

// fetch copies a directory to the desk. Nothing in it may still be staged.
func (d depot) fetch(dir string) {
	d.Helper()
	for _, name := range d.names(dir) {
		if isStaged(name) {
			d.Errorf("%s was left behind", name)
		}
		var in io.ReadCloser
		var err error
		if d.bucket != nil {
			in, err = d.bucket.Client.GetObject(d.Context(), d.bucket.Name, name, minio.GetObjectOptions{})
		} else {
			in, err = os.Open(filepath.Join(d.root, name))
		}
		d.check(err)
		data, err := io.ReadAll(in)
		d.check(err)
		d.check(in.Close())
		d.write(name, string(data))
	}
}

func TestKillsLoseAndRepeatNothingOnRemoteStores(t *testing.T) {
	onStores(t, "S3File SftpFile", func(d depot) {
		const rows = 30_000
		d.writeNotes(rows)
		data, err := os.ReadFile(d.path("in.csv"))
		d.check(err)
		d.put("in/notes.csv", string(data))
		d.job(`parallelism = ${lanes}, checkpoint.interval = 200, read_limit.rows_per_second = ${rate}`,
			d.block("in", "file_format_type = csv, csv_use_header_line = true, file_split_size = 300000\n"+notesSchema),
			d.block("out", "file_format_type = parquet, partition_by = [shard], is_partition_field_write_in_file = true"))
		random := rand.New(rand.NewPCG(1, 0))
		for kills := range 3 {
			before := d.published()
			p := d.start("run", "job.conf", "--job-id", "1", "-i", fmt.Sprint("lanes=", 1+kills%3), "-i", "rate=2000")
			p.await(func() bool { return d.published() > before })
			time.Sleep(time.Duration(random.IntN(2)*random.IntN(150)) * time.Millisecond)
			p.kill()
		}
		last := []string{"job.conf", "-i", "lanes=2", "-i", "rate=10000000"}
		if s := d.run(0, append([]string{"run", "--job-id", "1", "--json"}, last...)...).neverSays(dbtest.Password).summary(); s.RowsWritten != rows || !s.Restored {
			d.Errorf("the summary is %+v", s)
		}
		d.fetch("out")
		d.expectSame("read_parquet('out/*/*.parquet', hive_partitioning = false)", "'in.parquet'")
		d.run(0, append([]string{"verify"}, last...)...).says("equal")
	})
}

func TestUploadOfAKilledJobIsAborted(t *testing.T) {
	onStores(t, "S3File", func(d depot) {
		d.job("read_limit.rows_per_second = 3000", `FakeSource { row.num = 1000000, string.length = 4000, schema { fields { text = string } } }`, d.block("out", ""))
		p := d.start("run", "job.conf", "--job-id", "1")
		key := ""
		p.await(func() bool {
			if names := d.names("out"); len(names) > 0 {
				key = names[0][:strings.LastIndex(strings.TrimSuffix(names[0], ".culvert-upload"), "-")]
			}
			return key != "" && d.bucket.Uploads(d, key) == 1
		}).kill()
		d.run(0, "discard", "job.conf", "--job-id", "1")
		if n, names := d.bucket.Uploads(d, key), d.names("out"); n > 0 || len(names) > 0 {
			d.Errorf("%d uploads and %q are left", n, names)
		}
	})
}

func TestSaveModesChecksAndReplayOnRemoteStores(t *testing.T) {
	onStores(t, "S3File SftpFile", func(d depot) {
		d.put("in/day=1/a.csv", "1,2\n2,300\n")
		d.put("out/old/stale.csv", "9,9\n")
		d.put("outside/kept.csv", "9,9\n")
		if d.bucket == nil {
			d.check(os.Chmod(d.root+"/out", 0o777))
		}
		job := func(kind string) {
			d.job("bad_rows.limit = 10", d.block("in", "file_format_type = csv, schema { fields { id = int, n = "+kind+" } }"),
				d.block("out", "data_save_mode = DROP_DATA")+"\n"+d.block("bad", "dead_letter = true, file_format_type = json"))
		}
		job("tinyint")
		d.run(0, "check", "--connect", "--strict", "job.conf")
		if names := d.names("out"); len(names) != 1 {
			d.Errorf("after a check there are %q", names)
		}
		d.run(0, "run", "job.conf", "--job-id", "1")
		job("int")
		d.run(0, "replay", "job.conf", "--job-id", "1")
		d.fetch("out")
		d.fetch("outside")
		d.expect("SELECT count(*), sum(column1) FROM read_csv(['out/**/*.csv'], header = false)", "2|302")
		d.expect("SELECT count(*) FROM read_csv('outside/*.csv', header = false)", "1")

		d.options += "\n" + map[string]string{"S3File": "secret_key = wrong-secret", "SftpFile": `host_key_fingerprint = "SHA256:` + strings.Repeat("A", 43) + `"`}[d.plugin]
		job("int")
		d.run(0, "check", "job.conf")
		d.run(1, "check", "--connect", "job.conf").says(map[string]string{"S3File": "STORE_REFUSED", "SftpFile": "HOST_KEY_UNTRUSTED"}[d.plugin]).neverSays("wrong-secret")
	})
}

func TestUsersDirectoryOnAServerIsNeverCleared(t *testing.T) {
	onStores(t, "SftpFile", func(d depot) {
		d.job("", numbered(1), d.block("..", "data_save_mode = DROP_DATA"))
		d.run(1, "check", "--connect", "job.conf").says("PROTECTED_DIRECTORY")
	})
}

func TestEachTableNamesItsBucketAndTheEnvironmentGivesTheRest(t *testing.T) {
	onStores(t, "S3File", func(d depot) {
		other := depot{desk: d.desk, bucket: dbtest.SharedMinIO(d)}
		d.put("in/a", "here")
		other.put("in/a", "there")
		entry := `{ bucket = "s3a://%s", path = in, file_format_type = text, schema { table = %s } }`
		d.job("", fmt.Sprintf("S3File { tables_configs = ["+entry+", "+entry+"] }", d.bucket.Name, "one", other.bucket.Name, "two"),
			fmt.Sprintf(`S3File { bucket = %s, path = "out/${table_name}" }`, d.bucket.Name))
		p := d.command(binary, "run", "job.conf")
		p.cmd.Env = append(p.cmd.Env, "AWS_ENDPOINT_URL_S3=http://"+d.bucket.Server.Address(), "AWS_ACCESS_KEY_ID="+dbtest.User, "AWS_SECRET_ACCESS_KEY="+dbtest.Password, "AWS_SESSION_TOKEN=")
		p.start().wait(0)
		d.fetch("out")
		d.expect("SELECT (FROM read_csv('out/one/*', header = false)), (FROM read_csv('out/two/*', header = false))", "here|there")
	})
}
