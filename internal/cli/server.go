package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server"
	"github.com/culvert-sync/culvert/internal/server/config"
)

type serverArgs struct {
	daemonArgs
	config                         string
	tokenFile, cert, key, clientCA string
}

func (a *app) serverCommand() *cobra.Command {
	var args serverArgs
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run many jobs behind a REST API and a web console",
		Long: `Run many jobs behind SeaTunnel's REST API and a web console.

Whoever can submit a job can read and write this machine's files, so an address
beyond loopback needs a token or a password.

Ctrl-C or SIGTERM checkpoints the jobs, and a second one exits at once. Either way,
and after a crash, they resume at the next start.

With --temporal, workers run the jobs, and any number of servers can stand side by
side and stop without touching them.`,
		Example: `  culvert server
  culvert server --config config/seatunnel.yaml
  culvert server --listen :8443 --token-file token --tls-cert cert.pem --tls-key key.pem --allow-dir /data
  culvert server --temporal localhost:7233 --ledger postgres://culvert@localhost/culvert`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := args.check(); err != nil {
				return err
			}
			return a.serve(cmd.Context(), &args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&args.Listen, "listen", "", "listen on this `host:port` (default 127.0.0.1 and http.port, which is 8080)")
	flags.StringVarP(&args.config, "config", "c", "", "read this seatunnel.yaml `file` (default $"+config.Variable+")")
	flags.StringVar(&args.stateDir, "state-dir", "", "keep jobs and logs in this `folder` (default $"+stateDirVariable+", or the user's state folder)")
	flags.IntVar(&args.Capacity.Jobs, "max-jobs", 0, "run at most `n` jobs at once; the rest wait (default one for each 64 MiB of the memory limit)")
	flags.IntVar(&args.Capacity.Slots, "slots", 0, "run at most `n` lanes at once (default slot-service, or one for each 16 MiB)")
	flags.StringVar(&args.memory, "memory-limit", "", "stop the hungriest job before the server passes this `size`, as in 4GB (default 80% of the machine's or container's)")
	flags.DurationVar(&args.KeepFailed, "keep-failed", 30*24*time.Hour, "discard a failed batch job that nobody has restored after this `time`; 0 is never")
	flags.StringVar(&args.tokenFile, "token-file", "", "demand the token in this `file`, instead of $"+tokenVariable+" (or $"+tokenFileVariable+")")
	flags.StringVar(&args.cert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&args.key, "tls-key", "", "the PEM `file` with the certificate's key")
	flags.StringVar(&args.clientCA, "tls-client-ca", "", "demand client certificates signed by one in this PEM `file`")
	flags.StringSliceVar(&args.Hosts, "allow-host", nil, "also answer to this host `name`; may be repeated")
	flags.BoolVar(&args.Unauthenticated, "allow-unauthenticated", false, "listen beyond loopback even without a token or a password")
	args.declare(flags)
	return cmd
}

// check judges the command line by itself.
func (args *serverArgs) check() error {
	switch {
	case args.cluster.address != "" && (args.Capacity != server.Capacity{} || args.memory != ""):
		return errors.New("a cluster's server runs no jobs: give --slots and --memory-limit to the workers, and leave --max-jobs out")
	case args.KeepFailed != 0 && args.KeepFailed < time.Second:
		return errors.New("--keep-failed is a time such as 72h, or 0")
	case (args.cert == "") != (args.key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case args.clientCA != "" && args.cert == "":
		return errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	}
	return args.daemonArgs.check()
}

func (a *app) serve(ctx context.Context, args *serverArgs) error {
	tell := a.openDaemon(&args.daemonArgs)
	settings, problems := config.Load(args.config, a.secrets)
	for _, p := range problems {
		tell(p)
	}
	if settings == nil {
		return exitFailed
	}
	args.Config = settings
	err := args.readFiles(a.secrets)
	if a.secrets.Add(args.Token); err == nil {
		err = server.Run(untilSignal(ctx), args.Options)
	}
	if err != nil {
		tell(diag.From(err, diag.BadServerSetting))
		return exitFailed
	}
	return nil
}

// readFiles completes the options from the files and folders that the flags name.
func (args *serverArgs) readFiles(secrets *diag.Secrets) (err error) {
	args.tokenFile = cmp.Or(args.tokenFile, os.Getenv(tokenFileVariable))
	args.SecretFiles = []string{args.tokenFile, args.key}
	if args.StateDir, err = stateDir(args.stateDir); err != nil {
		return err
	}
	if err := args.daemonArgs.readFiles(secrets); err != nil {
		return err
	}
	if args.Token, err = readServerToken(args.tokenFile); err != nil {
		return err
	}
	args.TLS, err = args.readTLS()
	return err
}

func readServerToken(path string) (string, error) {
	token, err := readSecret(path, tokenVariable)
	_ = os.Unsetenv(tokenVariable) // so that not even --allow-env shows it to a job
	if err != nil {
		return "", diag.BadServerSetting.Errorf("--token-file: %w", err).Fix("give a file with the token as its one line")
	}
	if token = strings.TrimSpace(token); path != "" && token == "" || strings.ContainsAny(token, "\r\n") {
		return "", diag.BadServerSetting.Errorf("the token is empty, or has several lines").Fix("`openssl rand -hex 32` makes a good one")
	}
	return token, nil
}

func (args *serverArgs) readTLS() (*tls.Config, error) {
	if args.cert == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(args.cert, args.key)
	if err != nil {
		return nil, diag.BadServerSetting.Errorf("--tls-cert and --tls-key: %w", err).Fix("give a certificate and its unencrypted key, both as PEM")
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}
	if args.clientCA == "" {
		// A new certificate is no reason to drop the trust store's demand.
		if file := args.Config.HTTP.TLS; file != nil {
			c.ClientAuth, c.ClientCAs = file.ClientAuth, file.ClientCAs
		}
		return c, nil
	}
	pem, err := os.ReadFile(args.clientCA)
	if err != nil {
		return nil, diag.BadServerSetting.Errorf("--tls-client-ca: %w", err)
	}
	if c.ClientAuth, c.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool(); !c.ClientCAs.AppendCertsFromPEM(pem) {
		return nil, diag.BadServerSetting.Errorf("--tls-client-ca: %s holds no PEM certificate", args.clientCA)
	}
	return c, nil
}
