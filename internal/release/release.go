// Package release says which build of Culvert this is.
package release

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

// next is the release that untagged commits lead to. scripts/dist reads this line.
const next = "0.1.0"

// stamp is set by scripts/dist, so that a binary has the version of its package.
var stamp string

// Version is a semantic version, such as 0.1.0 or 0.1.0-dev.20260301120000.
func Version() string {
	if stamp != "" {
		return stamp
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		return fromModule(build.Main.Version)
	}
	return fromModule("")
}

// fromModule reads the version that the Go toolchain derives from a tag or a commit.
func fromModule(version string) string {
	if !strings.HasPrefix(version, "v") {
		return next + "-dev"
	}
	if pseudo := regexp.MustCompile(`(\d{14})-[0-9a-f]{12}(\+dirty)?$`).FindStringSubmatch(version); pseudo != nil {
		return next + "-dev." + pseudo[1] + pseudo[2]
	}
	return version[1:]
}

// Commit is the commit's short name, or empty if the build was made without Git.
func Commit() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				return s.Value[:min(len(s.Value), 7)]
			}
		}
	}
	return ""
}

// Describe is the version with all that a bug report needs.
func Describe() string {
	commit := Commit()
	if commit != "" {
		commit = "commit " + commit + ", "
	}
	return fmt.Sprintf("%s (%s%s, %s/%s)", Version(), commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
