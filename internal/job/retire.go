package job

import (
	"context"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Lingers reports whether the source keeps something in its upstream between runs.
func (s *Source) Lingers() bool {
	_, ok := s.Impl.(connector.Retirer)
	return ok
}

// Retire removes what the source keeps in its upstream, and returns a line for each thing removed.
func (s *Source) Retire(ctx context.Context) (removed []string, err error) {
	if retirer, ok := s.Impl.(connector.Retirer); ok {
		if removed, err = retirer.Retire(ctx); err != nil {
			err = fmt.Errorf("%s: %w", s, err)
		}
	}
	return removed, err
}
