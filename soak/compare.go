//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// errDiffer is wrapped by the error of a comparison that could be made, and failed.
var errDiffer = errors.New("the rows differ")

// output is something that a job writes, with what it should hold.
type output struct {
	name      string
	want, got func() ([]string, error)
	// spoil damages one row, to show that the comparison would notice.
	spoil func() error
}

// compare returns the number of rows, if both sides have the same ones equally often.
func (o output) compare() (int, error) {
	want, err1 := o.want()
	got, err2 := o.got()
	if err := errors.Join(err1, err2); err != nil {
		return 0, fmt.Errorf("%s: %w", o.name, err)
	}
	surplus := map[string]int{}
	for _, row := range want {
		surplus[row]--
	}
	for _, row := range got {
		surplus[row]++
	}
	var missing, extra []string
	for row, n := range surplus {
		missing, extra = append(missing, slices.Repeat([]string{row}, max(-n, 0))...), append(extra, slices.Repeat([]string{row}, max(n, 0))...)
	}
	if len(missing)+len(extra) > 0 || len(want) == 0 {
		return 0, fmt.Errorf("%s: %w: of %d, %s are missing and %s are extra", o.name, errDiffer, len(want), some(missing), some(extra))
	}
	return len(want), nil
}

func some(rows []string) string {
	slices.Sort(rows)
	return fmt.Sprintf("%d %.100q", len(rows), rows[:min(len(rows), 3)])
}

// tableOutput compares the same columns of two tables, and spoils the second with a statement.
func tableOutput(name, columns string, from *database, source string, to *database, target, damage string) output {
	return output{
		name:  name,
		want:  func() ([]string, error) { return from.rows("SELECT " + columns + " FROM " + source) },
		got:   func() ([]string, error) { return to.rows("SELECT " + columns + " FROM " + target) },
		spoil: func() error { return to.exec(fmt.Sprintf(damage, target)) },
	}
}

// filesOutput compares the lines of a folder's visible files, and spoils them by repeating one.
func filesOutput(name, dir string, want func() ([]string, error)) output {
	got := func() (lines []string, err error) {
		visible, _, err := filesIn(dir)
		for _, path := range visible {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			for line := range strings.Lines(string(text)) {
				lines = append(lines, strings.TrimSuffix(line, "\n"))
			}
		}
		return lines, err
	}
	return output{name: name, want: want, got: got, spoil: func() error {
		lines, err := got()
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "again.txt"), []byte(lines[0]+"\n"), 0o644)
	}}
}

// filesIn lists the files below a folder that its readers would see, and the staged ones.
func filesIn(dir string) (visible, staged []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case strings.Contains(strings.TrimPrefix(path, dir), "/."):
			staged = append(staged, path)
		default:
			visible = append(visible, path)
		}
		return err
	})
	return visible, staged, err
}
