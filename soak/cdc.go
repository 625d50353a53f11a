//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const (
	accounts       = 1000
	accountColumns = "id, step, balance, note"
)

// cdcLoad changes accounts in a source that a job mirrors. A later update would hide a
// lost or repeated one, so each transaction also copies the rows that it changed into a
// journal, which has no key and is mirrored too.
type cdcLoad struct {
	*soak
	source *database
	random *rand.Rand
}

func (c *cdcLoad) start(ctx context.Context) error {
	const columns = "step bigint, balance decimal(18, 2), note varchar(100)"
	values := make([]string, accounts)
	for id := range values {
		values[id] = fmt.Sprintf("(%d, 0, 0, NULL)", id)
	}
	statements := []string{
		"CREATE TABLE accounts (id bigint PRIMARY KEY, " + columns + ")", "CREATE TABLE journal (id bigint, " + columns + ")",
		"INSERT INTO accounts VALUES " + strings.Join(values, ", "), "INSERT INTO journal SELECT * FROM accounts",
	}
	plugin := "MySQL-CDC {"
	if c.source.Kind == dbtest.KindPostgres {
		plugin, statements = "Postgres-CDC { slot.name = soak,", append(statements, "ALTER TABLE journal REPLICA IDENTITY FULL")
	}
	if err := c.source.exec(statements...); err != nil {
		return err
	}
	_, err := c.stream(ctx, c.source.name, fmt.Sprintf(`
source { %s %s, table-names = [%q, %q], exactly_once = true } }
sink { Jdbc { %s, generate_sink_sql = true, database = %s, table = "public.%s_${table_name}" } }`,
		plugin, c.source.options(), c.source.Path("accounts"), c.source.Path("journal"), c.target().options(), c.target().Name, c.source.name))
	return err
}

// step runs one transaction. Whether it committed does not matter, since the source's tables are the truth.
func (c *cdcLoad) step(context.Context) error {
	first, other := c.random.IntN(accounts), c.random.IntN(accounts)
	changed := fmt.Sprintf("id BETWEEN %d AND %d", first, first+c.random.IntN(12))
	statements := []string{
		fmt.Sprintf("UPDATE accounts SET step = step + 1, balance = balance + %d * 0.01, note = 'é %x' WHERE %s", c.random.IntN(1e6)-5e5, c.random.Uint64(), changed),
		"INSERT INTO journal SELECT * FROM accounts WHERE " + changed,
		fmt.Sprintf("DELETE FROM accounts WHERE id = %d", other),
	}
	switch c.random.IntN(8) {
	case 0: // it stays deleted
	case 1:
		statements = append(statements, fmt.Sprintf("UPDATE accounts SET id = %d WHERE id = %d", other, first))
	default:
		statements = append(statements, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0, 0, NULL)", other))
	}
	tx, err := c.source.SQL.Begin()
	for i := 0; err == nil && i < len(statements); i++ {
		if _, err = tx.Exec(statements[i]); err != nil {
			_ = tx.Rollback()
		}
	}
	if err == nil {
		_ = tx.Commit()
	}
	return nil
}

func (c *cdcLoad) behind(context.Context) error {
	want, err := c.source.number("SELECT count(*) FROM journal")
	if err != nil {
		return err
	}
	got, err := c.target().number("SELECT count(*) FROM " + c.source.name + "_journal")
	if err != nil {
		return err
	} else if got != want {
		return fmt.Errorf("the copy of %s's journal has %d of %d rows", c.source.name, got, want)
	}
	_, err = c.outputs()[0].compare()
	return err
}

func (c *cdcLoad) outputs() []output {
	of := func(table, damage string) output {
		return tableOutput(c.source.name+" CDC: "+table, accountColumns, c.source, table, c.target(), c.source.name+"_"+table, damage)
	}
	return []output{
		of("accounts", "UPDATE %[1]s SET balance = balance + 0.01 WHERE id = (SELECT max(id) FROM %[1]s)"),
		of("journal", "INSERT INTO %[1]s SELECT * FROM %[1]s LIMIT 1"),
	}
}
