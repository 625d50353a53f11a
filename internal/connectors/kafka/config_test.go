package kafka

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

func TestMistakenOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	r := rigOn(t, &kafkatest.Cluster{Servers: "127.0.0.1:1"})
	const source, sink, login = true, false, "topic = t, kafka.config { security.protocol = SASL_SSL, "
	for _, c := range []struct {
		isSource bool
		options  string
		code     *diag.Code
		text     string
	}{
		{source, "", diag.BadOption, "exactly one"},
		{source, `topic = "a.*"`, diag.BadOption, "not a topic's name"},
		{source, `topic = "(", pattern = true`, diag.BadRegex, ""},
		{source, "topic = t, format = protobuf", diag.NotSupported, "protobuf"},
		{source, "topic = t, format = compatible_kafka_connect_json", diag.NotSupported, "compatible_kafka_connect_json"},
		{source, "topic = t, start_mode = timestamp", diag.MissingOption, "start_mode.timestamp"},
		{source, "topic = t, start_mode = timestamp, start_mode.timestamp = 99999999999999", diag.BadOption, "future"},
		{source, "topic = t, start_mode = specific_offsets, start_mode.offsets { u-0 = 1 }", diag.BadOption, "u-0"},
		{source, "tables_configs = [{ topic = t }, { topic = t }]", diag.BadOption, "both the table"},
		{source, "topic = t, kafka.config { isolation.levl = x }", diag.UnknownOption, "isolation.levl"},
		{source, login + "sasl.mechanism = GSSAPI }", diag.NotSupported, "GSSAPI"},
		{source, login + `sasl.mechanism = PLAIN, sasl.jaas.config = "M required username=u;" }`, diag.BadOption, "password"},
		{sink, "topic = t, partition = 0, partition_key_fields = [id]", diag.BadOption, "exclude"},
		{sink, "topic = t, partition_key_fields = [idd]", diag.BadOption, "idd"},
		{sink, `topic = "${region}"`, diag.BadOption, "region"},
		{sink, `topic = "logs_${v}"`, diag.IgnoredOption, "whole topic"},
		{sink, "topic = t, format = native", diag.BadOption, "value"},
		{sink, "topic = t, semantics = EXACTLY_ONCE, kafka.config { acks = 1 }", diag.BadOption, "acks"},
		{sink, "topic = t, kafka.config { partitioner.class = com.example.Mine }", diag.NotSupported, "partitioner.class"},
	} {
		from, to := "FakeSource { schema { "+pairs+" } }", r.block("%s", c.options)
		if c.isSource {
			from, to = to, "Console {}"
		}
		if _, problems := r.load("", from, to); len(problems) != 1 || problems[0].Code != c.code || !strings.Contains(problems[0].Error(), c.text) {
			t.Errorf("%s gave %v, want %s with %q", c.options, problems, c.code.ID, c.text)
		}
	}
}

func TestClientKeysArriveBareOrQuoted(t *testing.T) {
	t.Parallel()
	s := rigOn(t, &kafkatest.Cluster{Servers: "PLAINTEXT://127.0.0.1:1, 127.0.0.1:2"}).source("", `topic = t, kafka.request.timeout.ms = 5
		kafka.config { client.id = mine, "isolation.level" = read_uncommitted, max.poll.records = 5, "enable.auto.commit" = false }`)
	if s.clientID != "mine" || s.committedOnly() || fmt.Sprint(s.servers) != "[127.0.0.1:1 127.0.0.1:2]" {
		t.Errorf("got %v with %+v", s.servers, s.properties)
	}
}

func TestEachMechanismLogsInAndAWrongPasswordIsFinal(t *testing.T) {
	const password = `o'tter "Quill"; 7=\`
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			r := newFakeRig(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "me", password), kfake.SeedTopics(1, "t"))
			with := func(password string) string {
				return fmt.Sprintf("topic = t, kafka.config { security.protocol = SASL_PLAINTEXT, sasl.mechanism = %s, sasl.jaas.config = %q }",
					mechanism, fmt.Sprintf("org.apache.kafka.Module required\n username='me' password=%q;", password))
			}
			r.check(r.outlet(pairs, numbered(1), "format = text, %s", with(password)).deliver())
			r.expect(r.batch("start_mode = earliest, %s", with(password)), "0,v0")
			if shown := r.secrets.Redact("it is " + password); strings.Contains(shown, "Quill") {
				t.Errorf("the password is no secret: %s", shown)
			}
			r.expectCode(r.source("", "%s", with("wrong")).Probe(t.Context()), diag.ConnectFailed, "")
			// The fake hangs up on a wrong password, where a broker answers.
			r.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				r.Fake.KeepControl()
				response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
				return response, nil, true
			})
			err := r.source("", "%s", with("wrong")).Probe(t.Context())
			if r.expectCode(err, diag.ConnectFailed, ""); diag.IsTransient(err) {
				t.Errorf("a wrong password is retried: %v", err)
			}
		})
	}
}

func TestEveryKindOfStoreMakesATLSConnection(t *testing.T) {
	files, dir := map[string][]byte{}, t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(testkit.IssueCertificates("127.0.0.1", "me", func(name string, content []byte) error { files[name] = content; return nil }))
	server, err := tls.X509KeyPair(files["server.pem"], files["server.key"])
	check(err)
	own, err := tls.X509KeyPair(files["client.pem"], files["client.key"])
	check(err)
	block, _ := pem.Decode(files["ca.pem"])
	ca, err := x509.ParseCertificate(block.Bytes)
	check(err)
	files["both.pem"] = append(bytes.Clone(files["client.key"]), files["client.pem"]...)
	files["key.p12"], err = pkcs12.Modern.Encode(own.PrivateKey, own.Leaf, nil, "opensesame")
	check(err)
	files["trust.p12"], err = pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca}, "opensesame")
	check(err)
	jks, stored := keystore.New(), new(bytes.Buffer)
	block, _ = pem.Decode(files["client.key"])
	check(jks.SetPrivateKeyEntry("own", keystore.PrivateKeyEntry{PrivateKey: block.Bytes, CertificateChain: []keystore.Certificate{{Type: "X509", Content: own.Leaf.Raw}}}, []byte("keysecret")))
	check(jks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: ca.Raw}}))
	check(jks.Store(stored, []byte("opensesame")))
	files["both.jks"] = stored.Bytes()
	for name, content := range files {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	r := newFakeRig(t, kfake.SeedTopics(1, "t"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{server}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}))

	source := func(options string) *source {
		return r.source("", "topic = t, start_mode = earliest, kafka.config { security.protocol = SSL, %s }", options)
	}
	stores := func(trust, key string) string {
		return fmt.Sprintf("ssl.truststore.location = %q, ssl.keystore.location = %q, ssl.truststore.password = opensesame, ssl.keystore.password = opensesame",
			filepath.Join(dir, trust), filepath.Join(dir, key))
	}
	folded := func(name string) string { return strings.ReplaceAll(string(files[name]), "\n", " ") }
	for _, options := range []string{
		stores("ca.pem", "both.pem"), stores("trust.p12", "key.p12"), stores("both.jks", "both.jks") + ", ssl.key.password = keysecret",
		fmt.Sprintf("ssl.truststore.certificates = %q, ssl.keystore.key = %q, ssl.keystore.certificate.chain = %q", folded("ca.pem"), files["client.key"], folded("client.pem")),
	} {
		check(source(options).Probe(t.Context()))
	}
	err = source(stores("other-ca.pem", "both.pem")).Probe(t.Context())
	if r.expectCode(err, diag.ConnectFailed, "unknown authority"); diag.IsTransient(err) {
		t.Error("an unknown authority is retried")
	}
	r.expectCode(source(stores("both.jks", "both.jks")).Probe(t.Context()), diag.ConnectFailed, "key password")
	confined := source(stores("ca.pem", "both.pem"))
	confined.limits = confine.New(t.TempDir())
	r.expectCode(confined.Probe(t.Context()), diag.Confined, "ca.pem")

	r.Servers = strings.ReplaceAll(r.Servers, "127.0.0.1", "localhost")
	r.expectCode(source(stores("ca.pem", "both.pem")).Probe(t.Context()), diag.ConnectFailed, "localhost")
	check(source(stores("ca.pem", "both.pem") + `, ssl.endpoint.identification.algorithm = ""`).Probe(t.Context()))
}

func FuzzAnyLoginSurvivesJAASQuoting(f *testing.F) {
	f.Add("me", `a"b\;c`)
	f.Add(`M required username = 'u' password=p`, "=")
	f.Fuzz(func(t *testing.T, user, password string) {
		_, _ = parseJAAS(user)
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		got, err := parseJAAS(`M required username="` + quote(user) + `" password="` + quote(password) + `";`)
		if (err != nil) != (user == "" || password == "") || err == nil && got != (login{user: user, password: password}) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
