package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"
)

// Polls begin quickly, for short jobs, and then slow down.
const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
)

// Wait returns a job once it has ended, in whichever state. It outlasts a restart of
// the server; see [Options.MaxOutage]. Ending the context leaves the job running.
func (c *Client) Wait(ctx context.Context, id ID) (j Job, err error) {
	err = c.poll(ctx, func() (bool, error) {
		j, err = c.Job(ctx, id)
		return j.State.Ended(), err
	})
	return j, err
}

// poll repeats a step until it is done or fails for good.
func (c *Client) poll(ctx context.Context, step func() (done bool, err error)) error {
	var outage time.Time // when it began
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		switch done, err := step(); {
		case err == nil && done:
			return nil
		case err == nil:
			outage = time.Time{}
		case ctx.Err() != nil:
			return ctx.Err()
		case !mayPass(err):
			return err
		case outage.IsZero():
			if outage = time.Now(); c.opts.OnOutage != nil {
				c.opts.OnOutage(err)
			}
		case time.Since(outage) > c.opts.MaxOutage:
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// mayPass reports whether an error is like those of a server that is restarting.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.StatusCode == http.StatusBadGateway || e.StatusCode == http.StatusServiceUnavailable || e.StatusCode == http.StatusGatewayTimeout
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unwritten := errors.AsType[writeError](err)
	return !untrusted && !unwritten
}
