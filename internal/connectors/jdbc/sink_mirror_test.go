//go:build unix

package jdbc_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/sqlite"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// changeLog is a source that only gives the planner its tables.
type changeLog struct {
	connector.Source
	tables []*table.Table
}

func (changeLog) Declare(*option.Set) {}

func (l changeLog) Plan(context.Context, connector.SourceEnv) (connector.Source, error) {
	return l, nil
}

func (l changeLog) Tables() []*table.Table { return l.tables }

func (changeLog) Traits() connector.SourceTraits {
	return connector.SourceTraits{Unbounded: true, Evolves: true, Guarantee: connector.ExactlyOnce}
}

// mirror drives a Jdbc sink as a lane of a change stream does.
type mirror struct {
	*testing.T
	db         *dbtest.DB
	options    string
	sink       connector.Sink
	writer     connector.Writer
	lane       connector.Lane
	checkpoint int64
}

// newMirror starts a job whose source now has these tables.
func newMirror(t *testing.T, db *dbtest.DB, options string, tables ...*table.Table) *mirror {
	m := &mirror{T: t, db: db, options: options}
	m.lane = connector.Lane{
		Job:    connector.Job{ID: rand.Int64(), Incarnation: "0123456789", Log: slog.New(slog.NewTextHandler(t.Output(), nil))},
		Reject: func(row connector.BadRow) error { return row.Err },
	}
	m.plan(tables)
	m.must(m.sink.(connector.Initializer).Initialize(t.Context(), m.lane.Job, tables))
	m.reopen()
	return m
}

func (m *mirror) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *mirror) plan(tables []*table.Table) {
	m.Helper()
	loader := job.Loader{Secrets: &diag.Secrets{}, Log: m.lane.Job.Log, Registry: connector.Registry{
		Sources: []connector.SourcePlugin{{Info: connector.Info{Name: "Log"}, New: func() connector.SourceConfig { return changeLog{tables: tables} }}},
		Sinks:   []connector.SinkPlugin{jdbc.Sink(postgres.Dialect, mysql.Dialect, sqlite.Dialect)},
	}}
	plan, problems := loader.Load(m.Context(), "job.conf", fmt.Appendf(nil, "env { job.mode = STREAMING }\nsource { Log {} }\nsink { Jdbc { %s %s } }", m.db.Options(), m.options))
	if plan == nil || slices.ContainsFunc(problems.All(), func(e *diag.Error) bool { return !e.Warning }) {
		m.Fatal(problems.All())
	}
	m.sink = plan.Sinks[0].Impl
	m.lane.Transaction = m.sink.Traits().Transactional
}

// reopen leaves the writer behind, as a crash does, and opens the next attempt's.
func (m *mirror) reopen() {
	m.Helper()
	if m.writer != nil {
		m.must(m.writer.Close())
	}
	m.lane.Epoch.Attempt++
	w, err := m.sink.Open(m.Context(), m.lane)
	m.must(err)
	m.writer = w
	m.Cleanup(func() { _ = w.Close() })
}

func (m *mirror) tryCommit() error {
	m.checkpoint++
	token, err := m.writer.Prepare(m.Context(), m.checkpoint)
	if err != nil || token == nil {
		return err
	}
	return m.writer.(connector.Transactor).Commit(m.Context(), token)
}

func (m *mirror) commit() { m.Helper(); m.must(m.tryCommit()) }

// write takes rows such as "+U 1 new ~", where ~ is an unchanged cell.
func (m *mirror) write(t *table.Table, rows ...string) {
	m.Helper()
	b := table.NewBuilder(t)
	for _, row := range rows {
		cells := strings.Fields(row)
		for i, cell := range cells[1:] {
			switch text := table.NewColumnBuilder(table.Of(table.String)); cell {
			case "~":
				b.AppendUnchanged(i)
			case "NULL":
				b.Columns[i].AppendNull()
			default:
				text.AppendString(cell)
				parse, err := cast.New(table.Of(table.String), t.Columns[i].Type)
				m.must(err)
				m.must(parse(b.Columns[i], text.Finish(), 0))
			}
		}
		b.EndRowAs(table.RowKind(slices.Index([]string{"+I", "-U", "+U", "-D"}, cells[0])))
	}
	m.must(m.writer.Write(m.Context(), b.Finish()))
}

func (m *mirror) expect(query, want string) {
	m.Helper()
	m.commit()
	m.db.Expect(query, want)
}

// keyed returns a table whose first column is its key. A column is "name type", then
// perhaps "!" for NOT NULL and "=value" for a default.
func keyed(name string, columns ...string) *table.Table {
	t := &table.Table{ID: table.ID{Database: "shop", Name: name}}
	types := map[string]table.Type{
		"int": table.Of(table.Int), "bigint": table.Of(table.BigInt), "text": table.Of(table.String), "text4": table.Of(table.String),
		"text9": table.Of(table.String), "bool": table.Of(table.Boolean), "date": table.Of(table.Date), "money": table.DecimalOf(9, 2),
	}
	for _, column := range columns {
		words := strings.Fields(column)
		c := table.Column{Name: words[0], Type: types[words[1]], Length: map[string]int64{"text4": 4, "text9": 9}[words[1]]}
		for _, word := range words[2:] {
			if value, ok := strings.CutPrefix(word, "="); ok {
				c.Default = &value
			}
			c.NotNull = c.NotNull || word == "!"
		}
		t.Columns = append(t.Columns, c)
	}
	t.PrimaryKey = &table.Key{Columns: []table.KeyColumn{{Name: t.Columns[0].Name}}, Enforced: true}
	return t
}

func TestUnchangedCellsKeepTheirValues(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		manuals := keyed("manuals", "id int", "title text", "body text !")
		m := newMirror(t, db, "", manuals)
		if key := m.sink.(connector.Mirror).MirrorKey(manuals.ID); !slices.Equal(key, []string{"id"}) {
			t.Errorf("the key is %v", key)
		}
		m.write(manuals, "+I 1 a one", "+I 2 b two", "-U 2 ~ ~", "+U 2 c ~", "+I 3 d three")
		m.expect("SELECT * FROM manuals ORDER BY id", "1|a|one\n2|c|two\n3|d|three")
		m.write(manuals, "+U 1 e ~", "-U 2 ~ ~")
		m.write(manuals, "+U 4 f ~", "+I 2 g again", "-U 3 ~ ~", "-D 9 ~ ~", "+U 8 absent ~")
		m.expect("SELECT * FROM manuals ORDER BY id", "1|e|one\n2|g|again\n4|f|two")
	})
}

func TestAnUpdateSplitByAFullBufferStaysAnUpdate(t *testing.T) {
	manuals := keyed("manuals", "id int", "title text", "body text")
	m := newMirror(t, dbtest.Postgres(t), "", manuals)
	m.write(manuals, "+I 1 a one", "+I 2 b "+strings.Repeat("x", 5<<20), "-U 1 ~ ~")
	m.write(manuals, "+U 3 c ~")
	m.expect("SELECT * FROM manuals WHERE id <> 2", "3|c|one")
}

// model is a source table of id, a unique code, and two long cells, with its log.
type model struct {
	*rand.Rand
	rows map[int][3]string
	log  [][]string // the rows of each change
}

func (s *model) change(keys int) {
	id, value := s.IntN(keys), fmt.Sprint("v", len(s.log))
	old, exists := s.rows[id]
	row := [3]string{fmt.Sprint("c", s.IntN(2*keys)), value, value}
	for other, r := range s.rows {
		if other != id && r[0] == row[0] {
			return
		}
	}
	switch sent := row; {
	case !exists:
		s.rows[id], s.log = row, append(s.log, []string{fmt.Sprint("+I ", id, " ", strings.Join(row[:], " "))})
	case s.IntN(5) == 0:
		delete(s.rows, id)
		s.log = append(s.log, []string{fmt.Sprint("-D ", id, " ~ ~ ~")})
	default:
		to := s.IntN(keys)
		if _, taken := s.rows[to]; taken || s.IntN(3) > 0 {
			to = id
		}
		for i := 1; i < len(row); i++ {
			if s.IntN(3) == 0 {
				row[i], sent[i] = old[i], "~"
			}
		}
		delete(s.rows, id)
		s.rows[to], s.log = row, append(s.log, []string{fmt.Sprint("-U ", id, " ~ ~ ~"), fmt.Sprint("+U ", to, " ", strings.Join(sent[:], " "))})
	}
}

func (s *model) lines(form, between string) (lines []string) {
	for _, id := range slices.Sorted(maps.Keys(s.rows)) {
		row := s.rows[id]
		lines = append(lines, fmt.Sprintf(form, id, strings.Join(row[:], between)))
	}
	return lines
}

// play writes changes in batches that end anywhere, and now and then loses those since the last commit.
func (s *model) play(m *mirror, t *table.Table, longest int) {
	for done := 0; done < len(s.log); {
		next := min(len(s.log), done+1+s.IntN(longest))
		for rows := slices.Concat(s.log[done:next]...); len(rows) > 0; {
			n := 1 + s.IntN(len(rows))
			m.write(t, rows[:n]...)
			rows = rows[n:]
		}
		if s.IntN(8) == 0 {
			_, err := m.writer.Prepare(m.Context(), m.checkpoint+1)
			m.must(err)
			m.reopen()
			continue
		}
		m.commit()
		done = next
	}
}

func TestRandomChangesLeaveWhatTheSourceHolds(t *testing.T) {
	cases := []struct {
		name, options, create string
		keys, changes, run    int
		snapshot              bool // the log is replayed over a later state
	}{
		{name: "created", keys: 12, changes: 300, run: 40},
		{name: "bulk", keys: 1500, changes: 3000, run: 2000},
		{name: "overlap", keys: 12, changes: 300, run: 40, snapshot: true},
		{name: "unindexed", options: "create_index = false", keys: 12, changes: 150, run: 40, snapshot: true},
		{name: "updates", options: "enable_upsert = false", keys: 12, changes: 150, run: 40},
		{name: "uniques", create: "UNIQUE (code)", keys: 12, changes: 200, run: 40},
		{name: "linked", create: "up INT, FOREIGN KEY (up) REFERENCES linked (id)", keys: 12, changes: 150, run: 40},
	}
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		for seed, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				from := keyed(c.name, "id int", "code text9 !", "a text !", "b text")
				from.Constraints = []table.Key{{Kind: table.UniqueKey, Columns: []table.KeyColumn{{Name: "code"}}, Enforced: true}}
				if c.create != "" {
					db.Exec(fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL, a TEXT NOT NULL, b TEXT, %s)", c.name, c.create))
				}
				m, s := newMirror(t, db, c.options, from), &model{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(len(db.Kind)))), rows: map[int][3]string{}}
				for i := range c.changes {
					if s.change(c.keys); c.snapshot && i == c.changes/2 {
						m.write(from, s.lines("+I %d %s", " ")...)
						m.commit()
					}
				}
				s.play(m, from, c.run)
				if got, want := db.Query("SELECT id, code, a, b FROM "+c.name+" ORDER BY id"), strings.Join(s.lines("%d|%s", "|"), "\n"); got != want {
					t.Errorf("the target holds\n%.2000s\nand the source\n%.2000s", got, want)
				}
			})
		}
	})
}

func TestAStaleValueThatAUniqueKeyRefusesIsPassedOver(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Exec("CREATE TABLE seats (id INT PRIMARY KEY, code VARCHAR(9), UNIQUE (code)); INSERT INTO seats VALUES (1, 'z'), (2, 'x'), (3, 'p'), (4, 'q')")
		seats := keyed("seats", "id int", "code text9")
		m := newMirror(t, db, "", seats)
		m.write(seats, "+U 1 x", "+U 3 r", "+U 4 p", "+U 3 q", "+U 1 z", "+U 2 x")
		m.expect("SELECT * FROM seats ORDER BY id", "1|z\n2|x\n3|q\n4|p")
	})
}

func TestTablesWithForeignKeysAreWrittenInTheOrderOfTheLog(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Exec(`CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON UPDATE CASCADE)`)
		if db.Kind == dbtest.KindSQLite {
			db.URL += "?foreign_keys=true"
		}
		parent, child := keyed("parent", "id int"), keyed("child", "id int", "up int")
		m := newMirror(t, db, "", parent, child)
		m.write(parent, "+I 1")
		m.write(child, "+I 10 1")
		m.write(parent, "+I 2")
		m.write(child, "-U 10 1", "+U 10 2")
		m.write(parent, "-D 1", "-U 2", "+U 3")
		m.expect("SELECT parent.id, child.id FROM parent LEFT JOIN child ON up = parent.id", "3|10")
		m.change(child, child, table.Step{Action: table.Truncate})
		m.change(parent, parent, table.Step{Action: table.Truncate})
		db.Expect("SELECT count(*) FROM parent", "0")
	})
}

func TestChangesOfATableWithoutAKeyAreAppendedOnRequest(t *testing.T) {
	notes := keyed("notes", "id int", "v text")
	notes.PrimaryKey = nil
	m := newMirror(t, dbtest.SQLite(t), "", notes)
	m.write(notes, "+I 1 a")
	m.expect("SELECT v FROM notes", "a")
	m.write(notes, "-D 1 a")
	says(t, m.tryCommit(), "no key to find it by")

	m = newMirror(t, dbtest.SQLite(t), "primary_keys = []", notes)
	if key := m.sink.(connector.Mirror).MirrorKey(notes.ID); key != nil {
		t.Errorf("the key is %v", key)
	}
	m.write(notes, "+I 1 a", "-U 1 a", "+U 1 b", "-D 1 b")
	m.expect("SELECT v FROM notes", "a\na\nb\nb")
	m.write(notes, "+U 1 ~")
	says(t, m.tryCommit(), "lack some of their values")
}

func TestHundredsOfTablesShareOneConnection(t *testing.T) {
	db := dbtest.Postgres(t)
	var tables []*table.Table
	var counts []string
	for i := range 200 {
		tables, counts = append(tables, keyed(fmt.Sprint("t", i), "id int", "v text")), append(counts, fmt.Sprintf("SELECT v FROM t%d", i))
	}
	m := newMirror(t, db, "", tables...)
	for _, t := range tables {
		m.write(t, "+I 1 a", "+I 2 a", "+U 1 b", "-D 2 ~")
	}
	m.expect("SELECT v, count(*) FROM ("+strings.Join(counts, " UNION ALL ")+") t GROUP BY v", "b|200")
	db.Expect("SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()", "1")
}

func TestAnIdleWriterOutlivesARestartOfItsTarget(t *testing.T) {
	db, parts := dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres}), keyed("parts", "id int", "v text")
	m := newMirror(t, db, "", parts)
	m.write(parts, "+I 1 a")
	m.commit()
	db.Server.Kill()
	m.must(db.Server.Restart())
	m.write(parts, "+U 1 b")
	m.commit()
	db.SQL.SetMaxIdleConns(0)
	db.Expect("SELECT * FROM parts", "1|b")
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
