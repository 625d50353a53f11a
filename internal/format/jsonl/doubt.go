package jsonl

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Doubt returns a warning if the first document seems not to be what the schema
// expects. Missing and unknown keys are allowed, so it would pass as nulls.
func (d *Decoder) Doubt() *diag.Error { return d.doubt }

func doubtKeys(doc []byte, t *table.Table) *diag.Error {
	var object map[string]json.RawMessage
	if json.Unmarshal(doc, &object) != nil {
		return nil //nolint:nilerr // an array has no keys to doubt
	}
	var absent []string
	for _, name := range t.Names() {
		if object[name] == nil {
			absent = append(absent, name)
		}
		delete(object, name)
	}
	const most = 100 // finding near names is quadratic
	unknown := slices.Sorted(maps.Keys(object))
	unknown = unknown[:min(len(unknown), most)]
	for _, name := range absent[:min(len(absent), most)] {
		// Names of a letter or two are all near each other.
		if near := diag.Nearest(name, unknown); near != "" && (len(name) > 2 || strings.EqualFold(name, near)) {
			return diag.ColumnNotInFile.Warnf("the first row has no key %q, so that column is null", name).
				Fix("it has %q; keys match in exact case", near)
		}
	}
	if len(absent) == len(t.Columns) && len(unknown) > 0 {
		return diag.ColumnNotInFile.Warnf("no key of the first row is in the schema, so all its columns are null").
			Fix("its keys are %.200q", unknown[:min(len(unknown), 10)])
	}
	return nil
}
