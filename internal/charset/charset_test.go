package charset

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func lookup(t testing.TB, name string) Charset {
	t.Helper()
	c, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestJavaNames(t *testing.T) {
	for name, want := range map[string]string{
		"utf8": "é", "UTF-16": "\xfe\xff\x00\xe9", "UTF-16LE": "\xe9\x00", "UnicodeLittle": "\xff\xfe\xe9\x00", "UTF_32": "\x00\x00\x00\xe9",
		"ISO8859_1": "\xe9", "latin1": "\xe9", "Cp1252": "\xe9", "Cp850": "\x82", "MS936": "\xa8\xa6", "GB2312": "\xa8\xa6", "Cp037": "\x51",
	} {
		c := lookup(t, name)
		if got, err := c.Append([]byte(c.Mark()), []byte("é")); string(got) != want || err != nil {
			t.Errorf("%s wrote %q, %v", name, got, err)
		}
	}
	for alias := range aliases {
		lookup(t, alias)
	}
}

func TestNothingIsReplaced(t *testing.T) {
	for name, bad := range map[string]string{"US-ASCII": "\x80", "windows-1252": "\x81", "GBK": "\xa8", "GB18030": "\x81\x30", "Shift_JIS": "\x81\x20", "UTF-16BE": "\xd8\x00"} {
		c := lookup(t, name)
		good, _ := c.Append(nil, []byte("ok"))
		if got, err := io.ReadAll(c.NewReader(strings.NewReader(string(good) + bad))); string(got) != "ok" || err == nil {
			t.Errorf("%s read %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"US-ASCII", "windows-1252", "GBK", "Shift_JIS"} {
		if got, err := lookup(t, name).Append(nil, []byte("a😀")); err == nil || !strings.Contains(err.Error(), "U+1F600") {
			t.Errorf("%s wrote %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"UTF-16", "UTF-32", "GB18030", "windows-1252"} {
		if got, err := lookup(t, name).Append(nil, []byte("a\xff")); err == nil {
			t.Errorf("%s wrote %q", name, got)
		}
	}
}

func TestATrueReplacementCharacterIsKept(t *testing.T) {
	text := strings.Repeat("a\ufffd😀", 2000)
	for _, name := range []string{"UTF-16LE", "UTF-32BE", "GB18030"} {
		c := lookup(t, name)
		encoded, _ := c.Append(nil, []byte(text))
		if got, err := io.ReadAll(c.NewReader(iotest.HalfReader(bytes.NewReader(encoded)))); string(got) != text || err != nil {
			t.Errorf("%s read %d bytes, %v", name, len(got), err)
		}
	}
}

func FuzzWhatDecodesEncodesBack(f *testing.F) {
	f.Add([]byte("a\x00\xfd\xff\x00\xd8"))
	f.Add([]byte("a\x00\x3d\xd8\x00\xde"))
	c := lookup(f, "UTF-16LE")
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := io.ReadAll(c.NewReader(bytes.NewReader(data)))
		if again, _ := c.Append(nil, text); !bytes.HasPrefix(data, again) || err == nil && len(again) != len(data) {
			t.Errorf("%q became %q, %v", data, text, err)
		}
	})
}
