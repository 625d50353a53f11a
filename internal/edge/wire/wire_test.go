package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// tape is a connection that plays some input and records its output.
type tape struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)  { return t.in.Read(p) }
func (t *tape) Write(p []byte) (int, error) { return t.out.Write(p) }

func play(input string) *Conn { return NewConn(&tape{in: strings.NewReader(input)}) }

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

func FuzzLinesAreTheSameHoweverTheyArrive(f *testing.F) {
	f.Add("a\nb\r\nc\rd\r\r\n\n\nunfinished", uint8(0))
	f.Add("four\nfive!\r\n", uint8(3))
	f.Fuzz(func(t *testing.T, input string, step uint8) {
		want := lineEnd.Split(input, -1)
		want = want[:len(want)-1]
		for _, conn := range []*Conn{play(input), NewConn(&tape{in: iotest.OneByteReader(strings.NewReader(input))})} {
			var got []string
			var line []byte
			for err := error(nil); !errors.Is(err, io.EOF); {
				before := len(line)
				if line, err = conn.ReadLine(line, int(step)+1); len(line)-before > int(step)+1 {
					t.Fatalf("read %d bytes at once", len(line)-before)
				}
				if err == nil {
					got, line = append(got, string(line)), nil
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func FuzzRequests(f *testing.F) {
	for _, line := range []string{"__BATCH__:+07:a:b", "__COMMIT__:9223372036854775808", "__CULVERT__:1", "__BATCH__:1"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r, refusal := ParseRequest([]byte(line))
		if (refusal == "") != (r.Verb != 0 && r.ID > 0) {
			t.Fatalf("%+v, %s", r, refusal)
		}
		if again, _ := ParseRequest(bytes.TrimSuffix(AppendBatchLine(nil, r.ID, r.Payload), []byte("\n"))); again.ID != r.ID || !bytes.Equal(again.Payload, r.Payload) {
			t.Errorf("%+v came back as %+v", r, again)
		}
	})
}

func TestOfferFallsBackOnAnyOtherReply(t *testing.T) {
	for reply, want := range map[string]bool{"CULVERT:1\n": true, "BAD_REQUEST\r\n": false, "CULVERT:2\n": false} {
		if got, err := play(reply).Offer(); got != want || err != nil {
			t.Errorf("%q gave %v, %v", reply, got, err)
		}
	}
}

func TestQueueFullAlwaysGivesAPause(t *testing.T) {
	for reply, want := range map[Reply]int64{"QUEUE_FULL:20": 20, "QUEUE_FULL:0": 500, "QUEUE_FULL:soon": 500, Retry: 0} {
		if got, full := reply.Pause(); got.Milliseconds() != want || full != (want > 0) {
			t.Errorf("%s gave %s, %v", reply, got, full)
		}
	}
}

var everyMessage = []Message{
	Hello{Agent: "a", Host: "h", WAL: "w", Settled: Mark{1, 2}}, Welcome{Accepted: Mark{3, 4}, Settled: Mark{1, 2}, MaxBytes: 5, HeartbeatMillis: 6},
	Batch{Number: 7, Data: []byte("blob")}, Batch{Number: 8, Encrypted: true, Data: []byte("sealed")}, Progress{Accepted: Mark{3, 4}},
	Refused{Number: 7, Reason: "why", Events: []int{0, 2}}, Failed{Code: Retry, Reason: "why"}, Heartbeat{}, Hurry{},
}

func framesOf(t testing.TB, messages ...Message) string {
	var recorded tape
	for _, m := range messages {
		if err := NewConn(&recorded).Send(m); err != nil {
			t.Fatal(err)
		}
	}
	return recorded.out.String()
}

func smallRoom(_, size int64) []byte {
	if size > 1<<10 {
		return nil
	}
	return make([]byte, size)
}

func TestFramesOfVersionOneStayAsTheyAre(t *testing.T) {
	stored, err := os.ReadFile("testdata/frames-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	conn := play("?\x00\x00\x00\x03new" + string(stored)) // an unknown type is skipped
	for _, want := range everyMessage {
		if got, err := conn.ReceiveBatches(smallRoom); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if got := framesOf(t, everyMessage...); got != string(stored) {
		t.Errorf("they are now written as %q", got)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(framesOf(f, everyMessage...))
	f.Add("H\xff\xff\xff\xff")
	f.Add("B\x00\x00\x00\x01x")
	f.Fuzz(func(t *testing.T, input string) {
		for conn := play(input); ; {
			m, err := conn.ReceiveBatches(smallRoom)
			if (m == nil) == (err == nil) {
				t.Fatalf("%v, %v", m, err)
			}
			if err != nil {
				return
			}
		}
	})
}

func TestBlobOfFormatOneOpensAndAnyFlippedBitIsFound(t *testing.T) {
	blob, err := os.ReadFile("testdata/blob-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Blob(blob).Events(nil, 100); string(got) != strings.Repeat("{\"payload\":\"again\"}\n", 3) {
		t.Errorf("%q, %v", got, err)
	}
	if _, err := Blob(blob).Events(nil, 59); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	for bit := range 8 * len(blob) {
		damaged := Blob(slices.Clone(blob))
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, err := damaged.Check(); !errors.Is(err, ErrDamaged) {
			t.Errorf("bit %d: %v", bit, err)
		}
	}
}

func FuzzBlobs(f *testing.F) {
	f.Add([]byte(AppendBlob(nil, []byte("a\nb\n"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Blob(data).Events(nil, 1<<16)
		events := append(slices.Clone(data), '\n')
		if got, err := AppendBlob([]byte("x"), events)[1:].Events(make([]byte, 3), len(events)); !bytes.Equal(got, events) {
			t.Errorf("%q, %v", got, err)
		}
	})
}

func TestSealedBatchOpensOnlyUnderItsKeyWALAndNumber(t *testing.T) {
	events := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(events)
	key, blob := keyOf(t, 1), AppendBlob(nil, events)
	seal := func() []byte { return key.SealBatch(nil, "w", 5, blob) }
	if got, err := key.OpenBatch("w", 5, seal()); !bytes.Equal(got, blob) || len(seal()) > MaxBatchBytes(len(events)) {
		t.Errorf("%d bytes, %v", len(seal()), err)
	}
	for _, wrong := range []struct {
		key    *Key
		wal    string
		number int64
	}{{nil, "w", 5}, {keyOf(t, 2), "w", 5}, {key, "v", 5}, {key, "w", 6}} {
		if _, err := wrong.key.OpenBatch(wrong.wal, wrong.number, seal()); !errors.Is(err, ErrDecrypt) {
			t.Errorf("%+v: %v", wrong, err)
		}
	}
}

func TestHandshakeTellsOneHistoryFromAnother(t *testing.T) {
	settled := Mark{5, 50}
	held := func(number int64) (uint32, bool) { return uint32(number * 10), number == 6 || number == 7 }
	for name, c := range map[string]struct {
		Welcome
		same bool
	}{
		"a new job":               {Welcome{}, true},
		"in step":                 {Welcome{Accepted: settled, Settled: settled}, true},
		"a lost notice":           {Welcome{Accepted: Mark{7, 70}, Settled: Mark{6, 60}}, true},
		"a host rolled back":      {Welcome{Accepted: Mark{9, 90}, Settled: Mark{9, 90}}, false},
		"a clone that has sent":   {Welcome{Accepted: Mark{6, 61}, Settled: settled}, false},
		"a clone that has caught": {Welcome{Accepted: Mark{5, 51}, Settled: Mark{5, 51}}, false},
	} {
		if c.Continues(settled, held) != c.same {
			t.Errorf("%s: want %v", name, c.same)
		}
	}
}
