package transform

import (
	"embed"

	"github.com/culvert-sync/culvert/internal/connector"
)

//go:embed notes/*.md
var notes embed.FS

// Plugins returns the transforms of this package.
func Plugins() []connector.TransformPlugin {
	return []connector.TransformPlugin{
		Plugin[copier](info("Copy", "Copies columns under new names.")),
		Plugin[dataValidator](info("DataValidator", "Tests each row against rules, and fails, drops or diverts those that break one.")),
		Plugin[defineSinkType](info("DefineSinkType", "Sets the types that a database sink creates columns with.")),
		Plugin[fieldMapper](info("FieldMapper", "Chooses, orders and renames columns.")),
		Plugin[fieldRename](info("FieldRename", "Renames columns by rule, and keeps their keys.")),
		Plugin[filter](info("Filter", "Keeps or drops columns.")),
		Plugin[filterRowKind](info("FilterRowKind", "Keeps or drops inserts, updates and deletes.")),
		Plugin[jsonPath](info("JsonPath", "Picks values out of JSON into columns.")),
		Plugin[metadata](info("Metadata", "Adds columns that say where and when a row came from.")),
		Plugin[regexExtract](info("RegexExtract", "Puts the groups of a regular expression into columns.")),
		Plugin[replace](info("Replace", "Replaces text in a column.")),
		Plugin[rowKindExtractor](info("RowKindExtractor", "Turns changes into inserts, with a column that says what each was.")),
		Plugin[split](info("Split", "Splits a column into several.")),
		Plugin[tableFilter](info("TableFilter", "Keeps or drops whole tables.")),
		Plugin[tableMerge](info("TableMerge", "Makes one table of several that have the same columns.")),
		Plugin[tableRename](info("TableRename", "Renames tables by rule.")),
	}
}

func info(name, summary string) connector.Info {
	text, err := notes.ReadFile("notes/" + name + ".md")
	if err != nil {
		panic(err) // the file is part of the build
	}
	return connector.Info{Name: name, Summary: summary, Notes: string(text)}
}
