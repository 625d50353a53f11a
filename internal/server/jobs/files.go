package jobs

import (
	"io/fs"
	"path/filepath"

	"github.com/culvert-sync/culvert/internal/hocon"
)

// files adds what came with a job to what the server lets every job read.
func (r request) files(allowed hocon.Options) hocon.Options {
	files := allowed
	files.Variables = r.Variables
	if len(r.Environment) > 0 {
		files.LookupEnv = func(name string) (string, bool) {
			if value, sent := r.Environment[name]; sent || allowed.LookupEnv == nil {
				return value, sent
			}
			return allowed.LookupEnv(name)
		}
	}
	if len(r.Includes) > 0 || r.Includes != nil && allowed.ReadFile == nil {
		files.ReadFile = func(path string) ([]byte, error) {
			if text, sent := r.Includes[filepath.ToSlash(path)]; sent {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		}
	}
	return files
}
