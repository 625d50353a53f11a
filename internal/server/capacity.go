package server

import (
	"cmp"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// What the default limits allow for.
const (
	memoryPerJob  = 64 << 20
	memoryPerSlot = 16 << 20
	unknownMemory = 4 << 30
)

// Capacity bounds what runs at once. A zero follows from the machine's memory.
type Capacity struct {
	Jobs, Slots int
	Memory      int64
}

func (c Capacity) complete() Capacity {
	if c.Memory == 0 {
		c.Memory = defaultMemory()
	}
	c.Jobs = cmp.Or(c.Jobs, int(min(max(c.Memory/memoryPerJob, 4), 1024)))
	c.Slots = cmp.Or(c.Slots, max(int(c.Memory/memoryPerSlot), c.Jobs, 16))
	return c
}

// defaultMemory is GOMEMLIMIT, or four fifths of what the machine or the container has.
func defaultMemory() int64 {
	if given := debug.SetMemoryLimit(-1); given != math.MaxInt64 {
		return given
	}
	total, _ := memlimit.FromSystem() // 0 if it is unknown
	total = cmp.Or(total, unknownMemory)
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		total = min(total, limit)
	}
	return int64(total / 5 * 4)
}

// limitMemory has the collector keep the process within Memory, and returns the
// live heap beyond which it would have no room to do so.
func (c Capacity) limitMemory() int64 {
	debug.SetMemoryLimit(c.Memory)
	return c.Memory / 5 * 4
}
