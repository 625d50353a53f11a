package option

import "github.com/culvert-sync/culvert/internal/diag"

// ReportingTo returns the decoded set with another list for its problems, so that
// options can be tested again while the job runs.
func (s *Set) ReportingTo(problems *diag.List) *Set {
	again := *s
	again.scope.Problems = problems
	return &again
}
