package rest

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/server/jobs"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestAJobThatWaitsForItsDatabaseLacksNoSlot(t *testing.T) {
	var down atomic.Bool
	s := newSite(t, func(o *jobs.Options, _ *Options) {
		o.MaxJobs, o.Plugins = 1, func(out io.Writer) connector.Registry {
			all := connectors.All(out)
			all.Transforms = append(all.Transforms, connector.TransformPlugin{
				Info: connector.Info{Name: "Lookup"}, New: func() connector.TransformConfig { return lookup{&down} },
			})
			return all
		}
	})
	s.run(1, streamJob, "RUNNING")
	s.run(2, hoconJob+", transform { Lookup {} }", "PENDING")
	s.get("/pending-jobs").has("pendingJobs/0/failureReason", `"RESOURCE_NOT_ENOUGH"`)
	down.Store(true)
	s.post("/stop-job", `{"jobId": 1}`)
	s.await("/pending-jobs", "pendingJobs/0/failureReason", `"SYSTEM_NOT_READY"`).has("queueSummary/lackingTaskGroups", "0", "pendingJobs/0/blockingJobIds", "[]")
	down.Store(false)
	s.awaitState(2, "FINISHED")
}

// lookup is a transform that changes nothing, and cannot be planned while its database is down.
type lookup struct{ down *atomic.Bool }

func (lookup) Declare(*option.Set) {}

func (l lookup) Plan(input []*table.Table) (connector.Transform, error) {
	if l.down.Load() {
		return nil, diag.Transient(errors.New("the database is down"))
	}
	return unchanged(input), nil
}

type unchanged []*table.Table

func (u unchanged) Tables() []*table.Table               { return u }
func (unchanged) Uses(out connector.Uses) connector.Uses { return out }

func (unchanged) Open(func(connector.BadRow) error) connector.Operator {
	return func(in table.Event, emit func(table.Event) error) error { return emit(in) }
}
