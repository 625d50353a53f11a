package file

import (
	"crypto/sha256"
	"hash/maphash"
	"strconv"
)

// memory is the files that a watcher knows in one folder.
type memory struct {
	known map[pathKey]knownFile
	tells map[int]int // of how many of them each split does
	// doubtful are the splits that are read, and may tell of none by now.
	doubtful map[int]bool
}

func newMemory() memory {
	return memory{known: map[pathKey]knownFile{}, tells: map[int]int{}, doubtful: map[int]bool{}}
}

// pathKey and knownFile are digests, since a job may live to see millions of files.
type (
	pathKey   [16]byte
	knownFile struct {
		stamp uint64
		split int32 // that tells of it, or noSplit
		read  bool
	}
)

const noSplit = -1

var stampSeed = maphash.MakeSeed()

func digestOf(f listed) (pathKey, uint64) {
	sum := sha256.Sum256([]byte(f.Path))
	return pathKey(sum[:]), maphash.Comparable(stampSeed, f.identity())
}

// remember notes a file that a split tells of.
func (m *memory) remember(file listed, read bool, split int) {
	m.forget(file)
	key, stamp := digestOf(file)
	m.known[key] = knownFile{stamp, int32(split), read}
	m.tells[split]++
}

// skip notes a file that is not to be read as it now is. That is not stored: the next
// watcher comes to the same conclusion.
func (m *memory) skip(file listed) {
	key, _ := digestOf(file)
	split := noSplit
	if before, ok := m.known[key]; ok {
		split = int(before.split)
	}
	m.remember(file, false, split)
}

func (m *memory) forget(file listed) {
	key, _ := digestOf(file)
	m.forgetKey(key)
}

// forgetGone forgets the files that were read and are not among these. Whoever took one
// away, perhaps a watcher that then crashed, the next of its name is new.
func (m *memory) forgetGone(files []listed) {
	present := make(map[pathKey]bool, len(files))
	for _, file := range files {
		key, _ := digestOf(file)
		present[key] = true
	}
	for key, known := range m.known {
		if known.read && !present[key] {
			m.forgetKey(key)
		}
	}
}

func (m *memory) forgetKey(key pathKey) {
	before, ok := m.known[key]
	if delete(m.known, key); !ok {
		return
	}
	split := int(before.split)
	if m.tells[split]--; m.tells[split] == 0 && split != noSplit {
		delete(m.tells, split)
		m.doubtful[split] = true
	}
}

// takeSpent returns the splits that have come to tell of no file.
func (m *memory) takeSpent() (ids []string) {
	for split := range m.doubtful {
		if m.tells[split] == 0 {
			ids = append(ids, strconv.Itoa(split))
		}
	}
	clear(m.doubtful)
	return ids
}
