//go:build linux

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	roomy = 2 << 30
	// lastRoom is what a disk is shrunk to have left before it is filled, so that filling is quick.
	lastRoom = 8 << 20
)

// disk is a tmpfs that can be filled.
type disk struct {
	dir string
	// sqlite is the database on it, if any.
	sqlite string
}

func mountDisk(dir, sqlite string) (*disk, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	if err := unix.Mount("soak", dir, "tmpfs", 0, fmt.Sprint("mode=755,size=", roomy)); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoNamespace, err)
	}
	return &disk{dir, sqlite}, nil
}

func (d *disk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *disk) resize(size int64) error {
	return unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", size))
}

// open opens its SQLite database, as a second process may.
func (d *disk) open() (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+d.path(d.sqlite)+"?mode=rw&_pragma=busy_timeout(2000)")
}

// whileFull calls during with no block free. Whatever room appears meanwhile is taken too.
func (d *disk) whileFull(during func() error) error {
	if d.sqlite != "" {
		// SQLite writes its journal over and over, and would seldom ask for a new block.
		if db, err := d.open(); err == nil {
			_, _ = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // if it is busy, the fault is only milder
			_ = db.Close()
		}
	}
	var space unix.Statfs_t
	if err := unix.Statfs(d.dir, &space); err != nil {
		return err
	}
	if err := d.resize(int64(space.Blocks-space.Bfree)*space.Bsize + lastRoom); err != nil {
		return err
	}
	ballast, err := os.Create(d.path("ballast"))
	if err != nil {
		return err
	}
	if err = fill(ballast); err == nil {
		done := make(chan error, 1)
		go func() { done <- during() }()
		for len(done) == 0 {
			time.Sleep(10 * time.Millisecond)
			err = errors.Join(err, fill(ballast))
		}
		err = errors.Join(err, <-done)
	}
	return errors.Join(err, ballast.Close(), os.Remove(ballast.Name()), d.resize(roomy))
}

var zeros = make([]byte, 256<<10)

func fill(ballast *os.File) (err error) {
	for err == nil {
		_, err = ballast.Write(zeros)
	}
	if errors.Is(err, unix.ENOSPC) {
		return nil
	}
	return err
}

// number asks its SQLite database.
func (d *disk) number(query string) (n int64, err error) {
	db, err := d.open()
	if err != nil {
		return 0, err
	}
	err = errors.Join(db.QueryRow(query).Scan(&n), db.Close())
	return n, err
}
