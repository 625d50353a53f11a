//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

const kafkaPartitions = 4

// startKafka returns the brokers that CULVERT_KAFKA lists, or else starts a fake one. That has
// a process of its own, since a child's peak memory starts at its parent's.
func startKafka() (servers string, stop func(), err error) {
	if servers = os.Getenv("CULVERT_KAFKA"); servers != "" {
		return servers, func() {}, nil
	}
	self, err1 := os.Executable()
	cmd := exec.Command(self, "-kafka-broker")
	in, err2 := cmd.StdinPipe()
	out, err3 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, err3, cmd.Start()); err != nil {
		return "", nil, err
	}
	stop = func() { _, _ = in.Close(), cmd.Wait() }
	if _, err = fmt.Fscanln(out, &servers); err != nil {
		stop()
	}
	return servers, stop, err
}

func serveKafka() {
	fmt.Println(kfake.MustCluster(kfake.NumBrokers(1)).ListenAddrs()[0])
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// kafka times a topic of JSON messages going to files. Culvert parses each into typed
// columns and spells it again; kcat copies the bytes.
func (s *setting) kafka() (result, error) {
	servers, stop, err := startKafka()
	if err != nil {
		return result{}, err
	}
	defer stop()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(servers, ",")...))
	if err != nil {
		return result{}, err
	}
	defer client.Close()
	ctx, admin, topic := context.Background(), kadm.NewClient(client), kafkatest.Name()
	if _, err := admin.CreateTopic(ctx, kafkaPartitions, 1, nil, topic); err != nil {
		return result{}, err
	}
	defer admin.DeleteTopic(ctx, topic) //nolint:errcheck // only scratch
	if _, err := output("kcat", "-P", "-b", servers, "-t", topic, "-l", filepath.Join(s.data, "orders.json")); err != nil {
		return result{}, err
	}

	out, peerOut := filepath.Join(s.scratch, "out"), filepath.Join(s.scratch, "peer.json")
	return contest{
		peerName: "kcat",
		culvert: side{reset: func() error { return os.RemoveAll(out) }, command: []string{
			s.culvert, "run", "bench/kafka-to-json.conf", "-i", "servers=" + servers, "-i", "topic=" + topic, "-i", "out=" + out}},
		// By default kcat pauses for a second whenever its queue is full, and for half of one at the end.
		peer: side{reset: func() error { return os.RemoveAll(peerOut) }, command: []string{"sh", "-c", `exec "$@" >"$0"`, peerOut,
			"kcat", "-C", "-q", "-e", "-b", servers, "-t", topic, "-o", "beginning", "-X", "fetch.wait.max.ms=10",
			"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151"}},
		compare: func() (sizes, error) {
			ours := filepath.Join(out, "*.json")
			count, err := output(duckdb("SELECT count(*) FROM read_ndjson_objects(" + literal(ours) + ")")...)
			if err != nil || count != fmt.Sprint(s.rows) {
				return sizes{}, errors.Join(fmt.Errorf("the output has %s rows", count), err)
			}
			return compareFiles(ours, peerOut, "read_json(%s, format = 'newline_delimited', columns = "+orderColumns+")")
		},
	}.measure(s.runs)
}
