package client

// Filter selects jobs.
type Filter struct {
	// States is all if empty. Here and in an [Overview], Running stands for every
	// state between Pending and the job's end.
	States []State
	// Oldest puts first the job whose state changed longest ago, instead of the newest job.
	Oldest bool
	Offset int
	Limit  int // none if 0
}

// JobList is one page of jobs.
type JobList struct {
	Jobs  []Job `json:"jobs"`
	Total int   `json:"total"` // on all pages
}

// Overview sums up a server.
type Overview struct {
	Version   string        `json:"version"`
	Jobs      map[State]int `json:"jobs"`
	Slots     int           `json:"slots"` // one runs one lane
	FreeSlots int           `json:"freeSlots"`
	// Workers is set only on a cluster, where it may be empty. The slots are then theirs.
	Workers []Worker `json:"workers,omitzero"`
}
