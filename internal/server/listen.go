package server

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"math"
	"net"
	"strconv"

	"golang.org/x/net/netutil"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/config"
)

// maxConnections on each port leaves file descriptors for the jobs. More wait to be accepted.
const maxConnections = 2048

// door is one port that the server listens on.
type door struct {
	net.Listener
	tls *tls.Config // nil for plain HTTP
}

func (d door) address() *net.TCPAddr { return d.Addr().(*net.TCPAddr) }

func (d door) url() string {
	if d.tls != nil {
		return "https://" + d.Addr().String()
	}
	return "http://" + d.Addr().String()
}

// doors are all on the same host.
type doors []door

func (ds doors) close() {
	for _, d := range ds {
		_ = d.Close() // a server that has run has closed it already
	}
}

// listen opens the ports, unless that would leave the server unprotected.
func (o *Options) listen(log *slog.Logger) (doors, error) {
	settings := o.Config.HTTP
	first, port := o.TLS, settings.Port
	if !settings.Plain {
		first, port = cmp.Or(o.TLS, settings.TLS), settings.HTTPSPort
	}
	// The name is resolved once, so that what is judged is what is bound.
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(o.Listen, "127.0.0.1:"+strconv.Itoa(port)))
	if err != nil {
		return nil, diag.BadServerSetting.Errorf("--listen: %w", err).Fix("write it as 127.0.0.1:8080")
	}
	if !address.IP.IsLoopback() {
		if err := o.checkProtection(first != nil, log); err != nil {
			return nil, err
		}
	}
	opened, err := open(*address, settings.PortRange, first)
	if err != nil {
		return nil, err
	}
	if first != nil || settings.TLS == nil {
		return doors{opened}, nil
	}
	address.Port = settings.HTTPSPort
	secure, err := open(*address, settings.PortRange, settings.TLS)
	if err != nil {
		doors{opened}.close()
		return nil, err
	}
	return doors{opened, secure}, nil
}

// checkProtection judges a server that other machines can reach.
func (o *Options) checkProtection(encrypted bool, log *slog.Logger) error {
	var problem *diag.Error
	switch password := o.Config.HTTP.Password; {
	case password == config.DefaultPassword:
		problem = diag.Unprotected.Errorf("%s is open to other machines, and the basic authentication has SeaTunnel's default password", o.Listen).
			Fix("set http.basic-auth-password to one of your own")
	case password == "" && o.Token == "":
		problem = diag.Unprotected.Errorf("%s is open to other machines, and there is no authentication: anyone could read and write this machine's files", o.Listen).
			Fix("give --token-file, or set http.enable-basic-auth; if something else guards the address, give --allow-unauthenticated")
	case !encrypted:
		diag.Log(log, diag.Unprotected.Warnf("credentials and jobs cross the network unencrypted").Fix("give --tls-cert and --tls-key, or put a TLS proxy in front"))
		return nil
	default:
		return nil
	}
	if problem.Warning = o.Unauthenticated; !problem.Warning {
		return problem
	}
	diag.Log(log, problem)
	return nil
}

// open takes the first free port of the address's own and the next spare ones.
func open(address net.TCPAddr, spare int, secure *tls.Config) (door, error) {
	network := "tcp"
	if address.IP.To4() != nil { // or 0.0.0.0 would mean IPv6 too
		network = "tcp4"
	}
	var first error
	for last := min(address.Port+spare, math.MaxUint16); address.Port <= last; address.Port++ {
		listener, err := net.Listen(network, address.String())
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		if listener = netutil.LimitListener(listener, maxConnections); secure != nil {
			listener = tls.NewListener(listener, secure)
		}
		return door{listener, secure}, nil
	}
	return door{}, diag.ServerCannotListen.Errorf("%w", first).Fix("stop what is using it, or choose another address with --listen")
}
