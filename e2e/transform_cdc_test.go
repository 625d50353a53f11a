//go:build unix

package e2e

import "testing"

func TestCapturedTableEvolvesThroughTransformsAndAKill(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(`CREATE TABLE notes (id int PRIMARY KEY, n int, body text, pin text); ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
		INSERT INTO notes VALUES (1, 0, repeat('a', 50000), 'x'), (2, 0, 'a', 'y')`)
	s.transformJob(slotEnv, s.source("notes", "schema-changes.enabled = true, plugin_output = raw"), `
		Filter { plugin_input = raw, plugin_output = public, exclude_fields = [pin] }
		Replace { plugin_input = public, plugin_output = mended, replace_field = body, pattern = a, replacement = b }
		Metadata { plugin_input = mended, plugin_output = stamped, metadata_fields { EventTime = at } }
		FieldRename { plugin_input = stamped, plugin_output = named, prefix = c_ }`, s.sink("plugin_input = named"))
	p := s.awaitStreaming(s.resume())

	// The log leaves out the large value, and so the replaced one stays as it is.
	s.from.Exec("UPDATE notes SET n = 1 WHERE id = 1; DELETE FROM notes WHERE id = 2")
	s.awaitText(p, s.to, "SELECT c_id, c_n, c_body = repeat('b', 50000), c_at > 0 FROM notes", "1|1|t|t")

	p.kill()
	s.from.Exec(`ALTER TABLE notes ALTER pin TYPE varchar(9); ALTER TABLE notes ADD zone text; INSERT INTO notes VALUES (3, 3, 'ab', 'z', 'north')`)
	s.from.Exec(`ALTER TABLE notes RENAME n TO total; INSERT INTO notes VALUES (4, 4, 'ca', 'z', 'south')`)
	p = s.resume()
	s.awaitText(p, s.to, "SELECT c_id, c_total, left(c_body, 2), c_zone IS NULL FROM notes ORDER BY 1", "1|1|bb|t\n3|3|bb|f\n4|4|cb|f")
	s.to.Expect("SELECT count(*) FROM information_schema.columns WHERE table_name = 'notes' AND column_name LIKE '%pin'", "0")

	s.from.Exec("ALTER TABLE notes DROP body; INSERT INTO notes (id) VALUES (5)")
	p.wait(1).says("SCHEMA_CHANGE_REFUSED", `no column "body"`)
}

func TestTransformThatNeedsWholeRowsIsRefusedOnALogThatLacksThem(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE notes (id int PRIMARY KEY, body text)")
	s.transformJob(slotEnv, s.source("notes", ""), "RowKindExtractor { }", s.sink(""))
	s.run(1, "run", "job.conf").says("CELLS_NOT_LOGGED", "body", "REPLICA IDENTITY FULL")
	s.from.Exec("ALTER TABLE notes REPLICA IDENTITY FULL")
	s.run(0, "check", "--connect", "job.conf")
}
