package sqlite

import (
	"slices"
	"strings"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

var errConfined = &failure{lib.SQLITE_AUTH, "a job on a server may not use ATTACH, VACUUM INTO, or a PRAGMA that acts on the whole process"}

// processPragmas would reach other jobs' databases, and the ledger.
var processPragmas = []string{"temp_store_directory", "data_store_directory", "hard_heap_limit", "soft_heap_limit"}

// confine keeps the job's own SQL to the file that its URL names.
func (h *handle) confine() {
	callback := authorize
	// The translated C takes a function as the word of a Go func value.
	lib.Xsqlite3_set_authorizer(h.tls, h.db, *(*uintptr)(unsafe.Pointer(&callback)), 0)
}

func authorize(_ *libc.TLS, _ uintptr, action int32, subject, _, _, _ uintptr) int32 {
	switch {
	// VACUUM attaches the file that it writes, and a plain one "". A computed name comes as null.
	case action == lib.SQLITE_ATTACH && (subject == 0 || libc.GoString(subject) != ""),
		action == lib.SQLITE_PRAGMA && slices.Contains(processPragmas, strings.ToLower(libc.GoString(subject))):
		return lib.SQLITE_DENY
	}
	return lib.SQLITE_OK
}
