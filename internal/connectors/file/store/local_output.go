package store

import (
	"errors"
	"os"
)

const (
	// maxHeld is how many outputs keep their descriptor. The others open their
	// file for each write, so that no number of them exhausts the process.
	maxHeld = 64
	// writebackStep is how much is written before the disk is told to catch up.
	writebackStep = 4 << 20
)

type localOutput struct {
	store   *Local
	path    string
	file    *os.File // nil between writes, unless held
	held    bool
	size    int64
	started int64 // how much of the file the disk was told to write
}

func (o *localOutput) Write(p []byte) (int, error) {
	if err := o.wake(); err != nil {
		return 0, err
	}
	n, err := o.file.Write(p)
	if o.size += int64(n); o.size-o.started >= writebackStep {
		startWriteback(o.file, o.started, o.size-o.started)
		o.started = o.size
	}
	return n, errors.Join(err, o.rest())
}

func (o *localOutput) Finish() error {
	if err := o.wake(); err != nil {
		return err
	}
	return errors.Join(o.file.Sync(), o.Close())
}

func (o *localOutput) Close() error {
	if o.held {
		o.held = false
		o.store.held.Add(-1)
	}
	if o.file == nil {
		return nil
	}
	f := o.file
	o.file = nil
	return f.Close()
}

func (o *localOutput) wake() (err error) {
	if o.file == nil {
		o.file, err = os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	return err
}

// rest closes the descriptor unless there is room to hold it.
func (o *localOutput) rest() error {
	if o.held {
		return nil
	}
	if o.held = true; o.store.held.Add(1) <= maxHeld {
		return nil
	}
	return o.Close()
}
