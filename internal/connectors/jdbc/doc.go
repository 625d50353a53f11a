// Package jdbc is the Jdbc source and sink: one core over the dialects in the
// packages below it. docs/architecture.md describes the marker protocol by which
// the sink is exactly once.
package jdbc
