// Package binlog reads the binary log of MySQL or MariaDB as a replica does. go-mysql
// logs in and frames the packets. Rows are decoded here, straight into columns, since its
// own decoder boxes each cell and unpacks a compressed transaction all at once.
package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
)

// heartbeat is how often a server with nothing to send says so.
const heartbeat = 500 * time.Millisecond

// Conn is a session that can turn into a [Stream].
type Conn struct {
	client  *client.Conn
	socket  *socket
	release func() bool
}

// socket gives up on a server that has fallen silent, and remembers why it failed.
type socket struct {
	net.Conn
	patience time.Duration
	failure  error
}

func (s *socket) Read(p []byte) (int, error) {
	_ = s.SetDeadline(time.Now().Add(s.patience)) // if it fails, so does the read
	n, err := s.Conn.Read(p)
	if err != nil {
		s.failure = err
	}
	return n, err
}

// Dial logs in. The connection is closed when ctx ends, and fails if the server says
// nothing for the login's timeout.
func Dial(ctx context.Context, login jdbc.Login) (*Conn, error) {
	opened, err := (&net.Dialer{Timeout: login.Timeout}).DialContext(ctx, login.Network, login.Address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: &socket{Conn: opened, patience: max(login.Timeout, 4*heartbeat)}}
	c.release = context.AfterFunc(ctx, func() { _ = opened.Close() })
	dial := func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	c.client, err = client.ConnectWithDialer(ctx, login.Network, login.Address, login.User, login.Password, "", dial, func(session *client.Conn) error {
		session.SetTLSConfig(login.TLS)
		session.SetAttributes(map[string]string{"program_name": "culvert"})
		return nil
	})
	if err != nil {
		c.Close()
		return nil, c.cause(err)
	}
	return c, nil
}

// Close hangs up.
func (c *Conn) Close() {
	c.release()
	_ = c.socket.Close()
}

// ErrBroken is wrapped by the errors of a connection that failed.
var ErrBroken = errors.New("the connection broke")

func (c *Conn) cause(err error) error {
	if _, refused := errors.AsType[*gomysql.MyError](err); refused || err == nil {
		return err
	}
	if c.socket.failure != nil {
		return fmt.Errorf("%w: %w", ErrBroken, c.socket.failure)
	}
	if errors.Is(err, gomysql.ErrBadConn) {
		return ErrBroken
	}
	return err
}

// Numbers runs a statement, and returns the first column of its rows, with 0 for null.
func (c *Conn) Numbers(sql string) (numbers []uint64, err error) {
	result, err := c.client.Execute(sql)
	if err != nil {
		return nil, c.cause(err)
	}
	defer result.Close()
	for i := 0; result.Resultset != nil && i < result.RowNumber(); i++ {
		n, _ := result.GetUint(i, 0)
		numbers = append(numbers, n)
	}
	return numbers, nil
}

func (c *Conn) command(code byte, body []byte) error {
	const header = 4
	c.client.ResetSequence()
	return c.cause(c.client.WritePacket(append(append(make([]byte, header), code), body...)))
}

// Request says what to read.
type Request struct {
	From Position
	// ByGTID goes by the position's GTIDs, and not by its file.
	ByGTID bool
	// HasGTIDs is set if the server gives each transaction one.
	HasGTIDs, MariaDB bool
	// ReplicaID is the server id to read under. With 0 the stream disturbs no other, and
	// ends where the log does.
	ReplicaID uint32
}

// Dump asks for the log. The session then takes no more statements.
func (c *Conn) Dump(r Request) (*Stream, error) {
	// The reader stops for as long as its sinks are busy, hence the longest timeout.
	settings := fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4,
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, SESSION net_write_timeout = 2147483`, heartbeat)
	if r.ByGTID && r.MariaDB {
		settings += fmt.Sprintf(", @slave_connect_state = '%s', @slave_gtid_strict_mode = 1", r.From.GTIDs)
	}
	if _, err := c.Numbers(settings); err != nil {
		return nil, err
	}
	flags, order := replication.BINLOG_DUMP_NON_BLOCK, binary.LittleEndian
	if r.ReplicaID != 0 {
		const noDetails = 13 // an empty host, user, password, port, rank and source
		flags = replication.BINLOG_DUMP_NEVER_STOP
		if err := c.command(gomysql.COM_REGISTER_SLAVE, append(order.AppendUint32(nil, r.ReplicaID), make([]byte, noDetails)...)); err != nil {
			return nil, err
		}
		if _, err := c.client.ReadOKPacket(); err != nil {
			return nil, c.cause(err)
		}
	}
	s := &Stream{conn: c, request: r, At: r.From.Clone()}
	who := order.AppendUint32(order.AppendUint16(nil, flags), r.ReplicaID)
	file, offset := r.From.File, r.From.Offset
	switch {
	case r.ByGTID && !r.MariaDB:
		set := r.From.GTIDs.Encode()
		body := order.AppendUint32(order.AppendUint64(order.AppendUint32(who, 0), FirstOffset), uint32(len(set)))
		return s, c.command(gomysql.COM_BINLOG_DUMP_GTID, append(body, set...))
	case r.ByGTID:
		file, offset = "", FirstOffset
	case offset > math.MaxUint32: // which a huge transaction leads to, and the command cannot say
		s.skipTo, offset = offset, FirstOffset
	}
	return s, c.command(gomysql.COM_BINLOG_DUMP, append(append(order.AppendUint32(nil, uint32(offset)), who...), file...))
}
