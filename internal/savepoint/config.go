package savepoint

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/s3"
)

// SeaTunnel's defaults.
const (
	defaultRetained  = 20
	defaultNamespace = "/seatunnel/checkpoint"
)

// Config is checkpoint.storage in seatunnel.yaml.
type Config struct {
	Type        string
	MaxRetained int // 0 is the default
	Plugin      map[string]string
	// DefaultDir is the folder on the local disk if no namespace is given.
	DefaultDir string
}

// Open checks the settings, and contacts nothing. It hands each secret among them
// to secret, which may be nil.
func Open(c Config, secret func(string), log *slog.Logger) (*Storage, error) {
	s := &Storage{retained: cmp.Or(c.MaxRetained, defaultRetained), log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	var err error
	s.shelf, err = c.shelf(func(value string) {
		if s.secrets.Add(value); secret != nil && value != "" {
			secret(value)
		}
	})
	if err == nil && c.MaxRetained < 0 {
		err = errors.New("max-retained must be at least 1")
	}
	if err != nil {
		return nil, diag.BadStorage.Errorf("checkpoint.storage: %s", s.secrets.Redact(err.Error()))
	}
	return s, nil
}

func (c Config) shelf(secret func(string)) (shelf, error) {
	switch strings.ToLower(c.Type) {
	case "", "localfile":
		return c.folder("")
	case "hdfs":
	case "s3", "oss":
		return nil, fmt.Errorf("for %[1]s, set type to hdfs, and storage.type in plugin-config to %[1]s", c.Type)
	default:
		return nil, fmt.Errorf("the type %q is not supported; use localfile or hdfs", c.Type)
	}
	switch kind := strings.ToLower(c.Plugin["storage.type"]); kind {
	case "", "local", "hdfs":
		address := strings.TrimSpace(c.Plugin["fs.defaultFS"])
		if kind == "hdfs" && address == "" {
			return nil, errors.New("fs.defaultFS is missing; HDFS is not supported, but file:/// means the local disk")
		}
		if kind == "local" && !strings.HasPrefix(address, "file:") {
			address = ""
		}
		return c.folder(address)
	case "s3":
		return c.bucket(kind, s3.FromS3A, secret)
	case "oss":
		return c.bucket(kind, s3.FromOSS, secret)
	default:
		return nil, fmt.Errorf("the storage.type %q is not supported; use local, s3 or oss", kind)
	}
}

// folder resolves the namespace, under the file system's address if it is relative.
func (c Config) folder(fileSystem string) (shelf, error) {
	base, err := localPath("fs.defaultFS", fileSystem)
	if err != nil {
		return nil, err
	}
	dir, err := localPath("namespace", c.Plugin["namespace"])
	switch {
	case err != nil:
		return nil, err
	case dir == "" && c.DefaultDir == "":
		return nil, errors.New("namespace is missing")
	case dir == "":
		dir = c.DefaultDir
	case !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "/"):
		dir = filepath.Join(base, dir)
	}
	dir, err = filepath.Abs(dir)
	return folder(dir), err
}

func localPath(key, address string) (string, error) {
	if rest, ok := strings.CutPrefix(address, "file:/"); ok {
		if address = strings.TrimLeft(rest, "/"); filepath.VolumeName(address) == "" {
			address = "/" + address
		}
	} else if scheme, _, ok := strings.Cut(address, "://"); ok {
		return "", fmt.Errorf("%s starts with %s://, and HDFS and other Hadoop file systems are not supported; use the local disk (file:///), or the storage.type s3 or oss", key, scheme)
	}
	return address, nil
}

func (c Config) bucket(kind string, read func(string, map[string]string) (s3.Settings, error), secret func(string)) (shelf, error) {
	address := c.Plugin[kind+".bucket"]
	if address == "" {
		return nil, fmt.Errorf("%s.bucket is missing", kind)
	}
	settings, err := read(address, c.Plugin)
	for _, value := range settings.Secrets() {
		secret(value)
	}
	if err != nil {
		return nil, err
	}
	return newBucket(kind, settings, cmp.Or(c.Plugin["namespace"], defaultNamespace))
}

// Dir returns the storage's folder on the local disk, or "" for a bucket.
func (s *Storage) Dir() string {
	dir, _ := s.shelf.(folder)
	return string(dir)
}
