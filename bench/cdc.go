//go:build unix

package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// mirror is the table orders on two PostgreSQL servers with their default durability.
type mirror struct {
	*setting
	source, target *dbtest.DB
	// watcher stays connected to the target, to ask it often and cheaply.
	watcher *sql.Conn
}

// insertOrders adds the orders from one id to another.
const insertOrders = `INSERT INTO orders SELECT i, i * 7919 %% 500000, 'new', (ARRAY['Lyon', 'São Paulo', 'Köln', '上海', 'Austin'])[1 + i %% 5],
	'user' || i * 7919 %% 500000 || '@example.com', i * 104729 %% 10000000 * 0.01, i %% 100000 / 1000.0, i %% 4 = 0,
	timestamp '2025-01-01' + i * interval '7 s', 'ref ' || left(md5(i::text), 8 + (i %% 24)::int) FROM generate_series((%s)::bigint, %s) i`

// withMirror gives measure a source with this many orders, and an empty target.
func (s *setting) withMirror(orders int, measure func(*mirror) (result, error)) (result, error) {
	m := &mirror{setting: s}
	for _, db := range []**dbtest.DB{&m.source, &m.target} {
		// By default a subscription may wait five seconds before it starts.
		server, err := dbtest.Start(dbtest.Config{Kind: dbtest.KindPostgres, Settings: []string{"wal_level=logical", "wal_retrieve_retry_interval=100ms"}})
		if err != nil {
			return result{}, err
		}
		defer server.Stop()
		if *db, err = server.Create(); err != nil {
			return result{}, err
		}
	}
	err := execute(m.source, postgresOrders, fmt.Sprintf(insertOrders, "1", fmt.Sprint(orders)), "VACUUM ANALYZE")
	if err == nil {
		m.watcher, err = m.target.SQL.Conn(context.Background())
	}
	if err != nil {
		return result{}, err
	}
	defer m.watcher.Close() //nolint:errcheck // it only reads
	return measure(m)
}

func execute(db *dbtest.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.SQL.Exec(statement); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}

// transaction spells the nth transaction, from 0, of a workload on a table that began
// with so many orders. For each five that it inserts, it updates four of those and deletes one.
// No order is touched twice, so no change cancels another.
func transaction(n string, inserts, orders int) string {
	old, fresh := fmt.Sprintf("%s * %d", n, inserts), fmt.Sprintf("%d + %s * %d", orders, n, inserts)
	return fmt.Sprintf(`UPDATE orders SET status = 'paid', amount = amount + 1 WHERE id BETWEEN %s + 1 AND %[1]s + %[2]d;
		DELETE FROM orders WHERE id BETWEEN %[1]s + %[2]d + 1 AND %[1]s + %[3]d;`, old, inserts*4/5, inserts) +
		fmt.Sprintf(insertOrders, fresh+" + 1", fmt.Sprint(fresh, " + ", inserts))
}

func (m *mirror) job(name string) []string {
	command := []string{m.culvert, "run", "bench/" + name + ".conf"}
	for _, v := range []string{
		"user=" + dbtest.User, "password=" + dbtest.Password, "source=" + m.source.Name, "target=" + m.target.Name,
		fmt.Sprint("source_port=", m.source.Server.Port), fmt.Sprint("target_port=", m.target.Server.Port),
	} {
		command = append(command, "-i", v)
	}
	return command
}

// newest returns the highest id that the target shows.
func (m *mirror) newest() (id int, err error) {
	err = m.watcher.QueryRowContext(context.Background(), "SELECT coalesce(max(id), 0) FROM orders").Scan(&id)
	return id, err
}

func (m *mirror) checkEqual() error {
	want, err1 := m.source.Text(postgresDigest)
	got, err2 := m.target.Text(postgresDigest)
	if err := errors.Join(err1, err2); err != nil || got == want {
		return err
	}
	return fmt.Errorf("the target holds %s, and the source %s", got, want)
}

// cdcBacklog times how long a backlog takes to show in a target that holds the orders from
// before it. Every run reads the same log, through a copy of one slot.
func (s *setting) cdcBacklog() (result, error) {
	const inserts = 100
	transactions := max(1, s.rows/600)
	orders := transactions * inserts
	return s.withMirror(orders, func(m *mirror) (result, error) {
		err := execute(m.source, "CREATE PUBLICATION orders FOR TABLE orders",
			"SELECT pg_create_logical_replication_slot('backlog', 'pgoutput')",
			fmt.Sprintf("DO $$ BEGIN FOR n IN 0..%d LOOP %s; COMMIT; END LOOP; END $$", transactions-1, transaction("n", inserts, orders)), "VACUUM ANALYZE", "CHECKPOINT")
		if err != nil {
			return result{}, err
		}
		refill := func() error {
			return execute(m.target, "DROP TABLE IF EXISTS orders", postgresOrders, fmt.Sprintf(insertOrders, "1", fmt.Sprint(orders)), "VACUUM ANALYZE", "CHECKPOINT")
		}
		done := func() (bool, error) {
			id, err := m.newest()
			return id == 2*orders, err
		}
		login := func(db *dbtest.DB) string {
			return fmt.Sprintf("host=%s port=%d dbname=%s user=%s password=%s", db.Server.Host, db.Server.Port, db.Name, db.User, db.Password)
		}
		copySlot := func(name string) error {
			return execute(m.source, fmt.Sprintf("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '%s'", name),
				fmt.Sprintf("SELECT pg_copy_logical_replication_slot('backlog', '%s')", name))
		}
		culvert := side{
			command: m.job("cdc-backlog"), until: done, check: m.checkEqual,
			reset: func() error { return errors.Join(refill(), copySlot("culvert")) },
		}
		peer := side{
			command: []string{"psql", "-X", login(m.target), "-c", "ALTER SUBSCRIPTION peer ENABLE"}, until: done,
			reset: func() error {
				return errors.Join(refill(), copySlot("peer"), execute(m.target,
					"CREATE SUBSCRIPTION peer CONNECTION '"+login(m.source)+"' PUBLICATION orders WITH (enabled = false, create_slot = false, copy_data = false)"))
			},
			check: func() error { return errors.Join(m.checkEqual(), execute(m.target, "DROP SUBSCRIPTION peer")) },
		}
		return contest{
			peerName: "a subscription", culvert: culvert, peer: peer,
			note: fmt.Sprintf("equal after %d changes", 2*orders),
		}.measure(s.runs)
	})
}
