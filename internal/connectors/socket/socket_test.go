package socket

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
	"github.com/culvert-sync/culvert/internal/testkit/sockettest"
)

func registry() connector.Registry {
	return connector.Registry{Sources: []connector.SourcePlugin{Source(), fake.Source()}, Sinks: []connector.SinkPlugin{Sink()}}
}

func run(t *testing.T, env, source, sink string) *jobtest.Result {
	return jobtest.New(t, registry()).Run(env, source, sink)
}

// serving sends each connection the next text, and the last one from then on.
func serving(t *testing.T, texts ...string) *sockettest.Server {
	return sockettest.Start(t, nil, func(number int, conn net.Conn) { _, _ = io.WriteString(conn, texts[min(number, len(texts)-1)]) })
}

const twoRows = "FakeSource { schema { fields { id = int } }, rows = [{ kind = INSERT, fields = [1] }, { kind = INSERT, fields = [2] }] }"

func TestSourcePassesTheSuite(t *testing.T) {
	t.Parallel()
	connectortest.Run(t, connectortest.Subject{Without: tabletest.AllTypes().Names(), Retyped: true, New: func(t *testing.T, _ *table.Table) connectortest.Fixture {
		lines := make(chan []byte, 1)
		server := sockettest.Start(t, nil, func(_ int, conn net.Conn) {
			text := <-lines
			lines <- text
			_, _ = conn.Write(text)
		})
		return connectortest.Fixture{Registry: registry(), Source: server.Block(""), Fill: func(b *table.Batch) {
			var text []byte
			for row := range b.Rows {
				text = fmt.Appendln(text, tabletest.Cell(b.Columns[0], row))
			}
			lines <- text
		}}
	}})
}

func TestSinkPassesTheSuite(t *testing.T) {
	t.Parallel()
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(t *testing.T, of *table.Table) connectortest.Fixture {
		server := sockettest.Collect(t)
		return connectortest.Fixture{Registry: registry(), Sink: server.Block(`row_delimiter = "\n"`), Received: func() *table.Batch {
			rows := table.NewBuilder(of)
			if _, err := jsonl.NewDecoder(of, scalar.Formats{}).Decode([]byte(server.Lines(t)), true, rows, 1<<20); err != nil {
				t.Fatal(err)
			}
			return rows.Finish()
		}}
	}})
}

func TestBatchJobReadsEveryLineToTheEnd(t *testing.T) {
	t.Parallel()
	run(t, "", serving(t, "a\r\n\nb\rc\n\xffé\nlast").Block(""), "Rows {}").Succeeds("U+FFFD").
		Gives(`{"value":"a"} {"value":""} {"value":"b\rc"} {"value":"�é"} {"value":"last"}`)
	run(t, "", serving(t, "").Block(""), "Rows {}").Succeeds().Gives("")
	if rows := run(t, "parallelism = 3", serving(t, strings.Repeat("twelve bytes\n", 300000)).Block(""), "Rows {}").Succeeds().Rows; len(rows) != 300000 {
		t.Errorf("read %d rows", len(rows))
	}
}

func TestLongAndMisspeltLinesAreBadRows(t *testing.T) {
	t.Parallel()
	source := serving(t, "1234\r\n"+strings.Repeat("x", 200000)+"\n\xff\nend\n").Block("max_line_bytes = 4")
	run(t, "", source, "Rows {}").Fails("RECORD_TOO_LARGE", "max_line_bytes")
	rows := strings.Join(run(t, "bad_rows.limit = 2", source, "Rows {}\nRows { dead_letter = true }").Succeeds().Rows, "\n")
	for _, want := range []string{`"1234"`, `"end"`, "RECORD_TOO_LARGE", "BAD_ENCODING"} {
		if strings.Count(rows, want) != 1 || strings.Count(rows, "\n") != 3 {
			t.Errorf("want four rows with one %s:\n%s", want, rows)
		}
	}
}

func TestBrokenConnectionFailsABatchJobAndWhatWasReadSurvives(t *testing.T) {
	t.Parallel()
	server := sockettest.Start(t, nil, func(number int, conn net.Conn) {
		_, _ = fmt.Fprintf(conn, "line%d\npart", number)
		if number == 0 {
			_, _ = conn.Read(make([]byte, 1)) // silent until the source gives up
		}
	})
	runner := jobtest.New(t, registry())
	runner.Run("", server.Block("read_timeout_ms = 1500"), "Rows {}").Fails("LINES_LOST", "timeout")
	runner.Run("", server.Block(""), "Rows {}").Succeeds("LINES_LOST").Gives(`{"value":"line0"} {"value":"line1"} {"value":"part"}`)
}

func TestRowsHaveNoSeparatorUnlessAsked(t *testing.T) {
	t.Parallel()
	server := sockettest.Collect(t)
	run(t, "", twoRows, server.Block("")).Succeeds()
	run(t, "", twoRows, server.Block(`row_delimiter = "\r\n"`)).Succeeds()
	if got := strings.Join(server.Texts(t), " "); got != "{\"id\":1}{\"id\":2} {\"id\":1}\r\n{\"id\":2}\r\n" {
		t.Errorf("the server got %q", got)
	}
}

func TestRowsSentToAServerThatHasHungUpAreSentAgain(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("only Linux tells what has arrived")
	}
	got := make(chan string, 2)
	server := sockettest.Start(t, nil, func(_ int, conn net.Conn) {
		row := make([]byte, len(`{"id":1}`))
		_, _ = io.ReadFull(conn, row)
		_ = conn.Close()
		got <- string(row)
	})
	s := &sink{server: socketAt(t, server), retries: 3}
	w, _ := s.Open(t.Context(), connector.Lane{})
	defer func() { _ = w.Close() }()
	rows := table.NewBuilder(&table.Table{Columns: []table.Column{{Name: "id", Type: table.Of(table.Int)}}})
	for id := range int32(2) {
		rows.Columns[0].AppendInt32(id)
		rows.EndRow()
		if err := w.Write(t.Context(), rows.Finish()); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Prepare(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		if row := <-got; row != fmt.Sprintf(`{"id":%d}`, id) {
			t.Errorf("connection %d got %q", id, row)
		}
	}
}

func socketAt(t *testing.T, at *sockettest.Server) server {
	return jobtest.New(t, registry()).Source(at.Block("")).(*source).server
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	if err := testkit.IssueCertificates("127.0.0.1", "client", func(name string, text []byte) error { return os.WriteFile(path(name), text, 0o600) }); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(path("server.pem"), path("server.key"))
	if err != nil {
		t.Fatal(err)
	}
	config, got := &tls.Config{Certificates: []tls.Certificate{pair}}, make(chan []byte, 1)
	from := sockettest.Start(t, config, func(_ int, conn net.Conn) { _, _ = io.WriteString(conn, "secret\n") })
	to := sockettest.Start(t, config, func(_ int, conn net.Conn) {
		text, _ := io.ReadAll(conn)
		got <- text
	})
	trusted := fmt.Sprintf("tls_ca_file = %q", path("ca.pem"))
	if run(t, "", from.Block(trusted), to.Block(trusted)).Succeeds().Failed || string(<-got) != `{"value":"secret"}` {
		t.Error("the row did not arrive")
	}
	run(t, "", from.Block(fmt.Sprintf("tls_ca_file = %q", path("other-ca.pem"))), "Rows {}").Fails("CONNECT_FAILED", "tls_ca_file").NeverSays("RETRYING")
	run(t, "", twoRows, serving(t, "plain text\n").Block(trusted+", max_retries = 0")).Fails("CONNECT_FAILED")
}

func TestStoredFormatsStillOpen(t *testing.T) {
	if p := connectortest.Stored(t, storedPosition)[0]; p != (position{Parcel: 7, Offset: 2}) {
		t.Errorf("the position is %v", p)
	}
	if lines, last, err := parseParcel([]byte("\x01.a\nb\n")); err != nil || !last || string(lines) != "a\nb\n" {
		t.Errorf("the parcel is %q (%v)", lines, err)
	}
	if _, _, err := parseParcel([]byte{2}); err == nil || diag.From(err, nil).Code != diag.StateTooNew {
		t.Errorf("a later version gave %v", err)
	}
}

func FuzzLinesDoNotDependOnHowTheyArrive(f *testing.F) {
	f.Add([]byte("abc\r\nabcd\n\nabc\rx\nab"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var want, got []byte
		for line := range bytes.Lines(data) {
			if line = bytes.TrimSuffix(line, []byte("\n")); len(bytes.TrimSuffix(line, []byte("\r"))) > 3 {
				want = append(want, '!')
			} else {
				want = append(append(want, line...), '\n')
			}
		}
		s := splitter{limit: 3}
		for block := range slices.Chunk(data, int(size)+1) {
			for long := []byte(nil); len(block) > 0; {
				if got, long, block = s.split(got, block); long != nil {
					got = append(got, '!')
				}
			}
		}
		if got = s.finish(got); !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
