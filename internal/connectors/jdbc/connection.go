package jdbc

import (
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// connection holds the options that the source and the sink share.
type connection struct {
	options  *option.Set
	url      string
	kind     string
	settings dialect.Settings
}

func (c *connection) Declare(s *option.Set) {
	c.options = s
	s.String(&c.url, "url", "The JDBC URL. Its prefix chooses the database.").Alias("base-url").Required()
	s.Harmless("driver", "Culvert has its own drivers.")
	s.String(&c.settings.User, "username", "The user to log in as.").Alias("user")
	s.String(&c.settings.Password, "password", "That user's password.").Secret()
	s.Map(&c.settings.Properties, "properties", "More parameters, as in the URL. They outrank it.")
	s.String(&c.kind, "dialect", "The kind of database, for a URL whose prefix does not tell.")
	s.Duration(&c.settings.ConnectTimeout, time.Millisecond, "connect_timeout_ms", "The longest wait for a connection; 30000 if neither this nor the URL says.").Min(0)
	s.Duration(&c.settings.SocketTimeout, time.Millisecond, "socket_timeout_ms", "The longest wait for a reply; 0 is no limit.").Min(0)
	s.Harmless("connection_check_timeout_sec", "A dead connection is found when it is used.")
	s.Unsupported("compatible_mode", "")
	s.Unsupported("use_kerberos", "false")
	for _, name := range []string{"kerberos_principal", "kerberos_keytab_path", "krb5_path"} {
		s.Harmless(name, "Used only with `use_kerberos`.")
	}
}

// server parses the URL and returns the server with its dialect's name. It reports
// any problem, and then returns nil. Use adjusts the settings first.
func (c *connection) server(dialects []dialect.Dialect, env connector.Env, use func(*dialect.Settings)) (dialect.Server, string) {
	scheme, isJDBC := dialect.SchemeOf(c.url)
	var prefixes []string
	for _, d := range dialects {
		prefixes = append(prefixes, "jdbc:"+strings.Join(d.Schemes, ":, jdbc:")+":")
	}
	chosen := slices.IndexFunc(dialects, func(d dialect.Dialect) bool {
		if c.kind == "" {
			return d.Serves(scheme)
		}
		return slices.ContainsFunc(append([]string{d.Name}, d.Aliases...), func(name string) bool { return strings.EqualFold(name, c.kind) })
	})
	var problem *diag.Error
	switch {
	case !isJDBC:
		problem = diag.BadURL.Errorf("the URL does not start with jdbc:")
	case chosen < 0 && c.kind != "":
		problem = diag.NotSupported.Errorf("the dialect %q is not supported yet", c.kind)
	case chosen < 0:
		problem = diag.NotSupported.Errorf("jdbc:%.20s databases are not supported yet", scheme)
	}
	if problem != nil {
		c.options.Report("url", problem.Fix("a URL starts with %s", strings.Join(prefixes, ", ")))
		return nil, ""
	}

	settings, d := c.settings, dialects[chosen]
	use(&settings)
	return d.Open(c.url, settings, env, c.options), d.Name
}

// PlaceOf is the [connector.Place] path of a resolved table.
func PlaceOf(server dialect.Server, name table.ID) string {
	if file := server.File(); file != "" {
		return localpath.Real(file) + "/" + name.Name
	}
	// The address without the URL's database, which the name has.
	address, _, _ := strings.Cut(strings.Replace(server.String(), "://", " ", 1), "/")
	return strings.Replace(address, " localhost:", " 127.0.0.1:", 1) + "/" + strings.ReplaceAll(name.String(), "/", "%2F")
}
