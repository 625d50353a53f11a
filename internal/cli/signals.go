package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/culvert-sync/culvert/internal/engine"
)

// echoWindow is how long after a signal another counts as the same one. GNU
// timeout, for one, signals both its child and the child's process group.
const echoWindow = 100 * time.Millisecond

// obeySignals makes the first signal take a savepoint and the second cancel. A
// third ends the process at once, which is as safe as any kill.
func (a *app) obeySignals(j *engine.Job, cancel func()) (end func()) {
	signals, ended := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// await reports whether a signal came before the job ended.
	await := func() bool {
		select {
		case <-signals:
			return true
		case <-ended:
			return false
		}
	}
	go func() {
		if !await() {
			return
		}
		j.Savepoint()
		a.log.Info("taking a savepoint")
		time.Sleep(echoWindow)
		select {
		case <-signals: // an echo
		case <-ended:
			return
		default:
		}
		a.log.Info("a second signal cancels the job instead, for good")
		if await() {
			signal.Stop(signals)
			cancel()
			a.log.Info("cancelling the job")
		}
	}()
	// Signals stay caught, so that a late one cannot cut off the summary.
	return func() { close(ended) }
}
