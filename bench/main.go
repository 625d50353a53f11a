//go:build unix

// Command bench times culvert beside its peers and prints the table in
// docs/performance.md. `make bench` runs it from the project's root.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
)

// setting is what all benchmarks share.
type setting struct {
	culvert string // the binary
	data    string // holds the generated input
	scratch string
	rows    int
	runs    int
}

func main() {
	var s setting
	flag.StringVar(&s.culvert, "culvert", "bin/culvert", "the binary to time")
	flag.StringVar(&s.data, "data", "bench/data", "where to keep the generated input")
	flag.IntVar(&s.rows, "rows", 3_000_000, "rows of input")
	flag.IntVar(&s.runs, "runs", 5, "timed runs of each side")
	only := flag.String("only", "", "run only the benchmarks whose names match this regular expression")
	broker := flag.Bool("kafka-broker", false, "only serve as the Kafka benchmark's broker, until the input ends")
	flag.Parse()
	log.SetFlags(0)
	if *broker {
		serveKafka()
		return
	}
	if err := s.run(*only); err != nil {
		log.Fatal(err)
	}
}

func (s *setting) run(only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if s.data, err = filepath.Abs(filepath.Join(s.data, fmt.Sprint(s.rows))); err != nil {
		return err
	}
	err = generate(s.data, func() error {
		_, err := output("bash", "bench/make-data", s.data, fmt.Sprint(s.rows))
		return err
	})
	if err != nil {
		return err
	}
	// Beside the data, since the system's temporary folder may be in memory.
	if s.scratch, err = os.MkdirTemp(s.data, "scratch"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch) //nolint:errcheck // only scratch
	if err := os.Setenv("CULVERT_STATE_DIR", filepath.Join(s.scratch, "state")); err != nil {
		return err
	}

	fmt.Println(tableHead)
	for _, b := range benchmarks {
		if !wanted.MatchString(b.name) {
			continue
		}
		r, err := b.measure(s)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		fmt.Println(r.row(b.name, b.target))
	}
	return nil
}

// generate has fill make the input in a folder, unless an earlier run did.
func generate(dir string, fill func() error) error {
	done := filepath.Join(dir, "complete")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	log.Printf("making %s", dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}
