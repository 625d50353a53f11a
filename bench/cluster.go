//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const clusterWorkers = 3

// startLedger starts a PostgreSQL with its default durability, and returns the URL of a database on it.
func startLedger() (url string, stop func(), err error) {
	server, err := dbtest.Start(dbtest.Config{Kind: dbtest.KindPostgres})
	if err != nil {
		return "", nil, err
	}
	db, err := server.Create()
	if err != nil {
		server.Stop()
		return "", nil, err
	}
	return db.PostgresURL(), server.Stop, nil
}

// cluster times a job of a minute from its submission to its end, beside `culvert run`.
func (s *setting) cluster() (result, error) {
	in, out := filepath.Join(s.scratch, "copies"), filepath.Join(s.scratch, "cluster-out")
	job := []string{"bench/cluster.conf", "-i", "data=" + in, "-i", "out=" + out}
	alone := side{reset: func() error { return os.RemoveAll(out) }, command: append([]string{s.culvert, "run"}, job...)}
	defer os.RemoveAll(out) //nolint:errcheck // only scratch

	// A few copies of the input warm the caches, and tell how many make a minute.
	const few = 4
	var trial trials
	err := errors.Join(linkCopies(csvFormat.orders(s.data), in, few), trial.add(alone), trial.add(alone))
	if err != nil {
		return result{}, err
	}
	copies := int(few*time.Minute/slices.Min(trial.times)) + 1
	if err := linkCopies(csvFormat.orders(s.data), in, copies); err != nil {
		return result{}, err
	}
	address, stop, err := s.startCluster()
	defer stop()
	if err != nil {
		return result{}, err
	}
	var first string
	alone.check = func() error {
		got, err := output("duckdb", "-csv", "-noheader", "-c", fmt.Sprintf("SELECT count(*), sum(hash(t)) FROM %s t", literal(out+"/*.parquet")))
		if first == "" {
			first = got
		} else if err == nil && got != first {
			err = fmt.Errorf("one run left %s, and another %s", first, got)
		}
		return err
	}
	spread := alone
	spread.command = append([]string{s.culvert, "job", "submit", "--wait", "--server", address}, job...)
	return contest{
		culvert: spread, peer: alone, peerName: "one process", warm: true,
		note: fmt.Sprintf("the same %d rows", copies*s.rows),
	}.measure(min(s.runs, 3))
}

// startCluster starts Temporal, a ledger, a server and the workers, and returns the server's URL.
func (s *setting) startCluster() (address string, stop func(), err error) {
	var stops []func()
	stop = func() {
		for i := range stops {
			stops[len(stops)-1-i]()
		}
	}
	url, stopLedger, err := startLedger()
	if err != nil {
		return "", stop, err
	}
	stops = append(stops, stopLedger)
	temporal, err := dbtest.Start(dbtest.Config{Kind: dbtest.KindTemporal})
	if err != nil {
		return "", stop, err
	}
	stops = append(stops, temporal.Stop)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", stop, err
	}
	listen := free.Addr().String()
	_ = free.Close() // it was only to find a port
	for i := range clusterWorkers + 1 {
		cmd := exec.Command(s.culvert, "worker", "--temporal", temporal.Address(), "--ledger", url)
		if i == 0 {
			cmd.Args[1] = "server"
			cmd.Args = append(cmd.Args, "--listen", listen)
		}
		if err := cmd.Start(); err != nil {
			return "", stop, err
		}
		stops = append(stops, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	address = "http://" + listen
	api, err := client.New(address, client.Options{})
	if err != nil {
		return "", stop, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		if o, _ := api.Overview(ctx); len(o.Workers) == clusterWorkers {
			return address, stop, nil
		}
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil {
			return "", stop, fmt.Errorf("the cluster did not come up: %w", err)
		}
	}
}
