package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
)

// pack puts a job file into a submission, with the environment variables and the
// files that it refers to and no others. The job then means on a server what it means
// here, and its problems keep their lines.
func (j *jobArgs) pack(s *client.Submission) error {
	text, err := readText(j.path)
	if err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" { // a server would take it for a restore without a file
		return diag.JobUnreadable.Errorf("%q is empty", j.path).Fix("check that this is the job file")
	}
	s.Text, s.Format, s.Variables = text, formatOf(j.path), j.variables
	s.Environment, s.Includes = map[string]string{}, map[string]string{}
	var unreadable error
	recording := hocon.Options{
		Variables: j.variables,
		LookupEnv: func(name string) (string, bool) {
			value, set := os.LookupEnv(name)
			if set {
				s.Environment[name] = value
			}
			return value, set
		},
		ReadFile: func(path string) ([]byte, error) {
			key := filepath.ToSlash(path)
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(j.path), path)
			}
			text, err := readText(path)
			if err == nil {
				s.Includes[key] = text
			} else if !errors.Is(err, fs.ErrNotExist) {
				unreadable = err
			}
			return []byte(text), err
		},
	}
	// The server reports what is wrong with the text.
	job.Parse(filepath.Base(j.path), []byte(text), recording, &diag.List{})
	return unreadable
}

// readText reads a small file in any encoding that a job file may have.
func readText(path string) (string, error) {
	src, err := hocon.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, problem := hocon.Text(path, src)
	if problem != nil {
		return "", problem
	}
	return text, nil
}

func formatOf(path string) client.Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return client.JSON
	case ".sql":
		return client.SQL
	}
	return client.HOCON
}
