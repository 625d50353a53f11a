package binlog

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// The types of values in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxJSONDepth is above the server's own limit of 100.
const maxJSONDepth = 150

var errBadJSON = errors.New("its binary JSON is damaged")

// jsonWriter spells binary JSON byte for byte as the server does.
type jsonWriter struct {
	text   []byte
	budget int // of values, so that offsets that repeat cannot make it run for ever
}

func appendJSON(dst, cell []byte) ([]byte, error) {
	if len(cell) == 0 { // what a NOT NULL column holds if it was never set
		return append(dst, "null"...), nil
	}
	w := jsonWriter{text: dst, budget: len(cell)}
	err := w.value(cell[0], cell[1:], 0)
	return w.text, err
}

func (w *jsonWriter) value(kind byte, data []byte, depth int) error {
	if w.budget--; w.budget < 0 || depth > maxJSONDepth {
		return errBadJSON
	}
	r := reader{rest: data}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return w.container(data, kind <= jsonLargeObject, 2+2*int(kind&1), depth)
	case jsonLiteral:
		w.text = append(w.text, [...]string{"null", "true", "false"}[r.number(1)%3]...)
	case jsonInt16, jsonInt32, jsonInt64:
		w.text = strconv.AppendInt(w.text, signed(r.take(2<<((kind-jsonInt16)/2))), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		w.text = strconv.AppendUint(w.text, r.number(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		w.double(math.Float64frombits(r.number(8)))
	case jsonString:
		w.quote(r.counted())
	case jsonOpaque:
		return errors.Join(w.opaque(byte(r.number(1)), r.counted()), r.err())
	default:
		return errBadJSON
	}
	return r.err()
}

// counted reads bytes that follow their length, which has seven bits to a byte.
func (r *reader) counted() []byte {
	length := 0
	for shift := 0; shift < 35; shift += 7 {
		b := int(r.number(1))
		if length |= b & 0x7f << shift; b < 0x80 {
			break
		}
	}
	return r.take(length)
}

// container spells an object or an array, whose counts and offsets take width bytes.
func (w *jsonWriter) container(data []byte, object bool, width, depth int) error {
	values := reader{rest: data}
	count := int(values.number(width))
	values.take(width)
	brackets, keys := "[]", reader{}
	if object {
		brackets, keys.rest = "{}", values.take(count*(width+2))
	}
	w.text = append(w.text, brackets[0])
	for i := 0; i < count && !values.failed; i++ {
		if i > 0 {
			w.text = append(w.text, ", "...)
		}
		if object {
			key := reader{rest: data}
			key.take(int(keys.number(width)))
			if w.quote(key.take(int(keys.number(2)))); key.failed {
				return errBadJSON
			}
			w.text = append(w.text, ": "...)
		}
		kind, value := byte(values.number(1)), values.take(width)
		if inline := kind >= jsonLiteral && (kind <= jsonUint16 || kind <= jsonUint32 && width == 4); !inline {
			value = data[min(littleEndian(value), uint64(len(data))):]
		}
		if err := w.value(kind, value, depth+1); err != nil {
			return err
		}
	}
	w.text = append(w.text, brackets[1])
	return values.err()
}

func (w *jsonWriter) double(v float64) {
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], v, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	switch whole := len(fraction) <= exponent; {
	case exponent < -15 || exponent >= 15 && whole:
		w.text = strconv.AppendInt(append(append(w.text, mantissa...), 'e'), int64(exponent), 10)
	case whole:
		w.text = strconv.AppendFloat(w.text, v, 'f', 1, 64)
	default:
		w.text = strconv.AppendFloat(w.text, v, 'f', -1, 64)
	}
}

func (w *jsonWriter) quote(text []byte) {
	w.text = append(w.text, '"')
	for _, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			w.text = append(w.text, c)
		} else if at := bytes.IndexByte([]byte("\"\\\b\f\n\r\t"), c); at >= 0 {
			w.text = append(w.text, '\\', `"\bfnrt`[at])
		} else {
			w.text = fmt.Appendf(w.text, `\u%04x`, c)
		}
	}
	w.text = append(w.text, '"')
}

// opaque spells a value of an SQL type.
func (w *jsonWriter) opaque(kind byte, data []byte) error {
	r := reader{rest: data}
	if kind == gomysql.MYSQL_TYPE_NEWDECIMAL {
		precision, scale := int(r.number(1)), int(r.number(1))
		if scale > precision || len(r.rest) < decimalSize(precision, scale) {
			return errBadJSON
		}
		w.text = appendDecimal(w.text, r.rest, precision, scale)
		return nil
	}
	if kind == gomysql.MYSQL_TYPE_VAR_STRING {
		w.quote(data)
		return nil
	}
	w.text = append(w.text, '"')
	switch kind {
	case gomysql.MYSQL_TYPE_DATE:
		w.text = appendPackedDay(w.text, int64(r.number(8)))
	case gomysql.MYSQL_TYPE_TIME:
		w.text = appendTime(w.text, int64(r.number(8)), 6)
	case gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_TIMESTAMP:
		w.text = appendDateTime(w.text, int64(r.number(8)), 6)
	default:
		const line = 57 // bytes to 76 characters
		w.text = fmt.Appendf(w.text, "base64:type%d:", kind)
		for ; len(data) > line; data = data[line:] {
			w.text = append(base64.StdEncoding.AppendEncode(w.text, data[:line]), `\n`...)
		}
		w.text = base64.StdEncoding.AppendEncode(w.text, data)
	}
	w.text = append(w.text, '"')
	return r.err()
}
