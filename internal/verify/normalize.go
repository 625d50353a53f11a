package verify

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// normalizer appends a form that two texts share if a column would hold them alike.
type normalizer func(dst []byte, text string) []byte

func appendUnpadded(dst []byte, text string) []byte {
	return append(dst, strings.TrimRight(text, " ")...)
}

func appendBareUUID(dst []byte, text string) []byte {
	return append(dst, strings.ToLower(strings.ReplaceAll(strings.Trim(text, "{}"), "-", ""))...)
}

// appendCanonicalJSON ignores blanks, escapes, the spelling of numbers, the order
// of keys, and all but the last of equal keys.
func appendCanonicalJSON(dst []byte, text string) []byte {
	if !json.Valid([]byte(text)) { // which also limits its depth
		return append(append(dst, '!'), text...)
	}
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	return appendJSON(dst, d)
}

// appendJSON reads the next value of a valid document.
func appendJSON(dst []byte, d *json.Decoder) []byte {
	token, _ := d.Token()
	switch v := token.(type) {
	case string:
		return strconv.AppendQuote(dst, v)
	case json.Number:
		return appendNumber(dst, string(v))
	case bool:
		return strconv.AppendBool(dst, v)
	case json.Delim:
		if dst = append(dst, byte(v)); v == '{' {
			dst = appendMembers(dst, d)
		}
		for d.More() {
			dst = append(appendJSON(dst, d), ',')
		}
		_, _ = d.Token() // the closing bracket
		return append(dst, ')')
	}
	return append(dst, "null"...)
}

func appendMembers(dst []byte, d *json.Decoder) []byte {
	members := map[string][]byte{}
	for d.More() {
		key := string(appendJSON(nil, d))
		members[key] = appendJSON(nil, d)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		dst = append(append(append(dst, key...), members[key]...), ',')
	}
	return dst
}

// appendNumber writes the significant digits and an exponent.
func appendNumber(dst []byte, number string) []byte {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if err != nil && power != "" {
		return append(dst, number...)
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	all := bytes.TrimLeft([]byte(whole+fraction), "0")
	digits := bytes.TrimRight(all, "0")
	if len(digits) == 0 {
		return append(dst, '0')
	}
	if number[0] == '-' {
		dst = append(dst, '-')
	}
	return strconv.AppendInt(append(append(dst, digits...), 'e'), exponent+int64(len(all)-len(digits)-len(fraction)), 10)
}
