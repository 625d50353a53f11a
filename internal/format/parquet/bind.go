package parquet

import (
	"fmt"
	"slices"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/table"
)

// bindMembers binds each declared column or field to the one of its name.
// The prefix is the path of the row that they belong to, for messages.
func bindMembers(stored []*field, declared []table.Field, prefix string) ([]*field, error) {
	fields := make([]*field, len(declared))
	for i, d := range declared {
		f, err := find(stored, d.Name, prefix)
		if err != nil {
			return nil, err
		}
		if fields[i], err = bind(f, d.Type, prefix+d.Name); err != nil {
			return nil, err
		}
		fields[i].name = d.Name
	}
	return fields, nil
}

func find(fields []*field, name, prefix string) (*field, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := func(f *field) bool { return same(f.name, name) }
		i := slices.IndexFunc(fields, matches)
		if i < 0 {
			continue
		}
		if j := slices.IndexFunc(fields[i+1:], matches); j >= 0 {
			return nil, diag.ParquetMismatch.Errorf("column %q could be either of the file's %q and %q", prefix+name, fields[i].name, fields[i+1+j].name).
				Fix("give the columns different names in the file, and spell the name as the file does")
		}
		return fields[i], nil
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return nil, diag.ParquetMismatch.Errorf("the file has no column %q", prefix+name).Suggest(name, names)
}

// bind returns a copy of f that keeps only the parts declared. Its type is the
// declared one, or can be cast to it.
func bind(f *field, declared table.Type, path string) (*field, error) {
	if f.leaf == nil && f.typ.Kind == declared.Kind && len(partsOf(declared)) > 0 {
		return bindNested(f, declared, path)
	}
	if err := checkType(f.typ, 0); err != nil {
		return nil, fmt.Errorf("column %q: %w", path, err)
	}
	bound := *f
	if f.leaf != nil && readsAs(f, declared) {
		bound.typ = declared
		return &bound, nil
	}
	// A file that says its timestamps have no zone is not given one.
	zoneless := f.typ.Kind == table.Timestamp && declared.Kind == table.TimestampTZ
	if _, err := cast.New(f.typ, declared); err == nil && !zoneless {
		return &bound, nil
	}
	return nil, diag.ParquetMismatch.Errorf("column %q is %s in the file, which does not convert exactly to %s", path, f.typ, declared).
		Fix("declare it as %s", f.typ)
}

func bindNested(f *field, declared table.Type, path string) (_ *field, err error) {
	parts := make([]*field, len(f.parts))
	if declared.Kind == table.Row {
		parts, err = bindMembers(f.parts, declared.Fields, path+".")
	} else {
		for i, d := range partsOf(declared) {
			if parts[i], err = bind(f.parts[i], d.Type, path+"."+d.Name); err != nil {
				break
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return nested(declared.Kind, f.at, parts...), nil
}

// readsAs reports whether the stored values decode straight into the declared type.
func readsAs(f *field, declared table.Type) bool {
	physical := f.leaf.PhysicalType()
	_, bare := f.leaf.LogicalType().(schema.NoLogicalType)
	int96 := physical == pq.Types.Int96 || bare && physical == pq.Types.FixedLenByteArray && f.leaf.TypeLength() == int96Size
	switch from := f.typ.Kind; declared.Kind {
	case table.Decimal:
		return f.typ.Equal(declared)
	case table.Timestamp:
		return from == table.Timestamp || from == table.TimestampTZ || int96
	case table.TimestampTZ:
		return from == table.TimestampTZ || int96 // its writers mostly mean UTC
	case table.String:
		return from == table.String || from == table.Bytes
	case table.Bytes:
		return from == table.String || from == table.Bytes || int96
	default:
		return from == declared.Kind
	}
}
