package rest

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"
)

// cpuMeter measures the use of the processors from one reading to the next.
type cpuMeter struct {
	mu   sync.Mutex
	self *process.Process
}

// shares returns the use by this process and by all, from 0 to 1. What the system
// does not tell is 0.
func (m *cpuMeter) shares() (own, all float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.self == nil {
		m.self = &process.Process{Pid: int32(os.Getpid())}
		_, _ = m.self.Percent(0) // starts its clock
		own, _ = m.self.CPUPercent()
	} else {
		own, _ = m.self.Percent(0)
	}
	if percents, _ := cpu.Percent(0, false); len(percents) > 0 {
		all = percents[0]
	}
	return min(1, own/100/float64(runtime.NumCPU())), all / 100
}

// physicalMemory is zero where the system does not tell.
func physicalMemory() *mem.VirtualMemoryStat {
	if m, err := mem.VirtualMemory(); err == nil {
		return m
	}
	return &mem.VirtualMemoryStat{}
}

// size writes bytes as 135.7M.
func size(bytes uint64) string {
	if bytes < 1024 {
		return strconv.FormatUint(bytes, 10)
	}
	n, unit := float64(bytes)/1024, 0
	for ; n >= 1024; unit++ {
		n /= 1024
	}
	return fmt.Sprintf("%.1f%c", n, "KMGTPE"[unit])
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func (a *api) systemInformation(r *http.Request) ([]map[string]string, error) {
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	physical, most := physicalMemory(), uint64(debug.SetMemoryLimit(-1))
	if most == math.MaxInt64 && physical.Total > 0 {
		most = physical.Total
	}
	average, err := load.Avg()
	if err != nil {
		average = &load.AvgStat{Load1: -1}
	}
	own, all := a.cpu.shares()
	host, port, _ := net.SplitHostPort(nodeOf(r))
	return []map[string]string{{
		"isMaster":               "true",
		"host":                   host,
		"port":                   port,
		"processors":             strconv.Itoa(runtime.NumCPU()),
		"physical.memory.total":  size(physical.Total),
		"physical.memory.free":   size(physical.Available),
		"swap.space.total":       size(physical.SwapTotal),
		"swap.space.free":        size(physical.SwapFree),
		"heap.memory.used":       size(heap.HeapAlloc),
		"heap.memory.free":       size(heap.HeapSys - heap.HeapAlloc),
		"heap.memory.total":      size(heap.HeapSys),
		"heap.memory.max":        size(most),
		"heap.memory.used/total": percent(float64(heap.HeapAlloc) / float64(heap.HeapSys)),
		"heap.memory.used/max":   percent(float64(heap.HeapAlloc) / float64(most)),
		"major.gc.count":         fmt.Sprint(heap.NumGC),
		"major.gc.time":          fmt.Sprintf("%dms", heap.PauseTotalNs/1e6),
		"load.process":           percent(own),
		"load.system":            percent(all),
		"load.systemAverage":     fmt.Sprintf("%.2f", average.Load1),
		"thread.count":           strconv.Itoa(runtime.NumGoroutine()),
	}}, nil
}

// thread is a goroutine.
type thread struct {
	Name  string `json:"threadName"`
	ID    int64  `json:"threadId"`
	State string `json:"threadState"`
	Stack string `json:"stackTrace"`
}

var (
	goroutineHead = regexp.MustCompile(`^goroutine (\d+) .*?\[([^],]*)`)
	threadStates  = map[string]string{
		"running": "RUNNABLE", "runnable": "RUNNABLE", "syscall": "RUNNABLE", "sleep": "TIMED_WAITING",
		"sync.Mutex.Lock": "BLOCKED", "sync.RWMutex.Lock": "BLOCKED", "sync.RWMutex.RLock": "BLOCKED",
	}
)

func threadDump(*http.Request) ([]thread, error) {
	var dump strings.Builder
	err := pprof.Lookup("goroutine").WriteTo(&dump, 2)
	var threads []thread
	for text := range strings.SplitSeq(dump.String(), "\n\n") {
		head, stack, _ := strings.Cut(text, "\n")
		if match := goroutineHead.FindStringSubmatch(head); match != nil {
			id, _ := strconv.ParseInt(match[1], 10, 64) // it is digits
			threads = append(threads, thread{"goroutine-" + match[1], id, cmp.Or(threadStates[match[2]], "WAITING"), stack})
		}
	}
	return threads, err
}

type runningThread struct {
	Name string `json:"threadName"`
	// Origin is the function that started it.
	Origin string `json:"classLoader"`
}

func runningThreads(r *http.Request) ([]runningThread, error) {
	dump, err := threadDump(r)
	threads := make([]runningThread, len(dump))
	for i, t := range dump {
		_, creator, _ := strings.Cut(t.Stack, "\ncreated by ")
		creator, _, _ = strings.Cut(creator, " in goroutine")
		threads[i] = runningThread{t.Name, cmp.Or(creator, "main")}
	}
	return threads, err
}
