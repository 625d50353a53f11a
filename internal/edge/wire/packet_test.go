package wire

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func keyOf(t testing.TB, fill byte) *Key {
	key, err := ParseKey(base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, keyBytes)))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func pack(t testing.TB, c Compression, key *Key, event string) string {
	p, err := NewPacker(c, key)
	if err != nil {
		t.Fatal(err)
	}
	p.Append(nil, []byte("an earlier event"))
	return string(p.Append(nil, []byte(event)))
}

func replyTo(err error) Reply {
	switch {
	case err == nil:
		return Received
	case errors.Is(err, ErrDecrypt):
		return DecryptFailed
	}
	return DecodeFailed
}

var compressions = []Compression{None, Gzip, Zlib, Deflate}

func TestPacketsRoundTripInEveryForm(t *testing.T) {
	u := Unpacker{Key: keyOf(t, 1), Limit: 1 << 20}
	for _, c := range compressions {
		for _, key := range []*Key{nil, u.Key} {
			for _, event := range []string{"", "grüß\r\n世界", strings.Repeat("long ", 50_000)} {
				packet := pack(t, c, key, event)
				if got, err := u.Open([]byte(packet)); err != nil || string(got) != event || !IsPacket([]byte(packet)) {
					t.Errorf("%.100s gave %.20q, %v", packet, got, err)
				}
			}
		}
	}
	if got, want := pack(t, None, nil, "hi"), `{"version":1,"payload":"aGk=","compression":"none","encryption":"none","iv":null}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnotherLibraryInflatesEachCompression(t *testing.T) {
	for _, c := range []Compression{Gzip, Zlib, Deflate} {
		var e struct{ Payload []byte }
		if err := json.Unmarshal([]byte(pack(t, c, nil, "event")), &e); err != nil {
			t.Fatal(err)
		}
		payload := bytes.NewReader(e.Payload)
		r, err := flate.NewReader(payload), error(nil)
		switch c {
		case Gzip:
			r, err = gzip.NewReader(payload)
		case Zlib:
			r, err = zlib.NewReader(payload)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); err != nil || string(got) != "event" {
			t.Errorf("%s: %q, %v", c, got, err)
		}
	}
}

func TestEnvelopesAreJudgedAsSeaTunnelDoes(t *testing.T) {
	key := keyOf(t, 1)
	sealed, longIV := pack(t, Gzip, key, "hi"), make([]byte, 16)
	relabel := func(from, to Compression) string {
		return strings.Replace(pack(t, from, nil, "hi"), `"`+string(from), `"`+string(to), 1)
	}
	for packet, want := range map[string]Reply{
		`{"payload":"aGk="}`: Received,
		`{"payload":"aGk"}`:  Received,
		`{"version":7,"payload":"aGk=","compression":null,"encryption":" "} and more`:   Received,
		strings.NewReplacer(`"gzip"`, `" GZip "`, "aes_gcm", "AES_GCM").Replace(sealed): Received,

		``: DecodeFailed, `hi`: DecodeFailed, `null`: DecodeFailed, `[]`: DecodeFailed, `{}`: DecodeFailed,
		`{"payload":"aGk=","id":1}`:                      DecodeFailed,
		`{"payload":"aA="}`:                              DecodeFailed,
		`{"payload":"aG\nk="}`:                           DecodeFailed,
		`{"payload":"-_-_"}`:                             DecodeFailed,
		`{"payload":"aGk=","encryption":"aes_gcm"}`:      DecodeFailed,
		`{"payload":"","compression":"gzip"}`:            DecodeFailed,
		`{"payload":"","compression":"deflate"}`:         DecodeFailed,
		strings.Replace(sealed, "aes_gcm", "aes-gcm", 1): DecodeFailed,
		strings.Replace(sealed, `"gzip"`, `"brotli"`, 1): DecodeFailed,
		relabel(None, Gzip):                              DecodeFailed,
		relabel(Zlib, Deflate):                           DecodeFailed,
		relabel(Deflate, Zlib):                           DecodeFailed,
		pack(t, Gzip, nil, strings.Repeat("0", 1<<20+1)): DecodeFailed,

		pack(t, None, keyOf(t, 2), "hi"): DecryptFailed,
		fmt.Sprintf(`{"payload":"aGk=","encryption":"aes_gcm","iv":%q}`, base64.StdEncoding.EncodeToString(longIV)): DecryptFailed,
	} {
		u := Unpacker{Key: key, Limit: 1 << 20}
		if got, err := u.Open([]byte(packet)); replyTo(err) != want || err == nil && string(got) != "hi" {
			t.Errorf("%.100s gave %.20q, %v; want %s", packet, got, err, want)
		}
	}
	if _, err := (&Unpacker{}).Open([]byte(`{"payload":"","encryption":"aes_gcm"}`)); replyTo(err) != DecryptFailed {
		t.Errorf("without a key: %v", err)
	}
}

// The vectors were made with Java's own ciphers and compressors.
func TestPacketsMadeByJava(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testkit.Samples(t, "../compat"), "edge-vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	type vector struct {
		Name, Line, Plain string
		Reply             Reply
		Compression       Compression
		IV                []byte `json:"iv_base64"`
		Compressed        []byte `json:"compressed_base64"`
	}
	var file struct {
		Key               string `json:"key_base64"`
		Vectors, Rejected []vector
		Variants          []vector `json:"accepted_variants"`
		Corrupt           []vector `json:"corrupt_compression"`
	}
	if err := json.Unmarshal(text, &file); err != nil || len(file.Vectors) == 0 {
		t.Fatal("no vectors:", err)
	}
	key, err := ParseKey(file.Key)
	if err != nil {
		t.Fatal(err)
	}
	for i := range file.Corrupt {
		file.Corrupt[i].Reply = DecodeFailed // SeaTunnel takes them, and then fails its job
	}
	u := Unpacker{Key: key, Limit: 1 << 20}
	for _, v := range slices.Concat(file.Corrupt, file.Rejected, file.Vectors, file.Variants) {
		request, _ := ParseRequest([]byte(v.Line))
		if got, err := u.Open(request.Payload); replyTo(err) != v.Reply || string(got) != v.Plain {
			t.Errorf("%s gave %q, %v", v.Name, got, err)
		}
	}
	for _, v := range file.Vectors {
		p := Packer{compression: v.Compression}
		if v.IV != nil {
			p.key = key
		}
		request, _ := ParseRequest([]byte(v.Line))
		if got := AppendBatchLine(nil, request.ID, p.envelop(nil, v.Compressed, v.IV)); string(got) != v.Line+"\n" {
			t.Errorf("%s was written as %s", v.Name, got)
		}
	}
}

func FuzzUnpacker(f *testing.F) {
	u := Unpacker{Key: keyOf(f, 1), Limit: 1 << 10}
	var good []string
	for _, c := range compressions {
		good = append(good, pack(f, c, nil, "event"), pack(f, c, u.Key, "event"))
	}
	for _, packet := range good {
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet string) {
		if got, _ := u.Open([]byte(packet)); len(got) > u.Limit {
			t.Errorf("%d bytes came out", len(got))
		}
		for _, packet := range good {
			if got, err := u.Open([]byte(packet)); string(got) != "event" {
				t.Errorf("the next packet gave %q, %v", got, err)
			}
		}
	})
}
