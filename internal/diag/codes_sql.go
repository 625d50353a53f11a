package diag

// Problems with the query of a Sql transform.
var (
	SQLSyntax = Define("SQL_SYNTAX",
		"The query of a Sql transform is not well formed, or is too long or too deeply nested.",
		"Correct the query at the caret. Text goes in single quotes, and names that need quoting in backticks.")
	SQLUnsupported = Define("SQL_UNSUPPORTED",
		"The query asks for something that takes more than one row at a time, such as a join, a group or an order. The Sql transform sees each row by itself.",
		"Put that part in the `query` of a Jdbc source, or run it in the target after the job.")
	SQLMismatch = Define("SQL_MISMATCH",
		"The query names a column, field or function that does not exist, or gives an operator or a function a value that it does not take.",
		"Correct the name at the caret, or convert the value with CAST. `culvert check` lists each table's columns.")
	SQLValue = Define("SQL_VALUE",
		"An expression has no result for one row: text is not a number, a divisor is zero, or a result is too large for its type.",
		"Guard the expression with CASE or WHERE, use TRY_CAST, or CAST an operand to a wider type.")
)
