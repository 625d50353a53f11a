package file

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// Every split costs a disk sync, and lanes should end together. So a split is at
// most half a lane's share of the work that remains: large at first, and small
// at the end. A file that is larger than that is cut.
const (
	minPart     = 512 << 10
	firstPart   = 2 << 20 // parts grow from here, so that no lane waits for a long scan
	defaultPart = 128 << 20
	maxParts    = 4096     // file_split_size gives way to keep to about this many
	fileCost    = 16 << 10 // opening a file takes as long as reading this much
	maxPacked   = 1000     // files in a split
)

// enumeration is the enumerator's stored state. It is first stored with all the
// splits of whole files, so a directory is listed again only if it is watched.
type enumeration struct {
	Inputs []inputID `json:"inputs"`
	Splits int       `json:"splits"` // how many were added
	Uncut  []uncut   `json:"uncut,omitempty"`
	Cut    int64     `json:"cut,omitempty"` // how many bytes are in parts
}

// uncut is what remains to be cut of a large file.
type uncut struct {
	Input inputID `json:"input"`
	File  listed  `json:"file"`
	part          // To is unused
	Done  int64   `json:"done,omitempty"` // how many of its bytes are in parts
}

type enumerator struct {
	*source
	pool    connector.Pool
	state   enumeration
	splits  []connector.Split // not yet added
	changed bool
}

// Enumerate implements [connector.Source].
func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	state, err := storedState.Decode(pool.State())
	if err != nil {
		return err
	}
	for _, id := range state.Inputs {
		if _, err := s.inputOf(id); err != nil {
			return err
		}
	}
	e := &enumerator{source: s, pool: pool, state: state}
	if err := e.listNew(ctx); err != nil {
		return err
	}
	for len(e.state.Uncut) > 0 {
		if err := e.cutFirst(ctx); err != nil {
			return err
		}
	}
	if err := e.add(ctx); err != nil || !s.watches() {
		return err
	}
	w, err := e.newWatcher(ctx)
	if err != nil {
		return err
	}
	return w.watch(ctx)
}

func (e *enumerator) add(ctx context.Context) error {
	if !e.changed {
		return nil
	}
	splits := e.splits
	e.splits, e.changed = nil, false
	return e.pool.Add(ctx, storedState.Encode(e.state), splits...)
}

func (e *enumerator) emit(split connector.Split) {
	split.ID = strconv.Itoa(e.state.Splits)
	e.splits = append(e.splits, split)
	e.state.Splits++
	e.changed = true
}

// listNew lists the tables that no earlier run has.
func (e *enumerator) listNew(ctx context.Context) error {
	lists := make([][]listed, len(e.inputs))
	var remaining int64
	for i, in := range e.inputs {
		if slices.Contains(e.state.Inputs, in.id) {
			continue
		}
		e.state.Inputs, e.changed = append(e.state.Inputs, in.id), true
		if in.watch != nil {
			if err := e.passOver(ctx, in); err != nil {
				return err
			}
			continue
		}
		if in.noFiles {
			continue // a file that has come since may not fit the planned columns
		}
		files, _, err := in.listing.list(ctx, math.MaxInt)
		if err == nil {
			lists[i], _, err = in.listing.uncopied(ctx, files)
		}
		if err != nil {
			return err
		}
		e.warnOfPartitions(in, lists[i])
		remaining += costOf(lists[i])
	}
	total := remaining
	for i, files := range lists {
		remaining = e.pack(e.inputs[i], files, remaining, total)
	}
	return nil
}

func costOf(files []listed) (cost int64) {
	for _, f := range files {
		cost += f.Size + fileCost
	}
	return cost
}

// pack makes splits of whole files, and sets aside those that are to be cut.
func (e *enumerator) pack(in *input, files []listed, remaining, total int64) int64 {
	var packed []listed
	var size, room int64
	end := func() {
		if packed != nil {
			e.emit(connector.Split{Spec: storedSpec.Encode(splitSpec{Input: in.id, Files: packed}), Size: size})
		}
		packed, size = nil, 0
	}
	for _, f := range files {
		share, cost := e.share(remaining), f.Size+fileCost
		remaining -= cost
		tooLarge := f.Size > max(share, 2*minPart) || in.partSize > 0 && f.Size > in.largestPart(total)
		if tooLarge && in.cuts && e.lanes > 1 {
			e.state.Uncut = append(e.state.Uncut, uncut{Input: in.id, File: f})
			continue
		}
		if cost > room || len(packed) == maxPacked {
			end()
			room = min(share, defaultPart)
		}
		packed, size, room = append(packed, f), size+f.Size, room-cost
	}
	end()
	return remaining
}

func (e *enumerator) share(remaining int64) int64 {
	if e.lanes <= 1 {
		return remaining
	}
	return remaining / int64(2*e.lanes)
}

func (in *input) largestPart(total int64) int64 {
	return max(cmp.Or(in.partSize, defaultPart), total/maxParts)
}

// cutFirst cuts the first file that is uncut.
func (e *enumerator) cutFirst(ctx context.Context) error {
	u := &e.state.Uncut[0]
	in, err := e.inputOf(u.Input)
	if err != nil {
		return err
	}
	// A file that cannot be cut is left whole, for its reader to say what is
	// wrong and for the user to mend it.
	var c cutter
	f, err := in.open(ctx, u.File.Path)
	if err == nil {
		defer f.close()
		if u.From == 0 {
			u.File.stamp, u.Framing = f.stamp, in.framing
		}
		if err = in.stillHolds(f, u.File.stamp, u.Framing); err == nil {
			c, err = in.format.cut(in, f)
		}
	}
	if err != nil && u.From > 0 {
		return err
	}
	for last := c == nil; ; {
		spec, bytes := splitSpec{Input: in.id, Files: []listed{u.File}}, u.File.Size
		if c != nil {
			var to int64
			if to, bytes, last, err = c.next(ctx, u.From, e.partSize(in)); err != nil {
				return placed(err, f.path, 0)
			}
			if u.From > 0 || !last {
				spec.Part = &part{From: u.From, To: to, Framing: u.Framing}
			}
			u.From = to
		}
		e.emit(connector.Split{Spec: storedSpec.Encode(spec), Size: bytes})
		u.Done, e.state.Cut = u.Done+bytes, e.state.Cut+bytes
		if last {
			e.state.Uncut = e.state.Uncut[1:]
			return nil
		}
		if c.scans() && sizeOf(e.splits) >= firstPart {
			if err := e.add(ctx); err != nil {
				return err
			}
		}
	}
}

func (e *enumerator) partSize(in *input) int64 {
	var remaining int64
	for _, u := range e.state.Uncut {
		remaining += u.File.Size - u.Done
	}
	grown := firstPart + e.state.Cut/int64(max(1, e.lanes))
	return min(max(minPart, min(e.share(remaining), grown)), in.largestPart(e.state.Cut+remaining))
}

func sizeOf(splits []connector.Split) (size int64) {
	for _, s := range splits {
		size += s.Size
	}
	return size
}

// warnOfPartitions names a key=value directory whose value no column takes, if there is one.
func (e *enumerator) warnOfPartitions(in *input, files []listed) {
	if !in.partitioned {
		return
	}
	for _, f := range files {
		keys, _ := partitionsOf(string(f.Path))
		if i := slices.IndexFunc(keys, func(k string) bool { return !slices.Contains(in.pathKeys, k) }); i >= 0 {
			diag.Log(e.log, diag.ColumnNotInFile.Warnf("the partition %q in %q is not read, because the first file has none of that name", keys[i], f.Path).
				Fix("keep all the files in directories of one pattern"))
			return
		}
	}
}
