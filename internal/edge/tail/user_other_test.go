//go:build !linux

package tail

import (
	"os"
	"testing"
)

// asOrdinaryUser runs test bound by file permissions, which root and Windows are not.
func asOrdinaryUser(t *testing.T, dir string, test func()) {
	if os.Geteuid() <= 0 {
		t.Skip("file permissions do not apply")
	}
	test()
}
