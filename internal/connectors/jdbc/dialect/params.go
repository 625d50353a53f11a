package dialect

import (
	"net/url"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

// URLParams returns the parameters in what follows a URL's "?", decoded, and then
// the job's properties, so that of two with one name the later counts. It first
// reports as secret the value of each whose name speaks of a password.
func URLParams(query string, s Settings) ([]option.Entry, error) {
	var params []option.Entry
	var err error
	afterSecret := false
	for pair := range strings.SplitSeq(query, "&") {
		key, raw, hasValue := strings.Cut(pair, "=")
		if afterSecret = isSecret(key) || afterSecret && !hasValue; afterSecret && !hasValue {
			s.Secret(key) // the rest of a password whose & was not escaped
		}
		if key = strings.TrimSpace(key); key == "" {
			continue
		}
		if isSecret(key) {
			s.Secret(raw)
		}
		value, bad := url.QueryUnescape(raw)
		if bad != nil {
			err = diag.BadURL.Errorf("the URL's parameter %.40q has a %% that starts no escape", key).Fix("write a percent sign as %%25")
		}
		params = append(params, option.Entry{Key: key, Value: value})
	}
	params = append(params, s.Properties...)
	for _, p := range params {
		if isSecret(p.Key) {
			s.Secret(p.Value)
		}
	}
	return params, err
}

func isSecret(key string) bool {
	key = strings.ToLower(key)
	return strings.HasSuffix(key, "password") || key == "pwd" || key == "passwd"
}
