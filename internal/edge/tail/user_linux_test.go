package tail

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// asOrdinaryUser runs test bound by file permissions, which root is not.
func asOrdinaryUser(t *testing.T, dir string, test func()) {
	if os.Geteuid() == 0 {
		const nobody = 65534
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := os.Chmod(filepath.Dir(dir), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := unix.Setfsuid(nobody); err != nil {
			t.Skip(err)
		}
		defer unix.Setfsuid(0) //nolint:errcheck // it has just worked
	}
	test()
}
