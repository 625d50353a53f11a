package binlog

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// The log holds text in its column's character set, where a query gets UTF-8.
var (
	unicodeCharsets = map[string]encoding.Encoding{
		"ucs2": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "utf16": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf32": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"gb18030": simplifiedchinese.GB18030,
	}
	otherCharsets = map[string]encoding.Encoding{
		"latin2": charmap.ISO8859_2, "latin5": charmap.ISO8859_9, "latin7": charmap.ISO8859_13, "greek": charmap.ISO8859_7,
		"hebrew": charmap.ISO8859_8, "cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp1256": charmap.Windows1256,
		"cp1257": charmap.Windows1257, "cp850": charmap.CodePage850, "cp852": charmap.CodePage852, "cp866": charmap.CodePage866,
		"koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U, "macroman": charmap.Macintosh, "tis620": charmap.Windows874,
		"gbk": simplifiedchinese.GBK, "gb2312": simplifiedchinese.GBK, "big5": traditionalchinese.Big5, "euckr": korean.EUCKR,
		"sjis": japanese.ShiftJIS, "cp932": japanese.ShiftJIS, "ujis": japanese.EUCJP, "eucjpms": japanese.EUCJP,
	}
)

// ToUTF8 converts text of one of the server's character sets.
func ToUTF8(charset string, text []byte) ([]byte, error) {
	spell, err := charsetSpeller(charset)
	if err != nil {
		return nil, err
	}
	return spell(nil, text)
}

func charsetSpeller(charset string) (speller, error) {
	switch charset {
	case "", "binary", "ascii", "utf8", "utf8mb3", "utf8mb4":
		return asItIs, nil
	case "latin1":
		return sure(appendLatin1), nil
	}
	known, isUnicode := unicodeCharsets[charset]
	if !isUnicode {
		known = otherCharsets[charset]
	}
	if known == nil {
		return nil, fmt.Errorf("the character set %s is not supported yet", charset)
	}
	decoder := known.NewDecoder()
	return func(dst, cell []byte) ([]byte, error) {
		text, _, err := transform.Append(decoder, dst, cell)
		if err == nil && !isUnicode && bytes.ContainsRune(text, utf8.RuneError) {
			err = fmt.Errorf("it is not valid %s", charset)
		}
		return text, err
	}, nil
}

// appendLatin1 reads MySQL's latin1: Windows-1252, with its five gaps left as they are.
func appendLatin1(dst, cell []byte) []byte {
	for _, c := range cell {
		r := rune(c)
		if c&0xe0 == 0x80 && charmap.Windows1252.DecodeByte(c) != utf8.RuneError {
			r = charmap.Windows1252.DecodeByte(c)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}
