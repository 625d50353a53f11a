//go:build !linux

package postgres

import "net"

func wakeThreshold(net.Conn) func(bytes int) { return func(int) {} }
