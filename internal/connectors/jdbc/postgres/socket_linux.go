package postgres

import (
	"net"
	"syscall"
)

// wakeThreshold returns a setter of the socket's low-water mark. Linux lets any socket
// have one, so setting it fails only on one that is closed.
func wakeThreshold(socket net.Conn) func(bytes int) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return func(int) {}
	}
	return func(bytes int) {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
	}
}
