package tail

// identity tells a file from all others, whatever its name. Where the system
// knows when a file was made, that stands in for the device: it tells a reused
// inode from its last owner, and it survives a mount that renumbers devices.
type identity struct {
	Device uint64 `json:"device,omitempty"`
	Inode  uint64 `json:"inode"`
	Birth  int64  `json:"birth,omitempty"` // Unix nanoseconds
}

func newIdentity(device, inode uint64, birth int64) identity {
	if birth > 0 {
		return identity{Inode: inode, Birth: birth}
	}
	return identity{Device: device, Inode: inode}
}

// entry is what one look at a file showed.
type entry struct {
	path     string
	id       identity
	size     int64
	modified int64 // Unix nanoseconds
	regular  bool
	dir      bool
	deleted  bool // seen only through an open file
}
