package mysql

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container or Windows may have no zone files

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

// param takes a parameter's value. If that is wrong, it says what would be right.
type param func(s *server, value string) (wanted string)

var params = map[string]param{
	"user":                             text(func(s *server) *string { return &s.user }),
	"password":                         text(func(s *server) *string { return &s.password }),
	"database":                         text(func(s *server) *string { return &s.database }),
	"dbname":                           text(func(s *server) *string { return &s.database }),
	"localSocket":                      func(s *server, v string) string { s.hosts = []host{{"unix", v}}; return "" },
	"connectTimeout":                   millis(func(s *server) *time.Duration { return &s.connectTimeout }),
	"socketTimeout":                    millis(func(s *server) *time.Duration { return &s.socketTimeout }),
	"useCompression":                   flag(func(s *server, on bool) { s.compress = on }),
	"sessionVariables":                 setSessionVariables,
	"serverTimezone":                   setZone,
	"connectionTimeZone":               setZone,
	"timezone":                         setZone,
	"forceConnectionTimeZoneToSession": flag(func(s *server, on bool) { s.forceZone = on }),
	"zeroDateTimeBehavior":             setZeroDates,
	"tinyInt1isBit":                    flag(func(s *server, on bool) { s.narrowInts = s.narrowInts && on }),

	"sslMode":                      setSSLMode,
	"useSSL":                       flag(func(s *server, on bool) { s.security.use = &on }),
	"requireSSL":                   flag(func(s *server, on bool) { s.security.require = on }),
	"verifyServerCertificate":      flag(func(s *server, on bool) { s.security.verify, s.security.trustAny = on, !on }),
	"trustServerCertificate":       flag(func(s *server, on bool) { s.security.trustAny = on }),
	"serverSslCert":                file(func(s *server) *string { return &s.security.Roots }),
	"sslCa":                        file(func(s *server) *string { return &s.security.Roots }),
	"trustCertificateKeyStoreUrl":  file(func(s *server) *string { return &s.security.Roots }),
	"trustStore":                   file(func(s *server) *string { return &s.security.Roots }),
	"sslCert":                      file(func(s *server) *string { return &s.security.Cert }),
	"clientCertificateKeyStoreUrl": file(func(s *server) *string { return &s.security.Cert }),
	"keyStore":                     file(func(s *server) *string { return &s.security.Cert }),
	"sslKey":                       file(func(s *server) *string { return &s.security.Key }),
}

// harmlessParams tune the Java drivers, or ask for what Culvert does anyway. The
// ones for LOAD DATA LOCAL are among them: it never reads a file for the server.
var harmlessParams = strings.Fields(`
	allowLoadLocalInfile allowLoadLocalInfileInPath allowLocalInfile allowMultiQueries allowPublicKeyRetrieval allowUrlInLocalInfile
	alwaysSendSetIsolation autoDeserialize autoReconnect autoReconnectForPools autocommit cacheCallableStmts cachePrepStmts
	cacheResultSetMetadata cacheServerConfiguration characterEncoding characterSetResults clientCertificateKeyStorePassword
	clientCertificateKeyStoreType connectionAttributes connectionCollation createDatabaseIfNotExist defaultFetchSize
	disableSslHostnameVerification dontTrackOpenResources dumpQueriesOnException elideSetAutoCommits enabledSslProtocolSuites enabledTLSProtocols failOverReadOnly
	initialTimeout interactiveClient jdbcCompliantTruncation keyStorePassword keyStoreType logger logSlowQueries maintainTimeStats
	maxAllowedPacket maxReconnects netTimeoutForStreamingResults noAccessToProcedureBodies noDatetimeStringSync nullCatalogMeansCurrent
	nullDatabaseMeansCurrent nullNamePatternMatchesAll permitMysqlScheme pinGlobalTxToPhysicalConnection prepStmtCacheSize
	prepStmtCacheSqlLimit preserveInstants profileSQL queriesBeforeRetrySource remarks retriesAllDown rewriteBatchedStatements
	secondsBeforeRetrySource sendFractionalSeconds tcpKeepAlive tcpNoDelay tcpRcvBuf tcpSndBuf tlsVersions transformedBitIsBoolean
	trustCertificateKeyStorePassword trustCertificateKeyStoreType trustStorePassword trustStoreType useAffectedRows useBatchMultiSend
	useBulkStmts useBulkStmtsForInserts useConfigs useCursorFetch useInformationSchema useJDBCCompliantTimezoneShift useLegacyDatetimeCode
	useLocalSessionState useLocalTransactionState useOldAliasMetadataBehavior usePipelineAuth useServerPrepStmts useTimezone useUnicode yearIsDateType`)

// refusedParams would change where the connection goes, or who logs in.
var refusedParams = strings.Fields("socketFactory socksProxyHost pipe namedPipePath credentialType password2 password3 initSql")

// set takes one parameter. Names are matched in any case, and with or without hyphens.
func (s *server) set(p option.Entry, warn func(*diag.Error)) error {
	key := strings.NewReplacer("-", "", "_", "").Replace(strings.TrimPrefix(p.Key, "amp;")) // as pasted from XML
	is := func(name string) bool { return strings.EqualFold(name, key) }
	names := slices.Sorted(maps.Keys(params))
	switch at := slices.IndexFunc(names, is); {
	case at >= 0:
		if wanted := params[names[at]](s, p.Value); wanted != "" {
			return diag.BadURL.Errorf("the URL's %s cannot be %.60q", names[at], p.Value).Fix("%s", wanted)
		}
	case slices.ContainsFunc(refusedParams, is):
		return diag.NotSupported.Errorf("the URL's parameter %s is not supported yet", p.Key).Fix("connect by host and port, or by localSocket, with one password")
	case !slices.ContainsFunc(harmlessParams, is):
		warn(diag.UnknownOption.Warnf("the URL's parameter %.40q is unknown, and has no effect", p.Key).Suggest(p.Key, append(names, harmlessParams...)))
	}
	return nil
}

func text(field func(*server) *string) param {
	return func(s *server, value string) string {
		*field(s) = value
		return ""
	}
}

func flag(set func(*server, bool)) param {
	return func(s *server, value string) string {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "yes", "1", "":
			set(s, true)
		case "false", "no", "0":
			set(s, false)
		default:
			return "write true or false"
		}
		return ""
	}
}

func millis(field func(*server) *time.Duration) param {
	return func(s *server, value string) string {
		n, err := strconv.ParseUint(value, 10, 32)
		if err != nil {
			return "write a number of milliseconds"
		}
		*field(s) = time.Duration(n) * time.Millisecond
		return ""
	}
}

// word folds the spellings of a choice: convertToNull, CONVERT_TO_NULL.
func word(value string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(value))
}

func setZeroDates(s *server, value string) string {
	policy, ok := map[string]zeroDates{"exception": refuseZeroDates, "converttonull": nullZeroDates, "round": roundZeroDates}[word(value)]
	if s.zeroDates = policy; !ok {
		return "write EXCEPTION, CONVERT_TO_NULL or ROUND"
	}
	return ""
}

// setSessionVariables takes assignments that commas or semicolons separate.
func setSessionVariables(s *server, value string) string {
	list := []byte(value)
	for i, c := range []byte(mask(value, true, false)) {
		if c == ';' {
			list[i] = ','
		}
	}
	s.sessionVariables = strings.Trim(string(list), ", ")
	return ""
}

// zoneOffset also takes a space for the plus sign, which is what one becomes that
// is not percent-encoded.
var zoneOffset = regexp.MustCompile(`(?i)^(?:GMT|UTC|UT)?([-+ ])(\d\d?)(?::?([0-5]\d))?$`)

// javaZones has the abbreviations that Java knows and that are common in URLs.
var javaZones = map[string]string{
	"Z": "UTC", "UTC": "UTC", "GMT": "UTC", "CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "IST": "Asia/Kolkata",
	"PST": "America/Los_Angeles", "CST": "America/Chicago", "AET": "Australia/Sydney", "LOCAL": "Local",
}

func setZone(s *server, value string) string {
	const wanted = "write a zone such as UTC, Asia/Shanghai or GMT%2B8"
	if parts := zoneOffset.FindStringSubmatch(value); parts != nil {
		east := digits([]byte(parts[2]))*3600 + digits([]byte(parts[3]))*60
		if east > 18*3600 {
			return wanted
		}
		if parts[1] == "-" {
			east = -east
		}
		s.zone = time.FixedZone(value, east)
		return ""
	}
	name, isShort := javaZones[strings.ToUpper(value)]
	if !isShort {
		name = strings.ReplaceAll(value, " ", "+") // Etc/GMT+8
	}
	var err error
	if slices.Contains([]string{"server", "auto", "disabled"}, word(value)) {
		s.zone = nil
	} else if s.zone, err = time.LoadLocation(name); err != nil {
		return wanted
	}
	return ""
}
