//go:build unix

package e2e

import "testing"

func TestCheckSaysThatClassicEdgeClientsMayRepeatRows(t *testing.T) {
	d := newDesk(t)
	d.socketJob("", "", "")
	d.run(0, "check", "job.conf").says("guarantee: exactly once; from classic clients such as SeaTunnel's agent, at least once\n")
	d.job("job.mode = STREAMING", `EdgeSocket { port = 0, bind_address = "127.0.0.1", token = s3cret }`, "Console {}")
	d.run(0, "check", "job.conf").says("guarantee: at least once\n")
}
