//go:build unix

package postgres

import (
	"io"
	"net"
	"testing"
	"time"
)

// Were the socket left waiting for a large piece, the end of a long reply would never be read.
func TestShortRepliesArriveAfterALongOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close() //nolint:errcheck // the test is over
	sizes := []int{3 * longReply, 1, 2 * replyPiece, 1, 1}
	go func() {
		if peer, err := listener.Accept(); err == nil {
			for _, size := range sizes {
				time.Sleep(10 * replyPause)
				_, _ = peer.Write(make([]byte, size)) // the reader notices
			}
			_, _ = io.Copy(io.Discard, peer) // closing would wake the reader anyway
			_ = peer.Close()
		}
	}()
	socket, err := new(server).dial(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close() //nolint:errcheck // likewise
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	for _, size := range sizes {
		if _, err := io.ReadFull(socket, make([]byte, size)); err != nil {
			t.Fatalf("reading %d bytes: %v", size, err)
		}
	}
}
