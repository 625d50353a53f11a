package mysql

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

const (
	defaultPort           = "3306"
	defaultConnectTimeout = 30 * time.Second
)

var (
	// The drivers' ways to choose among hosts all become "the first that answers".
	urlPrefix = regexp.MustCompile(`(?i)^jdbc:mysql:(?:(?:loadbalance|load-balance|replication|sequential|failover|aurora):)?//`)
	// hostPassword matches a password among the properties of one host.
	hostPassword = regexp.MustCompile(`(?i)password\s*=([^,()]*)`)
	hostName     = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL\pN_.:%-]*$`)
	})
)

func badURL(problem string) error {
	return diag.BadURL.Errorf("%s", problem).Fix("write jdbc:mysql://host:3306/database?name=value&name=value")
}

// parse reads a URL of Connector/J or of MariaDB's driver.
func parse(text string, settings dialect.Settings) (dialect.Server, error) {
	place, query, _ := strings.Cut(text, "?")
	own, paramsErr := dialect.URLParams(query, settings)
	prefix := urlPrefix.FindString(place)
	place, entries := takeLogin(place[len(prefix):], settings.Secret)
	for _, match := range hostPassword.FindAllStringSubmatch(place, -1) {
		settings.Secret(match[1])
		settings.Secret(unescape(match[1]))
	}
	if prefix == "" {
		return nil, badURL("the URL has no // before its host")
	}
	if paramsErr != nil {
		return nil, paramsErr
	}

	s := &server{mapping: mapping{narrowInts: settings.NarrowInts, native: settings.Native, writing: settings.Writing}, readOnly: settings.ReadOnly}
	s.security.Confine = settings.Confine
	hosts := splitOutside(place, '/')
	s.database = unescape(strings.TrimSuffix(strings.Join(hosts[1:], "/"), "/"))
	if strings.ContainsAny(s.database, "&;") && strings.Contains(s.database, "=") {
		return nil, badURL("the URL's parameters do not start with ?")
	}
	for _, one := range splitOutside(strings.NewReplacer("[(", "(", ")]", ")").Replace(hosts[0]), ',') {
		h, more, err := parseHost(strings.TrimSpace(one))
		if err != nil {
			return nil, err
		}
		s.hosts, entries = append(s.hosts, h), append(entries, more...)
	}
	for _, p := range append(entries, own...) {
		if err := s.set(p, settings.Warn); err != nil {
			return nil, err
		}
	}
	s.user, s.password = cmp.Or(settings.User, s.user), cmp.Or(settings.Password, s.password)
	s.connectTimeout = cmp.Or(settings.ConnectTimeout, s.connectTimeout, defaultConnectTimeout)
	s.socketTimeout = cmp.Or(settings.SocketTimeout, s.socketTimeout)
	if err := s.security.settle(); err != nil {
		return nil, err
	}
	return s, nil
}

// takeLogin removes user:password@ from before the hosts.
func takeLogin(place string, secret func(string)) (string, []option.Entry) {
	at := strings.LastIndexByte(place, '@')
	user, password, hasPassword := strings.Cut(place[:max(at, 0)], ":")
	if at < 0 || strings.Contains(user, "(") || !hasPassword && strings.Contains(user, "/") {
		return place, nil
	}
	secret(password)
	secret(unescape(password))
	return place[at+1:], []option.Entry{{Key: "user", Value: unescape(user)}, {Key: "password", Value: unescape(password)}}
}

// unescape decodes percent signs, and keeps text in which one starts no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// splitOutside splits text at each separator that is not inside round brackets.
func splitOutside(text string, separator byte) (parts []string) {
	from, depth := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == separator && depth <= 0:
			parts, from = append(parts, text[from:i]), i+1
		}
	}
	return append(parts, text[from:])
}

// parseHost reads host:port, [v6]:port, (host=h,port=p) or address=(host=h)(port=p).
// The last two may hold other parameters, which then count for all hosts.
func parseHost(text string) (_ host, more []option.Entry, _ error) {
	name, port := strings.Trim(text, "[]"), ""
	if pairs := strings.TrimPrefix(text, "address="); strings.HasPrefix(pairs, "(") {
		name = ""
		for pair := range strings.FieldsFuncSeq(pairs, func(r rune) bool { return strings.ContainsRune("(),", r) }) {
			key, value, _ := strings.Cut(pair, "=")
			switch key, value = strings.TrimSpace(key), unescape(strings.TrimSpace(value)); strings.ToLower(key) {
			case "host":
				name = strings.Trim(value, "[]")
			case "port":
				port = value
			case "", "type", "protocol":
			default:
				more = append(more, option.Entry{Key: key, Value: value})
			}
		}
	} else if h, p, err := net.SplitHostPort(text); err == nil {
		name, port = h, p
	}
	if n, err := strconv.ParseUint(cmp.Or(port, defaultPort), 10, 16); err != nil || n == 0 {
		return host{}, nil, badURL("the URL's port is not a number from 1 to 65535")
	}
	if address, _, _ := strings.Cut(name, "%"); !hostName().MatchString(name) || strings.Contains(name, ":") && net.ParseIP(address) == nil {
		return host{}, nil, badURL("the URL's host is not a name or an address")
	}
	return host{"tcp", net.JoinHostPort(cmp.Or(name, "localhost"), cmp.Or(port, defaultPort))}, more, nil
}
