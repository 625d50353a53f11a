package ddl

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
)

// synonyms has the catalog's name for other spellings of a type. Longer ones come first.
var synonyms = [][2]string{
	{"national character varying", "nvarchar"}, {"national char varying", "nvarchar"}, {"national varchar", "nvarchar"},
	{"nchar varchar", "nvarchar"}, {"nchar varying", "nvarchar"}, {"national character", "nchar"}, {"national char", "nchar"},
	{"character varying", "varchar"}, {"char varying", "varchar"}, {"varcharacter", "varchar"}, {"character", "char"},
	{"long varbinary", "mediumblob"}, {"long varchar", "mediumtext"}, {"long char varying", "mediumtext"}, {"long", "mediumtext"},
	{"double precision", "double"}, {"float8", "double"}, {"float4", "float"},
	{"integer", "int"}, {"int1", "tinyint"}, {"int2", "smallint"}, {"int3", "mediumint"}, {"middleint", "mediumint"}, {"int4", "int"}, {"int8", "bigint"},
	{"dec", "decimal"}, {"numeric", "decimal"}, {"fixed", "decimal"}, {"boolean", "bool"}, {"geomcollection", "geometrycollection"},
}

var (
	textSizes = []string{"tinytext", "text", "mediumtext", "longtext"}
	blobSizes = []string{"tinyblob", "blob", "mediumblob", "longblob"}
	integers  = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
)

// charBytes returns the most bytes that a character takes.
func charBytes(charset string) int {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8", "utf8mb3", "ujis", "eucjpms":
		return 3
	case "ucs2", "gbk", "gb2312", "big5", "euckr", "sjis", "cp932":
		return 2
	}
	return 1
}

func (e *editor) dataType(t *tokens) (typ jdbc.Type) {
	if at := slices.IndexFunc(synonyms, func(s [2]string) bool { return t.take(s[0]) }); at >= 0 {
		typ.Name = synonyms[at][1]
	} else {
		typ.Name = t.setting()
	}
	if !t.at("(") {
		return typ
	}
	for _, item := range t.skip().list() {
		if typ.Is("enum", "set") {
			label, _ := item.literal()
			typ.Labels = append(typ.Labels, strings.TrimRight(label, " "))
		} else if n, err := strconv.ParseUint(item.next().value, 10, 31); err == nil {
			typ.Args = append(typ.Args, int(n))
		}
	}
	return typ
}

// column reads a column's name and definition, and returns any FIRST or AFTER.
func (e *editor) column(t tokens) (c Column, position tokens) {
	c.Name = t.next().value
	typ := e.dataType(&t)
	var charset, collation string
	var binary, numbered bool
	for len(t) > 0 {
		switch {
		case t.at("first", "after"):
			position, t = t, nil
		case t.take("unsigned"):
			typ.Unsigned = true
		case t.take("zerofill"):
			typ.Unsigned, typ.Zerofill = true, true
		case t.take("character set", "char set", "charset"):
			charset = t.setting()
		case t.take("collate"):
			collation = t.setting()
		case t.take("ascii"):
			charset = "latin1"
		case t.take("unicode"):
			charset = "ucs2"
		case t.take("byte"):
			charset = "binary"
		case t.take("binary"):
			binary = true
		case t.take("srid"):
			typ.SRID = t.setting()
		case t.take("not null"):
			c.NotNull = true
		case t.take("auto_increment", "serial default value"):
			c.Computed, c.NotNull = true, true
		case t.take("as"):
			c.Computed = true
		case t.take("comment"):
			c.Comment, _ = t.literal()
		case t.take("default"):
			numbered = len(t) > 0 && t[0].kind == word && t[0].value[0] <= '9'
			c.readDefault(&t, typ)
		case t.take("unique key"):
		case t.take("primary key", "key"):
			e.newKey = []string{c.Name}
		case t.take("with system versioning"):
			e.fail(errVersioned)
		case t.take("references"):
			t.tableName("")
			t.until("first", "after")
		default:
			t.skip()
		}
	}
	if typ.Is("nchar", "nvarchar") {
		typ.Name, charset = typ.Name[1:], "utf8"
	}
	if typ.Is("json") && e.server.MariaDB {
		collation = "utf8mb4_bin"
	}
	if typ.Is("serial") {
		typ.Name, typ.Unsigned, c.NotNull, c.Computed = "bigint", true, true, true
	}
	if typ.Is("char", "varchar", "enum", "set") || typ.Is(textSizes...) || typ.Is("json") && e.server.MariaDB {
		if collation = e.server.collation(charset, collation, e.Collation); binary {
			collation = e.server.collation("", e.server.Charsets[collation]+"_bin", collation)
		}
		typ = e.withCollation(typ, collation)
	}
	typ = e.normal(typ)
	c.Type = typ.String()
	c.settleDefault(typ, numbered)
	return c, position
}

func (e *editor) withCollation(t jdbc.Type, collation string) jdbc.Type {
	if t.Charset, t.Collation = e.server.Charsets[collation], collation; collation == "binary" && !t.Is("enum", "set") {
		t.Name, t.Charset, t.Collation = strings.NewReplacer("char", "binary", "text", "blob").Replace(t.Name), "", ""
	}
	return t
}

// normal fills in what a definition may leave out, as the catalog does.
func (e *editor) normal(t jdbc.Type) jdbc.Type {
	switch {
	case t.Is("bool"):
		t.Name, t.Args = "tinyint", []int{1}
	case t.Is(integers...) && !e.server.MariaDB && !t.Zerofill && (!t.Is("tinyint") || t.Arg(0) != 1 || t.Unsigned), t.Is("year"):
		t.Args = nil
	case t.Is("real") && e.mode&realAsFloat != 0:
		t.Name = "float"
	case t.Is("real"):
		t.Name = "double"
	case t.Is("float") && len(t.Args) == 1:
		if t.Arg(0) > 24 {
			t.Name = "double"
		}
		t.Args = nil
	case t.Is("decimal"):
		t.Args = []int{cmp.Or(t.Arg(0), 10), t.Arg(1)}
	case t.Is("char", "binary", "bit") && t.Args == nil:
		t.Args = []int{1}
	case t.Is("time", "datetime", "timestamp") && t.Arg(0) == 0:
		t.Args = nil
	case t.Is("text", "blob") && t.Args != nil:
		sizes, size := blobSizes, 0
		if t.Is("text") {
			sizes = textSizes
		}
		for size < 3 && cmp.Or(t.Arg(0)*charBytes(t.Charset), 1<<8)>>(8*(size+1)) > 0 {
			size++
		}
		t.Name, t.Args = sizes[size], nil
	}
	return t
}

// literal reads a constant, and returns its text or its bytes.
func (t *tokens) literal() (value string, ok bool) {
	if len(*t) > 1 && (*t)[0].kind == word && (strings.HasPrefix((*t)[0].value, "_") || (*t)[1].kind == text && t.at("n", "date", "time", "timestamp")) {
		t.next()
	}
	switch {
	case t.take("true"):
		return "1", true
	case t.take("false"):
		return "0", true
	case len(*t) > 1 && (*t)[1].kind == text && t.at("x", "b"):
		return bytesOf(strings.ToLower(t.next().value), t.next().value)
	case len(*t) > 0 && (*t)[0].kind == word && (strings.HasPrefix((*t)[0].value, "0x") || strings.HasPrefix((*t)[0].value, "0b")):
		digits := t.next().value
		return bytesOf(digits[1:2], digits[2:])
	}
	for ; len(*t) > 0 && (*t)[0].kind == text; ok = true {
		value += t.next().value
	}
	for !ok && len(*t) > 0 && (t.at("-", "+", ".") || (*t)[0].kind == word && (*t)[0].value[0] >= '0' && (*t)[0].value[0] <= '9') {
		value += t.next().value
	}
	return value, ok || value != ""
}

// bytesOf reads the digits of x'0f' or b'101'.
func bytesOf(base, digits string) (string, bool) {
	bits := map[string]int{"x": 4, "b": 1}[base]
	n, ok := new(big.Int).SetString("0"+digits, 1<<bits)
	if !ok {
		return "", false
	}
	return string(n.FillBytes(make([]byte, (len(digits)*bits+7)/8))), true
}

func (c *Column) readDefault(t *tokens, typ jdbc.Type) {
	from := t
	if t.at("(") {
		from = new(t.skip())
	}
	if from.take("null") {
		return
	}
	if from.take("current_timestamp", "now", "localtime", "localtimestamp") {
		if from.at("(") {
			from.skip()
		}
		// Only in brackets may it be more, or have fewer digits than the column.
		c.Computed, c.Now = true, from == t
		return
	}
	raw := from.at("x", "b") || len(*from) > 0 && (*from)[0].kind == word && strings.ContainsAny((*from)[0].value, "xb")
	value, ok := from.literal()
	switch {
	case !ok || from != t && len(*from) > 0:
		c.Computed = true
		return
	case raw && (typ.Is(integers...) || typ.Is("bool", "bit", "decimal", "float", "double")):
		value = new(big.Int).SetBytes([]byte(value)).String()
	}
	c.Default = &value
}

// settleDefault spells the default as a query would, or finds the one that goes without saying.
func (c *Column) settleDefault(t jdbc.Type, numbered bool) {
	if c.Computed || c.Default == nil && !c.NotNull {
		c.Default = nil
		return
	}
	var value string
	if c.Default != nil {
		value = *c.Default
	}
	number, isNumber := new(big.Rat), len(value) < 100 && !strings.ContainsAny(value, "eE")
	if isNumber {
		_, isNumber = number.SetString(cmp.Or(value, "0"))
	}
	known := true
	switch {
	case t.Is(integers...), t.Is("decimal", "year"):
		value, known = number.FloatString(min(t.Arg(1), 100)), isNumber
	case t.Is("float", "double"):
		value = cmp.Or(value, "0")
	case t.Is("bit"):
		size := min(t.Arg(0)+7, 64) / 8
		if known = isNumber && number.Num().BitLen() <= 8*size; known {
			value = string(number.Num().FillBytes(make([]byte, size)))
		}
	case t.Is("binary"):
		value += strings.Repeat("\x00", max(min(t.Arg(0), 255)-len(value), 0))
	case t.Is("char"):
		value = strings.TrimRight(value, " ")
	case t.Is("enum"):
		at := slices.IndexFunc(t.Labels, func(l string) bool { return c.Default == nil || strings.EqualFold(l, value) })
		if known = at >= 0 && !numbered; known {
			value = t.Labels[at]
		}
	case t.Is("json") && c.Default == nil && t.Charset == "":
		value = "null"
	case t.Is("date"):
		value, known = completed(value, "0000-00-00")
	case t.Is("time"):
		value, known = completed(value, "00:00:00")
	case t.Is("datetime"):
		value, known = completed(value, "0000-00-00 00:00:00")
	case t.Is("timestamp"):
		if value, known = completed(value, "0000-00-00 00:00:00"); known && !strings.HasPrefix(value, "0000") {
			c.Local, known = value, false
		}
	}
	if c.Default, c.Computed = &value, !known; !known {
		c.Default = nil
	}
}

// completed fills up a date or a time, and reports whether it has the form of zero.
func completed(value, zero string) (string, bool) {
	if value == "" || value == "0" || len(value) == len(time.DateOnly) && len(zero) > len(value) {
		value += zero[len(value):]
	}
	blank := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return '0'
		}
		return r
	}, value)
	return value, strings.HasPrefix(blank, zero)
}
