//go:build unix

package main

import (
	"fmt"
	"strings"
	"time"
)

const tableHead = "| Work | Culvert | Peer | Time ratio | Peak memory | Peer's | Output | Target |\n|---|---|---|---|---|---|---|---|"

// result is what a benchmark measured. What is zero was not measured, and is not shown.
type result struct {
	culvert, peer figures
	peerName      string
	// headline, if set, is shown in place of Culvert's time.
	headline string
	// note says what the outputs were checked for.
	note string
}

// figures are those of one side.
type figures struct {
	time time.Duration
	peak int64 // bytes resident
	size int64 // bytes of output
}

// target is the most that a result may be. What is zero has no limit.
type target struct {
	time      time.Duration
	mebibytes int64
	// Of Culvert's time, memory and output to the peer's.
	ratio, memoryRatio, sizeRatio float64
}

func ratio[T ~int64](ours, theirs T) float64 { return float64(ours) / float64(theirs) }

// row spells the result as a line of the table.
func (r result) row(name string, t target) string {
	ours, peer, timeRatio := r.headline, "", ""
	if ours == "" {
		ours = spellTime(r.culvert.time)
	}
	if r.peer.time > 0 {
		peer = fmt.Sprintf("%s (%s)", spellTime(r.peer.time), r.peerName)
		timeRatio = fmt.Sprintf("**%.2f**", ratio(r.culvert.time, r.peer.time))
	}
	var output []string
	if r.peer.size > 0 {
		output = append(output, fmt.Sprintf("%.0f MB, %.2f× the peer's", float64(r.culvert.size)/1e6, ratio(r.culvert.size, r.peer.size)))
	}
	if r.note != "" {
		output = append(output, r.note)
	}
	cells := []string{name, ours, peer, timeRatio, spellMemory(r.culvert.peak), spellMemory(r.peer.peak), strings.Join(output, "; "), t.judge(r)}
	return "| " + strings.Join(cells, " | ") + " |"
}

// judge lists the limits, and marks each that the result, before rounding, does not keep.
func (t target) judge(r result) string {
	var limits []string
	add := func(spelled string, limit, got float64) {
		if limit == 0 {
			return
		}
		if kept := got > 0 && got <= limit; !kept {
			spelled += " **missed**"
		}
		limits = append(limits, spelled)
	}
	add(fmt.Sprintf("ratio ≤ %g", t.ratio), t.ratio, ratio(r.culvert.time, r.peer.time))
	add("≤ "+t.time.String(), t.time.Seconds(), r.culvert.time.Seconds())
	add(fmt.Sprintf("≤ %d MiB", t.mebibytes), float64(t.mebibytes<<20), float64(r.culvert.peak))
	add(fmt.Sprintf("memory ≤ %g×", t.memoryRatio), t.memoryRatio, ratio(r.culvert.peak, r.peer.peak))
	add(fmt.Sprintf("size ≤ %g×", t.sizeRatio), t.sizeRatio, ratio(r.culvert.size, r.peer.size))
	return strings.Join(limits, ", ")
}

func spellTime(d time.Duration) string {
	if d < time.Second/2 {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func spellMemory(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
