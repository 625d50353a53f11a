//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// tableCopy is a copy of the orders on one server: from the database src
// to dst by culvert, and to peer by the server's own programs.
type tableCopy struct {
	name, peerName string
	kind           dbtest.Kind
	// login is the client's options, for a host, a port and a user. The password goes in passwordVariable.
	login, passwordVariable string
	// client is the command that runs the statement $2 in the database $1, of which admin always exists.
	client, admin string
	// create makes the tables, and load, if they are still empty, fills them from the CSV file %s.
	create, load string
	// peer is the peer's command, and peerReset readies its database after a reset.
	peer, peerReset string
	// settle leaves the server with no work in hand.
	settle string
	// drop takes the copy away, and leaves no work either.
	drop []string
	// digest tells tables apart by their rows, and key names the columns of the primary key.
	digest, key string
}

const postgresOrders = `CREATE TABLE orders (id bigint PRIMARY KEY, customer_id integer, status text, city text, email text,
	amount numeric(12,2), weight double precision, gift boolean, created_at timestamp, note text)`

const postgresDigest = "SELECT count(*), sum(hashtextextended(orders::text, 0)) FROM orders"

var postgresCopy = tableCopy{
	name: "pg-to-pg", peerName: "COPY through psql", kind: dbtest.KindPostgres,
	login: "-XqAt -h %s -p %d -U %s", passwordVariable: "PGPASSWORD",
	client: `psql $LOGIN -d "$1" -c "$2"`, admin: "postgres",
	create: postgresOrders, load: `\copy orders FROM %s CSV HEADER`,
	peer:      `psql $LOGIN -d src -c 'COPY orders TO STDOUT BINARY' | psql $LOGIN -d peer -c 'COPY orders FROM STDIN BINARY'`,
	peerReset: postgresOrders,
	settle:    "VACUUM ANALYZE",
	drop:      []string{"DROP TABLE orders", "CHECKPOINT"},
	digest:    postgresDigest,
	key:       "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indexrelid WHERE indrelid = 'orders'::regclass AND indisprimary AND indisvalid",
}

// smallTables copies a thousand tables of a hundred orders each.
func (s *setting) smallTables() (result, error) {
	const rows, tables = 100, `FROM pg_class c WHERE relname ~ '^orders_\d+$'`
	count := max(1, min(1000, s.rows/rows))
	forEach := func(statements ...string) string {
		for i, sql := range statements {
			statements[i] = "EXECUTE replace($sql$" + sql + "$sql$, 'orders', 'orders_' || n) USING n; "
		}
		return fmt.Sprintf("DO $$ BEGIN FOR n IN 1..%d LOOP %s COMMIT; END LOOP; END $$", count, strings.Join(statements, ""))
	}
	c := postgresCopy
	c.name, c.peerName = "1000-tables", "pg_dump into psql"
	c.create, c.load = forEach(postgresOrders, fmt.Sprintf(insertOrders, fmt.Sprintf("$1 * %d + 1", rows), fmt.Sprintf("($1 + 1) * %d", rows))), ""
	c.peer, c.peerReset = "pg_dump ${LOGIN#-XqAt} src | psql $LOGIN -v ON_ERROR_STOP=1 --single-transaction -d peer", ""
	c.drop = []string{forEach("DROP TABLE orders"), "VACUUM ANALYZE", "CHECKPOINT"}
	c.digest = "SELECT count(*), sum(hashtext(relname || query_to_xml(replace('" + postgresDigest + "', 'orders', relname), false, true, '')::text)) " + tables
	c.key = "SELECT DISTINCT coalesce((SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indexrelid WHERE indrelid = c.oid AND indisprimary), 'none') " + tables
	return c.measure(s)
}

var mysqlCopy = tableCopy{
	name: "mysql-to-mysql", peerName: "mariadb-dump into mariadb", kind: dbtest.KindMariaDB,
	login: "--no-defaults --default-character-set=utf8mb4 -h %s -P %d -u %s", passwordVariable: "MYSQL_PWD",
	client: `mariadb $LOGIN --local-infile -NB "$1" -e "$2"`, admin: "mysql",
	create: `CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, status varchar(16), city varchar(32), email varchar(64),
		amount decimal(12,2), weight double, gift tinyint(1), created_at datetime, note varchar(64))`,
	load: `LOAD DATA LOCAL INFILE %s INTO TABLE orders CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES
		(id, customer_id, status, city, email, amount, weight, @gift, created_at, @note) SET gift = @gift = 'true', note = nullif(@note, '')`,
	peer:   `mariadb-dump $LOGIN --single-transaction src orders | mariadb $LOGIN peer`,
	settle: "ANALYZE TABLE orders; FLUSH TABLES orders FOR EXPORT; UNLOCK TABLES",
	drop:   []string{"DROP TABLE orders"},
	digest: "SELECT count(*), sum(crc32(json_array(id, customer_id, status, city, email, amount, weight, gift, created_at, note))) FROM orders",
	key:    "SELECT column_name FROM information_schema.statistics WHERE table_schema = database() AND table_name = 'orders' AND index_name = 'PRIMARY'",
}

// measure starts a server with its default durability, and times the copies on it.
// The server keeps its data under TMPDIR, which should be on a disk.
func (c tableCopy) measure(s *setting) (result, error) {
	server, err := dbtest.Start(dbtest.Config{Kind: c.kind})
	if err != nil {
		return result{}, err
	}
	defer server.Stop()
	if err := errors.Join(os.Setenv("LOGIN", fmt.Sprintf(c.login, server.Host, server.Port, dbtest.User)), os.Setenv(c.passwordVariable, dbtest.Password)); err != nil {
		return result{}, err
	}
	if err := c.run(c.admin, "CREATE DATABASE src", "CREATE DATABASE dst", "CREATE DATABASE peer"); err != nil {
		return result{}, err
	}
	load := strings.Replace(c.load, "%s", literal(filepath.Join(s.data, "orders.csv")), 1)
	if err := c.run("src", c.create, load, c.settle); err != nil {
		return result{}, err
	}
	job := []string{s.culvert, "run", "bench/" + c.name + ".conf", "-i", "port=" + strconv.Itoa(server.Port), "-i", "user=" + dbtest.User, "-i", "password=" + dbtest.Password}
	// Each side's output is checked and dropped before the other runs, which so inherits no work.
	want, err := c.query("src", c.digest)
	if err != nil {
		return result{}, err
	}
	sideOf := func(database, reset string, command []string) side {
		return side{
			reset:   func() error { return c.run(database, reset) },
			command: command,
			check:   func() error { return c.checkAndDrop(database, want) },
		}
	}
	return contest{
		peerName: c.peerName, culvert: sideOf("dst", "", job), peer: sideOf("peer", c.peerReset, []string{"bash", "-o", "pipefail", "-c", c.peer}),
		note: "equal, with the primary key",
	}.measure(s.runs)
}

func (c tableCopy) checkAndDrop(database, want string) error {
	got, err1 := c.query(database, c.digest)
	key, err2 := c.query(database, c.key)
	if err := errors.Join(err1, err2); err != nil || got != want || key != "id" {
		return errors.Join(fmt.Errorf("%s holds %s with the key %q, and the source %s", database, got, key, want), err)
	}
	return c.run(database, c.drop...)
}

func (c tableCopy) query(database, statement string) (string, error) {
	return output("bash", "-c", c.client, "client", database, statement)
}

func (c tableCopy) run(database string, statements ...string) error {
	for _, statement := range statements {
		if statement == "" {
			continue
		}
		if _, err := c.query(database, statement); err != nil {
			return err
		}
	}
	return nil
}
