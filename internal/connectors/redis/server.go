// Package redis is the Redis source and sink, for one server or a cluster.
//
// go-redis speaks the protocol, one connection at a time. Its pools and its cluster
// client are not used, because they reconnect and send commands again by themselves,
// which would repeat pushes, slip past the fence, and carry a SCAN cursor to another process.
package redis

import (
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/tlsconf"
)

const name = "Redis"

// ownPrefix starts the names of the keys and connections that a sink keeps for itself.
const ownPrefix = "culvert:lane:"

type dataType string

const (
	keyType    dataType = "key" // another name for stringType
	stringType dataType = "string"
	hashType   dataType = "hash"
	listType   dataType = "list"
	setType    dataType = "set"
	zsetType   dataType = "zset"
)

func declareType(s *option.Set, into *dataType, help string) *option.Option {
	s.Check(func() {
		if *into == keyType {
			*into = stringType
		}
	})
	return option.Enum(s, into, "data_type", help+" `key` means `string`.", keyType, stringType, hashType, listType, setType, zsetType)
}

type mode string

const (
	singleMode  mode = "single"
	clusterMode mode = "cluster"
)

// server is the way to a server or a cluster.
type server struct {
	mode           mode
	host           string
	port           int
	nodes          []string
	user, password string
	db             int
	connectTimeout time.Duration
	replyTimeout   time.Duration
	tlsOptions     tlsconf.Options

	tls *tls.Config // nil for plain TCP
}

func (c *server) declare(s *option.Set) {
	option.Enum(s, &c.mode, "mode", "One server, or a Redis Cluster.", singleMode, clusterMode).Default(string(singleMode))
	s.String(&c.host, "host", "The server. It is required in `single` mode.")
	s.Int(&c.port, "port", "The server's port.").Default("6379").Min(1).Max(65535)
	s.Strings(&c.nodes, "nodes", "Some nodes of the cluster, each as `host:port`. It is required in `cluster` mode.")
	s.String(&c.user, "user", "The ACL user.")
	s.String(&c.password, "auth", "The password.").Secret()
	s.Int(&c.db, "db_num", "The database. A cluster has only 0.").Default("0").Min(0)
	s.Duration(&c.connectTimeout, time.Millisecond, "connect_timeout_ms", "How long a connection may take to open.").Default("10000").Min(1)
	s.Duration(&c.replyTimeout, time.Millisecond, "socket_timeout_ms", "How long a pipeline may take to be sent, and to be answered.").Default("60000").Min(1)
	c.tlsOptions.Declare(s)
	s.Check(func() { c.check(s) })
}

func (c *server) check(s *option.Set) {
	if c.mode == singleMode {
		if c.host == "" {
			s.Report("host", diag.MissingOption.Errorf("%s needs host", name).Fix("add host, or mode = cluster with nodes"))
		}
		return
	}
	if len(c.nodes) == 0 {
		s.Report("nodes", diag.MissingOption.Errorf("mode = cluster needs nodes").Fix(`add nodes = ["host:6379"]`))
	}
	for _, node := range c.nodes {
		if _, _, err := net.SplitHostPort(node); err != nil {
			s.Report("nodes", diag.BadOption.Errorf("nodes: %q is not host:port", node).Fix("write it as in \"redis-1:6379\""))
		}
	}
	if c.db != 0 {
		s.Report("db_num", diag.IgnoredOption.Warnf("db_num has no effect on a cluster, which has one database").Fix("remove it"))
		c.db = 0
	}
}

func (c *server) loadTLS(env connector.Env) (err error) {
	if c.tlsOptions.Wanted() && !env.Offline {
		c.tls, err = c.tlsOptions.Config("", env.Confine)
	}
	return err
}

// seeds returns the addresses that the job names.
func (c *server) seeds() []string {
	if c.mode == clusterMode {
		return c.nodes
	}
	return []string{net.JoinHostPort(c.host, strconv.Itoa(c.port))}
}

// replied reports whether err is a reply of the server that starts with one of the prefixes.
func replied(err error, prefixes ...string) bool {
	if err == nil {
		return false
	}
	reply, ok := errors.AsType[goredis.Error](err)
	for _, prefix := range prefixes {
		if ok && strings.HasPrefix(reply.Error(), prefix) {
			return true
		}
	}
	return false
}

// forbidden reports whether the user may not run a command, or the server lacks it.
func forbidden(err error) bool {
	return replied(err, "NOPERM", "ERR unknown command", "ERR unknown subcommand", "ERR Unknown subcommand", "ERR Unsupported")
}

// explain describes the error of a command. What says where it went.
func explain(what string, err error) error {
	switch {
	case !replied(err, ""):
		return tlsconf.Failure(what, err)
	case replied(err, "NOAUTH", "WRONGPASS", "ERR AUTH", "ERR invalid password", "ERR Client sent AUTH", "DENIED"):
		return diag.ConnectFailed.Errorf("%s: %w", what, err).Fix("check user and auth")
	case replied(err, "NOPERM"):
		return diag.AccessDenied.Errorf("%s: %w", what, err).Fix("grant the command and the key with ACL SETUSER")
	case replied(err, "MOVED", "ASK"):
		return codeRedisRefused.Errorf("%s: %w", what, err).Fix("the server is part of a cluster; set mode = cluster and nodes")
	case replied(err, "ERR This instance has cluster support disabled"):
		return codeRedisRefused.Errorf("%s: %w", what, err).Fix("set mode = single and host")
	case replied(err, "LOADING", "BUSY ", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "READONLY", "NOREPLICAS", "OOM", "MISCONF", "ERR max number of clients"):
		return diag.Transient(codeRedisRefused.Errorf("%s: %w", what, err))
	}
	return codeRedisRefused.Errorf("%s: %w", what, err)
}
