package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
)

// jobID is a flag that is always decimal: a scheduler's 0301 is not octal.
type jobID int64

func (id *jobID) Type() string   { return "id" }
func (id *jobID) String() string { return strconv.FormatInt(int64(*id), 10) }

func (id *jobID) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return errors.New("a job id is a whole number from 1 up")
	}
	*id = jobID(n)
	return nil
}

// oneID makes a command take the id of a job.
func oneID(id *client.ID) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give the id of one job")
		}
		return (*jobID)(id).Set(args[0])
	}
}
