package sql_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform"
)

// In these blocks, # stands for an input column and @ for a name that may be new.
var chainLinks = []string{
	`Filter include_fields = [#, #, #]`,
	`Filter exclude_fields = [#]`,
	`FieldMapper field_mapper { # = @, # = @ }`,
	`Copy fields { @ = #, @ = # }`,
	`FieldRename specific = [{ field_name = #, target_name = @ }]`,
	`TableRename prefix = x`,
	`Replace replace_field = #, pattern = "1", replacement = "x"`,
	`Split split_field = #, separator = ",", output_fields = [@, @]`,
	`RegexExtract source_field = #, regex_pattern = "(\\d)", output_fields = [@], default_values = [none]`,
	`JsonPath columns = [{ src_field = #, path = "$.k", dest_field = @ }]`,
	`JsonPath columns = [{ src_field = #, path = "$.k", dest_field = @, column_error_handle_way = SKIP }]`,
	`JsonPath columns = [{ src_field = #, path = "$.k", dest_field = @ }], row_error_handle_way = SKIP`,
	`DataValidator field_rules = [{ field_name = #, rule_type = NOT_NULL }]`,
	`DataValidator field_rules = [{ field_name = #, rule_type = LENGTH, max_length = 3 }], row_error_handle_way = SKIP`,
	`FilterRowKind exclude_kinds = [UPDATE_BEFORE, DELETE]`,
	`RowKindExtractor custom_field_name = @`,
	`Metadata metadata_fields { RowKind = @ }`,
	`Sql query = "select *, concat(#, #) as @ from t where # is not null"`,
	`Sql query = "select #, cast(# as int) as @, try_cast(# as int) as @, coalesce(#, #) as @ from t"`,
	`Sql query = "select #, left('abc', #) as @, 6 / # as @, case when # = # then # end as @ from t"`,
	`Sql query = "select #, repeat(#, 2) as @, replace(#, #) as @, ascii(#) as @, map(#, 1) as @ from t"`,
	`Sql query = "select #, # from t lateral view explode(split(#, ',')) as @"`,
	`Sql query = "select #, cast(# as int) as e from t lateral view outer explode(array(#, #)) as e"`,
}

// randomLink returns nil if the block that it draws does not fit the table.
func randomLink(r *rand.Rand, in *table.Table) (_ connector.Transform, block string) {
	for _, c := range chainLinks[r.IntN(len(chainLinks))] {
		switch c {
		case '#':
			block += in.Columns[r.IntN(len(in.Columns))].Name
		case '@':
			block += string(rune('a' + r.IntN(12)))
		default:
			block += string(c)
		}
	}
	name, options, _ := strings.Cut(block, " ")
	plugins := append(transform.Plugins(), plugin)
	config := plugins[slices.IndexFunc(plugins, func(p connector.TransformPlugin) bool { return p.Name == name })].New()
	if !option.Decode(must(hocon.ParseObject("{"+options+"}", diag.Pos{})), option.Scope{Problems: &diag.List{}}, config) {
		return nil, block
	}
	planned, err := config.Plan([]*table.Table{in})
	if err != nil {
		return nil, block
	}
	return planned, block
}

// through returns the rows that leave a chain, and the errors of those that do not.
func through(chain []connector.Transform, in *table.Batch) (lines []string) {
	out := outcome{batches: []*table.Batch{in}}
	for _, link := range chain {
		out = pass(link, out.batches...)
		for _, bad := range out.bad {
			lines = append(lines, bad.Err.Error())
		}
	}
	return append(lines, out.rows()...)
}

func TestChainsGiveTheSameRowsWithoutTheColumnsTheyCallUnused(t *testing.T) {
	source := tableOf(`a = int, b = int, c = string, d = string, e = string, f = string`)
	whole := batchOf(source,
		`1, 2, "1", "a,b", "{\"k\": 1}", "x"`, `2, 0, "12", null, "{}", ""`, `UPDATE_BEFORE 3, null, "x", "1,2,3", "{\"k\": \"7\"}", "1"`,
		`UPDATE_AFTER 3, -1, null, "", null, "long one"`, `DELETE 11, 11, "11", "11", "[", "11"`)
	r, narrowed := rand.New(rand.NewPCG(5, 6)), 0
	for range 2000 {
		var chain []connector.Transform
		var blocks []string
		last := source
		for length := 1 + r.IntN(5); len(chain) < length; {
			if link, block := randomLink(r, last); link != nil {
				chain, blocks, last = append(chain, link), append(blocks, block), link.Tables()[0]
			}
		}
		uses := connector.Uses{}
		uses.AddAll(last, connector.Read)
		for _, link := range slices.Backward(chain) {
			uses = link.Uses(uses)
		}
		places := make([]int, len(source.Columns))
		for i, c := range source.Columns {
			if places[i] = i; uses[source.ID].Columns[c.Name] == 0 {
				places[i] = -1
				narrowed++
			}
		}
		narrow := table.Arrange(source, whole.Rows, whole.Columns, places)
		narrow.Kinds = whole.Kinds
		if got, want := through(chain, narrow), through(chain, whole); !slices.Equal(got, want) {
			t.Fatalf("%s\nwith the columns %v: got %q, want %q", strings.Join(blocks, "\n"), places, got, want)
		}
	}
	if narrowed < 1000 {
		t.Errorf("only %d columns were left out", narrowed)
	}
}
