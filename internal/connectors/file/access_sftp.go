package file

import (
	"regexp"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

type sftpAccess struct{ store.Login }

func (*sftpAccess) plugin() string { return "SftpFile" }

func (a *sftpAccess) declare(s *option.Set) {
	s.String(&a.Host, "host", "The server's name or address. Required for each table.")
	s.Int(&a.Port, "port", "Its port.").Default("22").Min(1).Max(65535)
	s.String(&a.User, "user", "The user to log in as. Required for each table.")
	s.String(&a.Password, "password", "The user's password.").Secret()
	s.String(&a.KeyFile, "keyfile", "A private key on this machine, to log in with.")
	s.String(&a.Passphrase, "keyfile_passphrase", "What unlocks that key.").Secret()
	s.Strings(&a.Fingerprints, "host_key_fingerprint", "The server's key, as `SHA256:...`. Give several while it is being replaced.")
	s.String(&a.KnownHosts, "known_hosts_file", "A file of known servers, used without `host_key_fingerprint`. By default `~/.ssh/known_hosts` and `/etc/ssh/ssh_known_hosts`.")
}

func (*sftpAccess) required() []string { return []string{"host", "user"} }

var hostFingerprint = regexp.MustCompile(`^SHA256:[A-Za-z0-9+/]{43}$`)

func (a *sftpAccess) open(s *option.Set, env connector.Env) store.Store {
	sound := true
	report := func(name string, problem *diag.Error) {
		s.Report(name, problem)
		sound = false
	}
	if a.Host == "" || strings.ContainsAny(a.Host, "/@ ") {
		report("host", diag.BadOption.Errorf("host must be only a name or an address").Fix("put the rest in user, port and path"))
	}
	if a.Password == "" && a.KeyFile == "" {
		report("user", diag.MissingOption.Errorf(`SftpFile needs the option "password" or "keyfile"`))
	}
	for i, written := range a.Fingerprints {
		if a.Fingerprints[i] = strings.TrimRight(strings.TrimSpace(written), "="); !hostFingerprint.MatchString(a.Fingerprints[i]) {
			report("host_key_fingerprint", diag.BadOption.Errorf("host_key_fingerprint: %.60q is not a SHA256 fingerprint", written).
				Fix("write it as `ssh-keygen -l` shows it, starting with SHA256:"))
		}
	}
	for name, file := range map[string]string{"keyfile": a.KeyFile, "known_hosts_file": a.KnownHosts} {
		if err := env.Confine.Check(file); file != "" && err != nil {
			report(name, diag.From(err, diag.Confined))
		}
	}
	if !sound {
		return nil
	}
	a.Host, a.Limits = strings.Trim(a.Host, "[]"), env.Confine
	return store.NewSFTP(a.Login, env.Log)
}
