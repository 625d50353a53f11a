package diag

// Problems with messages.
var (
	UnitGuessed = Define("UNIT_GUESSED",
		"A Debezium event without its schema gives a time as a bare number, and the unit that was guessed for it is doubtful. This is a warning.",
		"Set `value.converter.schemas.enable = true` in Debezium, or declare the column as `bigint` and convert it in a transform.")
)
