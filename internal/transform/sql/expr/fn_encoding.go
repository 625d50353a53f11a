package expr

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/twmb/murmur3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func encodingFunctions() []function {
	return []function{
		{names: "RAWTOHEX", params: "x any", result: "string", help: "Two hex digits for each byte of bytes, or else four for each UTF-16 unit.",
			build: rawToHex},
		{names: "HEXTORAW", params: "s string", result: "string", help: "The text that has four hex digits for each UTF-16 unit.",
			build: tryOfString(table.String, hexToRaw)},
		{names: "TO_BASE64", params: "x binary, charset string?", result: "string", help: "Bytes, or text in a charset (UTF-8), as Base64.",
			build: toBase64},
		{names: "FROM_BASE64", params: "s string, charset string?", result: "string", help: "The reverse of `TO_BASE64`, for text.",
			build: func(c call) *Expr { return plain(table.String, try2(c.site, c.string(0), c.charset(1), fromBase64)) }},
		{names: "MD5", params: "x binary", result: "string", help: "The MD5 digest, as 32 hex digits.",
			build: ofString(table.String, func(f *Frame, s string) string {
				sum := md5.Sum(bytesOf(s))
				return f.keep(hex.AppendEncode(f.room(), sum[:]))
			})},
		{names: "MURMUR64", params: "s binary", result: "bigint", help: "The first 64 bits of the 128-bit MurmurHash3 of the UTF-8 bytes, with seed 0.",
			build: ofString(table.BigInt, func(_ *Frame, s string) int64 { return int64(murmur3.StringSum64(s)) })},
		{names: "UUID", result: "string", help: "A random UUID of version 4.",
			build: func(c call) *Expr {
				c.volatile = true
				return plain(table.String, map1(constant(0), func(*Frame, int) string { return uuid.NewString() }))
			}},
		{names: "GET_JSON_OBJECT", params: "json string, path string", result: "string", nulls: true,
			help: "The value at a path such as `$.a['b c'][0]`: a string without its quotes, or else compact JSON. Null for bad JSON, a miss or a JSON null.",
			build: func(c call) *Expr {
				return plain(table.String, try2(&site{}, c.string(0), prepared(c.site, c.string(1), c.args[1], compileJSONPath), jsonAt))
			}},
	}
}

func rawToHex(c call) *Expr {
	if c.kind(0) == table.Bytes {
		return plain(table.String, map1(c.string(0), func(f *Frame, s string) string { return f.keep(hex.AppendEncode(f.room(), bytesOf(s))) }))
	}
	return plain(table.String, map1(c.textOf(c.args[0]), func(f *Frame, s string) string {
		text := f.room()
		for _, r := range s {
			var buf [2]uint16
			for _, unit := range utf16.AppendRune(buf[:0], r) {
				text = hex.AppendEncode(text, []byte{byte(unit >> 8), byte(unit)})
			}
		}
		return f.keep(text)
	}))
}

var errNotHex = errors.New("the text is not groups of four hex digits that spell UTF-16")

func hexToRaw(f *Frame, s string) (string, error) {
	raw, err := hex.AppendDecode(f.room(), bytesOf(s))
	if err != nil || len(raw)%2 != 0 {
		return "", errNotHex
	}
	f.keep(raw)
	text := f.room()
	for ; len(raw) > 0; raw = raw[2:] {
		r := rune(binary.BigEndian.Uint16(raw))
		if utf16.IsSurrogate(r) && len(raw) > 2 {
			raw = raw[2:]
			if r = utf16.DecodeRune(r, rune(binary.BigEndian.Uint16(raw))); r == utf8.RuneError {
				return "", errNotHex
			}
		}
		if !utf8.ValidRune(r) {
			return "", errNotHex
		}
		text = utf8.AppendRune(text, r)
	}
	return f.keep(text), nil
}

// charset prepares an argument that names one. UTF-8 is nil.
func (c call) charset(i int) node[encoding.Encoding] {
	return prepared(c.site, orElse(c.string(i), "UTF-8"), c.arg(i), func(name string) (encoding.Encoding, error) {
		if strings.EqualFold(name, "UTF-8") || strings.EqualFold(name, "UTF8") {
			return nil, nil
		}
		charset, err := ianaindex.IANA.Encoding(name)
		if err != nil || charset == nil {
			return nil, &advice{"there is no charset " + quote(name), "write one such as UTF-8, ISO-8859-1 or GBK"}
		}
		return charset, nil
	})
}

var (
	errNotBase64    = errors.New("the text is not Base64")
	errNotInCharset = errors.New("the text has a character that the charset lacks")
	errWrongCharset = &advice{"the bytes are not text in this charset", "name their charset as the second argument"}
)

func toBase64(c call) *Expr {
	if c.kind(0) == table.Bytes && len(c.args) > 1 {
		syntax.Refuse(c.args[1].at, mismatch("bytes have no charset").Fix("leave this argument out"))
	}
	return plain(table.String, try2(c.site, c.string(0), c.charset(1), func(f *Frame, s string, charset encoding.Encoding) (_ string, err error) {
		if charset != nil {
			if s, err = charset.NewEncoder().String(s); err != nil {
				return "", errNotInCharset
			}
		}
		return f.keep(base64.StdEncoding.AppendEncode(f.room(), bytesOf(s))), nil
	}))
}

// decodeBase64 takes text with or without padding.
func decodeBase64(f *Frame, s string) (string, error) {
	raw, err := base64.RawStdEncoding.AppendDecode(f.room(), bytesOf(strings.TrimRight(s, "=")))
	if err != nil {
		return "", errNotBase64
	}
	return f.keep(raw), nil
}

func fromBase64(f *Frame, s string, charset encoding.Encoding) (string, error) {
	text, err := decodeBase64(f, s)
	if err != nil {
		return "", err
	}
	if charset != nil {
		text, err = charset.NewDecoder().String(text)
	}
	if err != nil || !utf8.ValidString(text) || charset != nil && strings.ContainsRune(text, utf8.RuneError) {
		return "", errWrongCharset
	}
	return text, nil
}

// jsonStep is the key of an object, or else the index of an array.
type jsonStep struct {
	key   string
	index int // -1 for a key
}

var jsonStepSyntax = regexp.MustCompile(`^(?:\.([^.\[*]+)|\['([^']*)'\]|\[(\d{1,9})\])`)

func compileJSONPath(path string) ([]jsonStep, error) {
	var steps []jsonStep
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		match := jsonStepSyntax.FindStringSubmatch(rest)
		if ok = match != nil; ok {
			step := jsonStep{key: match[1] + match[2], index: -1}
			if index, err := strconv.Atoi(match[3]); err == nil {
				step.index = index
			}
			steps, rest = append(steps, step), rest[len(match[0]):]
		}
	}
	if !ok {
		return nil, &advice{quote(path) + " is not a path such as $.a['b c'][0]", "the JsonPath transform has wildcards and filters"}
	}
	return steps, nil
}

func jsonAt(f *Frame, document string, path []jsonStep) (string, error) {
	if !json.Valid(bytesOf(document)) {
		return "", errNull
	}
	value := gjson.Parse(document)
	for _, step := range path {
		if step.index < 0 && !value.IsObject() || step.index >= 0 && !value.IsArray() {
			return "", errNull
		}
		var found gjson.Result
		value.ForEach(func(key, member gjson.Result) bool {
			if step.index < 0 && key.Str == step.key || step.index >= 0 && key.Num == float64(step.index) {
				found = member
			}
			return true // of equal keys, the last counts
		})
		value = found
	}
	switch value.Type {
	case gjson.Null:
		return "", errNull
	case gjson.String:
		return value.Str, nil
	}
	compact := bytes.NewBuffer(f.room())
	err := json.Compact(compact, bytesOf(value.Raw))
	return f.keep(compact.Bytes()), err
}
