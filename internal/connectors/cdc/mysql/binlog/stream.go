package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
)

const (
	headerSize   = replication.EventHeaderSize
	checksumSize = replication.BinlogChecksumLength
	maxEventSize = 1 << 30
	// keptBuffer is the most room that is kept from one event for the next.
	keptBuffer = 4 << 20
)

// Kind is what an event means to a reader.
type Kind uint8

// The kinds.
const (
	Other Kind = iota
	// Begin opens a transaction, or a statement that stands alone. See [Stream.Tx].
	Begin
	Map
	Changes
	Statement // any but BEGIN and COMMIT
	// Prepare ends the first phase of an XA transaction, and CommitXA one that has no second.
	Prepare
	CommitXA
	Heartbeat
)

// Event is one event. It holds until the next is read.
type Event struct {
	Kind   Kind
	Type   replication.EventType
	Time   uint32
	Offset uint64 // where it starts, or the compressed transaction that holds it
	Body   []byte
	Query  Query // of a Statement
}

// Tx is the transaction that is being read.
type Tx struct {
	Start    Position // without GTIDs
	GTID     string
	ServerID uint32
	Time     time.Time
	// XA is set in the first phase of an XA transaction.
	XA bool
	// Tentative is set for MariaDB's notes that an ALTER has begun or has been given up.
	Tentative bool

	open, explicit bool
	mysql          replication.GtidTaggedLogEvent
	mariaDB        gomysql.MariadbGTID
}

// Stream reads events, and keeps track of transactions and of its position.
type Stream struct {
	// At is where the last whole transaction ended, or later if nothing came between.
	At Position
	Tx Tx

	conn        *Conn
	request     Request
	event       Event
	packet      []byte
	end         uint64 // of the last event
	skipTo      uint64
	checksummed bool
	unpacker    *zstd.Decoder
	unpacking   bool
	unpacked    []byte
}

// Between reports whether the last event left no transaction open.
func (s *Stream) Between() bool { return !s.Tx.open }

// Close hangs up.
func (s *Stream) Close() {
	if s.conn.Close(); s.unpacker != nil {
		s.unpacker.Close()
	}
}

// Errors of [Stream.Next].
var (
	ErrOtherFile = errors.New("the server has begun its log anew, and the file of that name is another")
	ErrIncident  = errors.New("the server has noted in its log that it failed to log some changes")
)

// Next returns the next event, or [io.EOF] at the end of a stream that has one.
func (s *Stream) Next() (*Event, error) {
	for {
		raw, err := s.read()
		if err != nil {
			return nil, err
		}
		var h replication.EventHeader
		if err := h.Decode(raw); err != nil {
			return nil, err
		}
		if s.event = (Event{Type: h.EventType, Time: h.Timestamp, Offset: s.event.Offset, Body: raw[headerSize:]}); !s.unpacking {
			if err := s.locate(&h, raw); err != nil {
				return nil, err
			}
		}
		if s.end <= s.skipTo && s.skipTo > 0 {
			continue
		}
		s.skipTo = 0
		if err := s.interpret(&h); err != nil {
			return nil, fmt.Errorf("at %s:%d: %w", s.At.File, s.event.Offset, err)
		}
		if s.Between() {
			s.At.Offset = s.end
		}
		return &s.event, nil
	}
}

func (s *Stream) read() (raw []byte, err error) {
	if s.unpacking {
		if raw, err = s.unpack(); !errors.Is(err, io.EOF) {
			return raw, err
		}
		s.unpacking = false
	}
	if cap(s.packet) > keptBuffer {
		s.packet = nil
	}
	switch s.packet, err = s.conn.client.ReadPacketReuseMem(s.packet[:0]); {
	case err != nil:
		return nil, s.conn.cause(err)
	case len(s.packet) == 0:
		return nil, errShort
	case s.packet[0] == gomysql.ERR_HEADER:
		return nil, s.conn.client.HandleErrorPacket(bytes.Clone(s.packet))
	case s.packet[0] == gomysql.EOF_HEADER:
		return nil, io.EOF
	}
	return s.packet[1:], nil
}

// locate checks an event of the file itself, and works out where it is.
func (s *Stream) locate(h *replication.EventHeader, raw []byte) error {
	e, body := &s.event, len(raw)-checksumSize
	switch {
	case e.Type == replication.FORMAT_DESCRIPTION_EVENT:
		// The server rewrites parts of this one as it sends it.
		s.checksummed = body > headerSize && raw[body-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
		if from := s.request.From; !s.request.ByGTID && s.At.File == from.File && from.Born != 0 && from.Born != h.Timestamp {
			return ErrOtherFile
		}
		s.At.Born = h.Timestamp
	case !s.checksummed:
	case body < headerSize || crc32.ChecksumIEEE(raw[:body]) != binary.LittleEndian.Uint32(raw[body:]):
		return fmt.Errorf("the event after %s:%d fails its checksum", s.At.File, s.end)
	default:
		e.Body = raw[headerSize:body]
	}
	// The header has only 32 bits of the offset, and none in events that the server makes up.
	e.Offset = s.end
	if ahead := h.LogPos - uint32(s.end); e.Type == replication.ROTATE_EVENT {
		r := reader{rest: e.Body}
		s.end = r.number(8)
		s.At.File, s.At.Born = string(r.rest), 0
		return r.err()
	} else if h.LogPos != 0 && (ahead < 1<<31 || uint64(h.LogPos) > s.end) {
		s.end += uint64(ahead)
		e.Offset = s.end - min(uint64(h.EventSize), s.end)
	}
	return nil
}

func (s *Stream) interpret(h *replication.EventHeader) (err error) {
	switch e := &s.event; e.Type {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return s.begin(h)
	case replication.TABLE_MAP_EVENT:
		e.Kind = Map
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return s.statement()
	case replication.XID_EVENT:
		s.commit()
	case replication.XA_PREPARE_LOG_EVENT:
		if e.Kind = Prepare; len(e.Body) > 0 && e.Body[0] != 0 {
			e.Kind = CommitXA
		}
		s.commit()
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return s.startUnpacking()
	case replication.HEARTBEAT_EVENT:
		e.Kind = Heartbeat
	case replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT:
		return s.learnGTIDs()
	case replication.INCIDENT_EVENT:
		return ErrIncident
	case replication.FORMAT_DESCRIPTION_EVENT, replication.ROTATE_EVENT, replication.STOP_EVENT, replication.ROWS_QUERY_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.BEGIN_LOAD_QUERY_EVENT,
		replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT, replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		if e.Action() != 0 {
			e.Kind = Changes
		} else if h.Flags&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return fmt.Errorf("events of type %d are unknown, and may hold rows", e.Type)
		}
	}
	return nil
}

// decode has the library read an event, which panics on one that is cut short.
func decode(into replication.Event, body []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errShort
		}
	}()
	return into.Decode(body)
}

func (s *Stream) begin(h *replication.EventHeader) error {
	e, tx := &s.event, &s.Tx
	*tx = Tx{Start: Position{File: s.At.File, Offset: e.Offset}, ServerID: h.ServerID, Time: time.Unix(int64(e.Time), 0), open: true}
	e.Kind, s.At.Offset = Begin, e.Offset
	if e.Type == replication.MARIADB_GTID_EVENT {
		const preparesXA, endsXA, startsAlter, dropsAlter = 64, 128, 2, 8
		r := reader{rest: e.Body}
		tx.mariaDB = gomysql.MariadbGTID{SequenceNumber: r.number(8), DomainID: uint32(r.number(4)), ServerID: h.ServerID}
		flags := r.number(1)
		tx.GTID, tx.explicit, tx.XA = tx.mariaDB.String(), flags&replication.BINLOG_MARIADB_FL_STANDALONE == 0, flags&preparesXA != 0
		if flags&replication.BINLOG_MARIADB_FL_GROUP_COMMIT_ID != 0 {
			r.take(8)
		}
		tx.Tentative = flags&(preparesXA|endsXA) == 0 && len(r.rest) > 0 && r.rest[0]&(startsAlter|dropsAlter) != 0
		return r.err()
	}
	var into replication.Event = &tx.mysql.GTIDEvent
	if e.Type == replication.GTID_TAGGED_LOG_EVENT {
		into = &tx.mysql
	}
	if err := decode(into, e.Body); err != nil || len(tx.mysql.SID) != len(uuid.Nil) {
		return errors.Join(errShort, err)
	}
	if tx.mysql.SID = bytes.Clone(tx.mysql.SID); tx.mysql.ImmediateCommitTimestamp != 0 {
		tx.Time = tx.mysql.ImmediateCommitTime()
	}
	if e.Type == replication.ANONYMOUS_GTID_EVENT {
		s.At.GTIDs = nil
		return nil
	}
	source := strings.TrimSuffix(uuid.UUID(tx.mysql.SID).String()+":"+tx.mysql.Tag.String(), ":")
	tx.GTID = source + ":" + strconv.FormatInt(tx.mysql.GNO, 10)
	return nil
}

func (s *Stream) commit() {
	if !s.Tx.open {
		return
	}
	s.Tx.open = false
	switch set := s.At.GTIDs.(type) {
	case *gomysql.MysqlGTIDSet:
		set.AddGTIDWithTag(uuid.UUID(s.Tx.mysql.SID), s.Tx.mysql.Tag, s.Tx.mysql.GNO)
	case *gomysql.MariadbGTIDSet:
		set.Sets[s.Tx.mariaDB.DomainID] = s.Tx.mariaDB.Clone()
	}
}

// learnGTIDs takes in the list at the start of a file, if the position has none.
func (s *Stream) learnGTIDs() (err error) {
	if s.At.GTIDs != nil || !s.request.HasGTIDs {
		return nil
	}
	if !s.request.MariaDB {
		var list replication.PreviousGTIDsEvent
		if err = decode(&list, s.event.Body); err == nil {
			s.At.GTIDs, err = ParseGTIDs(list.GTIDSets, false)
		}
		return err
	}
	const countBits = 28
	r, set := reader{rest: s.event.Body}, &gomysql.MariadbGTIDSet{Sets: map[uint32]*gomysql.MariadbGTID{}}
	for n := r.number(4) & (1<<countBits - 1); n > 0 && !r.failed; n-- { // a domain's newest comes last
		id := &gomysql.MariadbGTID{DomainID: uint32(r.number(4)), ServerID: uint32(r.number(4)), SequenceNumber: r.number(8)}
		set.Sets[id.DomainID] = id
	}
	s.At.GTIDs = set
	return r.err()
}

func (s *Stream) statement() (err error) {
	e := &s.event
	if e.Query, err = e.query(); err != nil {
		return err
	}
	switch text := e.Query.Text; {
	case string(text) == "BEGIN":
		s.Tx.explicit = true
	case bytes.HasPrefix(text, []byte("XA START ")):
		s.Tx.explicit, s.Tx.XA = true, true
	case string(text) == "COMMIT":
		s.commit()
	default:
		if e.Kind = Statement; !s.Tx.explicit || string(text) == "ROLLBACK" {
			s.commit()
		}
	}
	return nil
}

// startUnpacking begins on a transaction under binlog_transaction_compression.
func (s *Stream) startUnpacking() (err error) {
	r := reader{rest: s.event.Body}
	for field := r.packed(); field != replication.OTW_PAYLOAD_HEADER_END_MARK; field = r.packed() {
		value := reader{rest: r.take(r.packed())}
		if field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD && value.packed() != replication.ZSTD {
			return errors.New("binlog_transaction_compression uses an unknown method")
		}
	}
	if s.unpacker == nil {
		if s.unpacker, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	s.unpacking = true
	return errors.Join(r.err(), s.unpacker.Reset(bytes.NewReader(r.rest)))
}

func (s *Stream) unpack() ([]byte, error) {
	if cap(s.unpacked) > keptBuffer {
		s.unpacked = nil
	}
	s.unpacked = append(s.unpacked[:0], make([]byte, headerSize)...)
	if _, err := io.ReadFull(s.unpacker, s.unpacked); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(s.unpacked[9:]))
	if size <= headerSize || size > maxEventSize {
		return nil, errShort
	}
	s.unpacked = append(s.unpacked, make([]byte, size-headerSize)...)
	if _, err := io.ReadFull(s.unpacker, s.unpacked[headerSize:]); err != nil {
		return nil, errShort
	}
	return s.unpacked, nil
}
