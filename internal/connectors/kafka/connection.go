package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/retry"
)

// connection is the way to one cluster.
type connection struct {
	servers []string
	*properties
	limits *confine.Limits
}

func (c *connection) Declare(s *option.Set) {
	s.Strings(&c.servers, "bootstrap.servers", "Some of the brokers, as `host:port`, separated by commas.").Required()
	option.Object(s, &c.properties, "kafka.config", "The Java client's properties.")
	s.Check(func() {
		for i, server := range c.servers {
			server = strings.TrimSpace(server)
			if _, rest, named := strings.Cut(server, "://"); named { // Java passes over a listener's name
				server = rest
			}
			if _, _, err := net.SplitHostPort(server); err != nil {
				s.Report("bootstrap.servers", diag.BadOption.Errorf("%q is not a broker's address", server).Fix("write host:port, such as kafka1:9092"))
			}
			c.servers[i] = server
		}
		if len(c.servers) == 0 {
			s.Report("bootstrap.servers", diag.BadOption.Errorf("bootstrap.servers is empty").Fix("write host:port, such as kafka1:9092"))
		}
		if c.properties == nil {
			c.properties = new(properties)
			option.Decode(&hocon.Value{Kind: hocon.Object}, option.Scope{Problems: new(diag.List)}, c.properties)
		}
	})
}

// plan binds the connection to its job.
func (c *connection) plan(env connector.Env) {
	c.limits = env.Confine
	env.Secret(c.login.password)
}

// client is a connection's client, with the requests that it has no methods for.
type client struct {
	*kgo.Client
	*connection
}

// open makes a client. It connects at its first request.
func (c *connection) open(more ...kgo.Opt) (*client, error) {
	// These versions name topics instead of giving their ids, and keep transactions to the
	// protocol in which a client adds its marker's group itself.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 8)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 7)
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	options := []kgo.Opt{
		kgo.SeedBrokers(c.servers...), kgo.ClientID(c.clientID), kgo.MaxVersions(versions), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(min(c.requestTimeout, 15*time.Minute)), kgo.RetryBackoffFn(retry.Policy{}.Wait), kgo.RequestRetries(4),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.BrokerMaxReadBytes(largestFetch), kgo.BrokerMaxWriteBytes(int32(max(100<<20, 2*c.maxRequest))),
	}
	if c.encrypts() {
		config, err := c.tls(c.limits)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if c.logsIn() {
		options = append(options, kgo.SASL(c.sasl()))
	}
	made, err := kgo.NewClient(append(options, more...)...)
	if err != nil {
		return nil, diag.BadOption.Errorf("the Kafka client refuses its settings: %w", err).Fix("check kafka.config")
	}
	return &client{made, c}, nil
}

// try runs a request under the shared retry policy. The client has by then retried a
// dropped connection itself, so only a broker's passing refusal is tried again.
func (c *client) try(ctx context.Context, what string, request func() error) error {
	var last error
	_ = retry.Policy{Attempts: 7}.Do(ctx, what, func() error {
		if last = request(); kerr.IsRetriable(last) || errors.Is(last, kerr.ConcurrentTransactions) {
			return diag.Transient(last)
		}
		return nil
	})
	if last != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.explain(what, last)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// explain gives an error of the client its code, and marks it if it may pass.
func (c *connection) explain(what string, err error) error {
	if _, explained := errors.AsType[*diag.Error](err); err == nil || explained {
		return err
	}
	failed := diag.ConnectFailed.Errorf("%s at %s: %w", what, strings.Join(c.servers, ","), err)
	refused := codeKafkaRefused.Errorf("%s: %w", what, err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	_, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	_, answered := errors.AsType[*kerr.Error](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		return failed.Fix("give the broker's authority in ssl.truststore.location, and use a host name that its certificate has")
	case notTLS, network != nil && network.Op == "remote error":
		return failed.Fix("check security.protocol and ssl.keystore.location against the broker's listener")
	case hungUp:
		return diag.Transient(failed.Fix("check security.protocol against the broker's listener"))
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return failed.Fix("check sasl.mechanism, and the username and password in sasl.jaas.config")
	case c.logsIn() && errors.Is(err, io.EOF):
		return diag.Transient(failed.Fix("some brokers hang up on a wrong login; check sasl.mechanism and sasl.jaas.config"))
	case tooLarge:
		return diag.RecordTooLarge.Errorf("%s: %w", what, err).Fix("start after it with start_mode = specific_offsets")
	case !answered:
		return diag.Transient(failed.Fix("check bootstrap.servers, and that the addresses which the brokers advertise can be reached from here"))
	case isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		return diag.Transient(codeNoSuchTopic.Errorf("%s: %w", what, err))
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return refused.Fix("grant the rights that `culvert plugins Kafka` lists")
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return refused.Fix("raise the topic's max.message.bytes, or set max.request.size in kafka.config to no more than it")
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		return refused.Fix("set transaction.timeout.ms in kafka.config to at most the brokers' transaction.max.timeout.ms")
	case isAny(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.TransactionAbortable, kerr.OperationNotAttempted):
		return diag.Transient(refused.Fix("the transaction timed out or was taken over; keep checkpoint.interval below transaction.timeout.ms"))
	case kerr.IsRetriable(err), isAny(err, kerr.ConcurrentTransactions, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.UnknownServerError, kerr.OffsetOutOfRange):
		return diag.Transient(refused)
	}
	return refused
}
