package client

// Format is the language of a job's text.
type Format string

// The formats.
const (
	HOCON Format = "hocon"
	JSON  Format = "json"
	SQL   Format = "sql"
)

// Submission asks for a job to be run.
type Submission struct {
	// ID is 0 for a new id. Submitting an id that has not ended does nothing.
	ID ID `json:"id,omitempty"`
	// Name overrides the text's job.name.
	Name      string            `json:"name,omitempty"`
	Format    Format            `json:"format,omitempty"` // HOCON if empty
	Text      string            `json:"text,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	// Environment holds the environment variables that the text refers to.
	Environment map[string]string `json:"environment,omitempty"`
	// Includes holds the text of the files that the job includes, by their paths from
	// the job's folder, with forward slashes. If it has any, no other file exists.
	Includes map[string]string `json:"includes,omitzero"`
	// Restore resumes the job of this id from its state, which must exist. Without
	// Text, the job is as it was last submitted.
	Restore bool `json:"restore,omitempty"`
	// From starts a new job from the state of another, which must have ended.
	From ID `json:"from,omitempty"`
	// Resnapshot names captured tables that a restored job reads afresh.
	Resnapshot []string `json:"resnapshot,omitempty"`
}

// Verdict is the outcome of checking a job.
type Verdict struct {
	Valid    bool      `json:"valid"`
	Problems []Problem `json:"problems"`
	Graph    []Vertex  `json:"graph,omitempty"`
}
