package dialect

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

// SchemeOf returns what follows "jdbc:" in a URL up to the next colon, and whether it starts so.
func SchemeOf(url string) (scheme string, isJDBC bool) {
	rest, isJDBC := strings.CutPrefix(strings.TrimSpace(url), "jdbc:")
	scheme, _, _ = strings.Cut(rest, ":")
	return scheme, isJDBC
}

// Serves reports whether a scheme is one of the dialect's.
func (d Dialect) Serves(scheme string) bool {
	return slices.Contains(d.Schemes, strings.ToLower(scheme))
}

// Open parses a plugin's `url`, whatever its scheme. It reports any problem at that option,
// and then returns nil.
func (d Dialect) Open(url string, s Settings, env connector.Env, options *option.Set) Server {
	s.Secret, s.Confine, s.Warn = env.Secret, env.Confine, func(warning *diag.Error) { options.Report("url", warning) }
	scheme, _ := SchemeOf(url)
	server, err := d.Parse("jdbc:"+d.Schemes[0]+strings.TrimPrefix(strings.TrimSpace(url), "jdbc:"+scheme), s)
	if err != nil {
		options.Report("url", diag.From(err, diag.BadURL))
		return nil
	}
	return server
}
