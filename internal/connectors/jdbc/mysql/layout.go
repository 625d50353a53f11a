package mysql

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// The servers' limits.
const (
	maxCharBytes     = 4 // in utf8mb4
	maxDecimalDigits = 65
	maxKeyBytes      = 3072
	maxRowBytes      = 65535 // of all but texts and blobs
	maxPageBytes     = 8000  // of what InnoDB keeps in a row's page, less a margin
	maxInlineBytes   = 255   // a column that can be longer may leave the page
	maxFraction      = 6
)

// maxVarchar is the longest string of known length that becomes a varchar.
const maxVarchar = 4096

// binaryCollation compares code points and does not ignore trailing spaces.
func (c *conn) binaryCollation() string {
	if c.mariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

// layout chooses the types of a table's columns.
func (c *conn) layout(ctx context.Context, t *table.Table) ([]columnType, error) {
	types, kept := make([]columnType, len(t.Columns)), make([]bool, len(t.Columns))
	for i, column := range t.Columns {
		if column.SinkType != "" {
			types[i], kept[i] = parseType(column.SinkType), true
		} else if t.Catalog == catalogName && column.Native != "" {
			var err error
			if types[i], kept[i], err = c.adapt(ctx, parseType(column.Native)); err != nil {
				return nil, err
			}
		}
		if !kept[i] {
			types[i] = c.typeFor(column)
		}
	}
	keyed := make([]bool, len(types))
	for _, key := range keysOf(t) {
		places := placesOf(t, key)
		if key.Kind == table.IndexKey {
			continue // it makes do with prefixes
		}
		// MariaDB has unique keys of any length, so one of its own stays as it is.
		if !c.mariaDB || key.Name == primaryName || slices.ContainsFunc(places, func(i int) bool { return !kept[i] }) {
			for part, limit := range keyLimits(types, places) {
				if i := places[part]; limit > 0 {
					types[i] = types[i].bounded(limit)
				}
			}
		}
		for _, i := range places {
			keyed[i] = true
		}
	}
	fitRow(types, keyed, maxRowBytes, columnType.rowBytes)
	if slices.Contains(kept, false) { // or the source has shown that its rows fit
		fitRow(types, keyed, maxPageBytes, columnType.pageBytes)
	}
	return types, nil
}

// adapt makes a type of either server one of this server, or reports that it has none.
func (c *conn) adapt(ctx context.Context, t columnType) (_ columnType, ok bool, err error) {
	if c.mariaDB {
		t.srid = ""
	}
	switch {
	case t.is("json") && c.mariaDB:
		return columnType{name: "json"}, true, nil
	case t.is("json") && t.charset != "":
		t.name = "longtext" // MariaDB's is text, which MySQL's json would reword
	case t.is("uuid", "inet4", "inet6"):
		return t, c.mariaDB, nil
	case t.is("decimal"):
		return t, c.holdsDecimal(t.arg(0), t.arg(1)), nil
	case t.is("null"), t.labelled() && !t.labelsKnown():
		return t, false, nil
	case t.is("vector"): // which only the newest servers have
		return t, t.args != nil && c.exec(ctx, "DO "+c.vectorFunction()+"('[1]')") == nil, nil
	case !t.is("char", "varchar") && !t.text() && !t.labelled():
		return t, true, nil
	}
	if t.charset == "" { // a query's column
		return t, false, nil
	}
	for _, collation := range append([]string{t.collation}, counterparts(t.collation)...) {
		if ok, err := c.hasCollation(ctx, t.charset, collation); ok || err != nil {
			t.collation = collation
			return t, ok, err
		}
	}
	// Another character set may take more bytes, which only these do not count.
	ok = t.charset == "utf8mb4" || t.labelled() || t.is("char")
	t.charset, t.collation = "utf8mb4", c.binaryCollation()
	return t, ok, nil
}

func (c *conn) vectorFunction() string {
	if c.mariaDB {
		return "VEC_FromText"
	}
	return "STRING_TO_VECTOR"
}

var unicodeCollation = regexp.MustCompile(`^utf8mb4_(?:0900|uca1400|uca1400_nopad)_(a[is]_c[is])$`)

// counterparts names the other server's collation of the same rules.
func counterparts(collation string) []string {
	if parts := unicodeCollation.FindStringSubmatch(collation); parts != nil {
		return []string{"utf8mb4_0900_" + parts[1], "utf8mb4_uca1400_nopad_" + parts[1]}
	}
	return nil
}

func (c *conn) hasCollation(ctx context.Context, charset, collation string) (bool, error) {
	has, asked := c.collations[collation]
	if !asked {
		err := c.exec(ctx, "DO CONVERT('' USING "+quoteName(charset)+") COLLATE "+quoteName(collation))
		if n := number(err); err != nil && n != erUnknownCharset && n != erUnknownCollation && n != erWrongCollation {
			return false, err
		}
		has = err == nil
		c.collations[collation] = has
	}
	return has, nil
}

func (c *conn) holdsDecimal(precision, scale int) bool {
	return precision <= maxDecimalDigits && (scale <= 30 || c.mariaDB && scale <= 38)
}

var plainTypes = map[table.Kind]columnType{
	table.Boolean: {name: "tinyint", args: []int{1}},
	table.TinyInt: {name: "tinyint"}, table.SmallInt: {name: "smallint"}, table.Int: {name: "int"}, table.BigInt: {name: "bigint"},
	table.Float: {name: "float"}, table.Double: {name: "double"}, table.Date: {name: "date"},
}

// typeFor chooses a type that holds all values of a column. Its strings have the
// table's character set and collation.
func (c *conn) typeFor(column table.Column) columnType {
	t, fraction := column.Type, []int{maxFraction}
	if column.Nominal != nil {
		t = *column.Nominal
	}
	if column.Scale != nil {
		fraction[0] = min(max(*column.Scale, 0), maxFraction)
	}
	if plain, ok := plainTypes[t.Kind]; ok {
		return plain
	}
	switch {
	case t.Kind == table.Decimal && c.holdsDecimal(t.Precision, t.Scale):
		return columnType{name: "decimal", args: []int{t.Precision, t.Scale}}
	case t.Kind == table.Decimal:
		return columnType{name: "varchar", args: []int{t.Precision + len("-0.")}}
	case t.Kind == table.Time:
		return columnType{name: "time", args: fraction}
	case t.Kind == table.Timestamp || t.Kind == table.TimestampTZ: // MySQL's timestamp ends in 2038
		return columnType{name: "datetime", args: fraction}
	case t.Kind == table.Bytes:
		return columnType{name: "varbinary"}.holding(column.Length)
	case t.Kind == table.String:
		return columnType{name: "varchar"}.holding(column.Length)
	}
	return columnType{name: "longtext"}
}

// holding sizes a varchar or varbinary. A length of 0 is unknown.
func (t columnType) holding(length int64) columnType {
	if length <= 0 || length > 1<<24 {
		length = 1 << 24
	}
	if t.args = []int{int(length)}; length > maxVarchar {
		return t.unbounded()
	}
	return t
}

// unbounded returns the smallest text or blob that holds a string type's values.
func (t columnType) unbounded() columnType {
	size := "long"
	if bytes := t.maxBytes(); bytes < 1<<16 {
		size = ""
	} else if bytes < 1<<24 {
		size = "medium"
	}
	if t.is("binary", "varbinary") {
		return columnType{name: size + "blob"}
	}
	return columnType{name: size + "text", charset: t.charset, collation: t.collation}
}

// bounded returns a string type cut to a length.
func (t columnType) bounded(length int) columnType {
	if t.unitBytes() == 1 && t.charset == "" {
		return columnType{name: "varbinary", args: []int{length}}
	}
	return columnType{name: "varchar", args: []int{length}, charset: t.charset, collation: t.collation}
}

func (t columnType) sized() bool { return t.is("char", "varchar", "binary", "varbinary") }

func (t columnType) large() bool { return t.text() || t.blob() || t.spatial() || t.is("json") }

// unitBytes is the most bytes of one of a string type's characters.
func (t columnType) unitBytes() int {
	switch {
	case t.blob() || t.spatial() || t.is("binary", "varbinary"):
		return 1
	case t.charset == "" || slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}, t.charset):
		return maxCharBytes
	case slices.Contains([]string{"utf8", "utf8mb3", "ujis", "eucjpms"}, t.charset):
		return 3
	case slices.Contains([]string{"ucs2", "big5", "gbk", "gb2312", "sjis", "cp932", "euckr"}, t.charset):
		return 2
	}
	return 1
}

var fixedBytes = map[string]int{"float": 4, "date": 3, "year": 1, "time": 6, "timestamp": 7, "enum": 2, "inet4": 4, "uuid": 16, "inet6": 16}

// maxBytes is the most that a value takes, or for a text or blob more than any key holds.
func (t columnType) maxBytes() int {
	switch {
	case t.large():
		return maxRowBytes
	case t.sized():
		return t.arg(0) * t.unitBytes()
	case t.is("decimal"):
		return t.arg(0)/2 + 2
	}
	return cmp.Or(integers[t.name].bits/8, fixedBytes[t.name], 8)
}

func (t columnType) rowBytes() int {
	switch {
	case t.large():
		return 12
	case t.is("varchar", "varbinary"):
		return t.maxBytes() + 2
	}
	return t.maxBytes()
}

func (t columnType) pageBytes() int {
	if t.maxBytes() > maxInlineBytes {
		return 41
	}
	return t.rowBytes()
}

// fitRow turns the widest strings outside keys into texts and blobs until a row's
// size is within a limit, or nothing more is gained.
func fitRow(types []columnType, keyed []bool, limit int, size func(columnType) int) {
	total, order := (len(types)+7)/8, []int{}
	for i, t := range types {
		if total += size(t); t.sized() && !keyed[i] && size(t) > size(t.unbounded()) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return size(types[b]) - size(types[a]) })
	for _, i := range order {
		if total <= limit {
			return
		}
		total -= size(types[i]) - size(types[i].unbounded())
		types[i] = types[i].unbounded()
	}
}

// keyLimits shares out the bytes of a key. It returns, for each part, the length
// that it must be cut to, or 0 if it fits whole.
func keyLimits(types []columnType, places []int) []int {
	order := make([]int, len(places))
	for part := range order {
		order[part] = part
	}
	slices.SortStableFunc(order, func(a, b int) int { return types[places[a]].maxBytes() - types[places[b]].maxBytes() })
	limits, left := make([]int, len(places)), maxKeyBytes
	for done, part := range order {
		t, share := types[places[part]], left/(len(order)-done)
		if t.maxBytes() > share && (t.sized() || t.large()) {
			limits[part] = max(share/t.unitBytes(), 1)
		}
		left -= min(t.maxBytes(), share)
	}
	return limits
}

// keysOf returns the primary key and the indexes, under names that are free.
func keysOf(t *table.Table) []table.Key {
	var keys []table.Key
	if t.PrimaryKey != nil {
		keys = append(keys, table.Key{Name: primaryName, Columns: t.PrimaryKey.Columns})
	}
	taken := map[string]bool{strings.ToLower(primaryName): true}
	for _, key := range t.Constraints {
		if (key.Kind == table.IndexKey || key.Kind == table.UniqueKey) && len(key.Columns) > 0 {
			key.Name = freeName(cmp.Or(key.Name, key.Columns[0].Name), taken)
			keys = append(keys, key)
		}
	}
	return keys
}

func placesOf(t *table.Table, key table.Key) []int {
	places := make([]int, len(key.Columns))
	for part, column := range key.Columns {
		places[part] = t.Index(column.Name)
	}
	return places
}
