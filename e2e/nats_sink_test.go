//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestNATSSinkKeepsOrderAndEqualRowsAndDropsReplaysAcrossKills(t *testing.T) {
	const rows, run = 9000, 3000 // each id comes in a long run of equal rows
	d := newNATSDesk(t, nats.StreamConfig{Duplicates: 10 * patience})
	var in strings.Builder
	for i := range rows {
		fmt.Fprintf(&in, "{\"id\":%d}\n", i/run)
	}
	d.write("in.json", in.String())
	d.job("checkpoint.interval = 300, read_limit.rows_per_second = 3000, job.retry.interval.seconds = 1",
		"LocalFile { path = in.json, file_format_type = json, "+natsIDs+" }", d.block("subject = s.a"))
	for _, reached := range []int{500, 2200, 4000} {
		p := d.start("run", "job.conf", "--job-id", "1")
		p.until(func() bool { return d.stored() >= reached })
		p.kill()
	}
	p := d.start("run", "job.conf", "--job-id", "1")
	p.until(func() bool { return d.stored() >= 5500 })
	d.restart()
	p.wait(0)
	var out strings.Builder
	for _, m := range d.messages() {
		out.WriteString(string(m.Data) + "\n")
	}
	if out.String() != in.String() {
		t.Errorf("the stream has %d messages for %d rows, or in another order", d.stored(), rows)
	}
}

func TestNATSNativeRowsGiveThePartsOfMessagesOrAreSetAside(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{MaxMsgSize: 600}, "max_payload: 2048")
	sized := func(n int) string { return `{"body":"` + strings.Repeat("AAAA", n/3) + `"}` }
	d.write("in.json", strings.Join([]string{
		`{"body":"YQ==","to":"s.own","id":"k1","headers":{"Color":"red","Gone":null}}`, `{"body":"Yg==","id":"k1"}`, sized(900), sized(3000),
		`{"body":null}`, `{"body":"","to":"s.a b"}`, `{"body":"","to":"$JS.API.STREAM.INFO.S"}`, `{"body":"","headers":{"A":"x\r\nB: y"}}`, `{"body":"Yw==","to":" "}`,
	}, "\n"))
	d.job("bad_rows.limit = 6", `LocalFile { path = in.json, file_format_type = json, schema { fields { body = bytes, to = string, id = string, headers = "map<string, string>" } } }`,
		d.block("subject = s.rest, format = native, native_format_fields { data = body, subject = to }")+"\nLocalFile { dead_letter = true, path = bad, file_format_type = json }")
	d.run(0, "run", "job.conf")
	d.expect("SELECT count(*), count(*) FILTER (reason LIKE '%subject \"s.rest\" in lane 0%') FROM 'bad/*.json'", "6|2")

	d.job("", d.block("stream = S, format = native"), natsFiles)
	d.run(0, "run", "job.conf")
	d.expect(`SELECT string_agg(concat_ws(' ', sequence, subject, data, id = 'k1', headers.Color, headers."x-seatunnel-row-kind"), ', ' ORDER BY sequence) FROM 'out/*.json'`,
		"1 s.own YQ== true red INSERT, 2 s.rest Yw== false INSERT")
}

func TestNATSFailedPublishNamesSubjectAndLane(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{MaxMsgs: 5, Discard: nats.DiscardNew})
	d.job("job.retry.times = 0", numbered(10), d.block("subject = nowhere"))
	d.run(1, "run", "job.conf").says("NO_SUCH_STREAM", `subject "nowhere" in lane 0`)
	d.run(1, "check", "--connect", "job.conf").says("NO_SUCH_STREAM")
	d.job("job.retry.times = 0", numbered(10), d.block("subject = s.full"))
	d.run(0, "check", "--connect", "job.conf")
	d.run(1, "run", "job.conf").says("STREAM_REFUSED", `subject "s.full" in lane 0`, "maximum messages exceeded")
}

func TestNATSOptionsAreCheckedWithoutAServer(t *testing.T) {
	d := newDesk(t)
	for options, want := range map[string]string{
		"":                          "needs a subject",
		`subject = "a.*"`:           "has a wildcard",
		"subject = a, username = u": "both username and password",
		"subject = a, username = u, password = pw-123456, token = tk-123456": "exclude each other",
		"subject = a, format = native":                                       `no column "data"`,
		"subject = a, format = native, native_format_fields { data = text }": "must be bytes",
		"subject = a, format = native, native_format_fields { key = id }":    "not a part of a message",
	} {
		d.job("", numbered(1), "NatsJetStream { url = \"nats://nats.invalid\"\n"+options+" }")
		d.run(1, "check", "job.conf").says(want)
	}
}

// natsJWT signs claims about a key.
func natsJWT(d *desk, issuer, about nkeys.KeyPair, claims string) string {
	from, _ := issuer.PublicKey()
	subject, _ := about.PublicKey()
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(fmt.Appendf(nil, `{"iss":%q,"sub":%q,"nats":{"version":2,%s}}`, from, subject, claims))
	signature, err := issuer.Sign([]byte(text))
	d.check(err)
	return text + "." + encode(signature)
}

func TestNATSLogsInEveryWayAndKeepsTheSecret(t *testing.T) {
	t.Parallel()
	const secret = "otter-Quill-7391"
	user, _ := nkeys.CreateUser()
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	login := `authorization { users = [{ user: ann, password: "` + secret + `", permissions { publish { deny: "s.closed" } } }] }`
	type way struct {
		settings, options, url string
		client                 nats.Option
	}
	for name, prepare := range map[string]func(d *desk) way{
		"password": func(*desk) way {
			return way{login, "username = ann, password = " + secret, "", nats.UserInfo("ann", secret)}
		},
		"url": func(*desk) way { return way{login, "", "ann:" + secret + "@", nats.UserInfo("ann", secret)} },
		"token": func(*desk) way {
			return way{`authorization { token: "` + secret + `" }`, "token = " + secret, "", nats.Token(secret)}
		},
		"nkey": func(*desk) way {
			return way{"authorization { users = [{ nkey: " + public + " }] }", "nkey_seed = " + string(seed), "", nats.Nkey(public, user.Sign)}
		},
		"credentials": func(d *desk) way {
			const free = `"subs":-1,"data":-1,"payload":-1`
			operator, _ := nkeys.CreateOperator()
			settings := fmt.Sprintf("operator: %q\nresolver: MEMORY\nresolver_preload {\n", natsJWT(d, operator, operator, `"type":"operator"`))
			var account nkeys.KeyPair
			var ids []string
			for _, storage := range []string{"", `,"mem_storage":-1,"disk_storage":-1,"streams":-1,"consumer":-1`} {
				account, _ = nkeys.CreateAccount()
				id, _ := account.PublicKey()
				ids = append(ids, id)
				settings += fmt.Sprintf("%s: %q\n", id, natsJWT(d, operator, account, `"type":"account","limits":{"conn":-1,`+free+storage+"}"))
			}
			d.write("user.creds", fmt.Sprintf("-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n",
				natsJWT(d, account, user, `"type":"user",`+free), seed))
			return way{settings + "}\nsystem_account: " + ids[0], "credentials_file = user.creds", "", nats.UserCredentials(d.path("user.creds"))}
		},
		"tls": func(d *desk) way {
			d.check(testkit.IssueCertificates("127.0.0.1", "ann", func(name string, content []byte) error {
				d.write(name, string(content))
				return nil
			}))
			return way{fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 60 }", d.path("server.pem"), d.path("server.key"), d.path("ca.pem")),
				"tls_ca_file = ca.pem, tls_cert_file = client.pem, tls_key_file = client.key", "", func(o *nats.Options) error {
					d.check(nats.RootCAs(d.path("ca.pem"))(o))
					return nats.ClientCert(d.path("client.pem"), d.path("client.key"))(o)
				}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := &natsDesk{desk: newDesk(t)}
			way := prepare(d.desk)
			d.server = dbtest.NATS(t, way.settings)
			d.dial(way.client)
			d.addStream(nats.StreamConfig{})
			block := func(subject string) string {
				return strings.Replace(d.block("subject = "+subject+"\n"+way.options), "//", "//"+way.url, 1)
			}
			d.job("", numbered(3), block("s.a"))
			d.run(0, "run", "job.conf").neverSays(secret, string(seed))
			d.job("", block("s.a"), "Console {}")
			d.run(0, "run", "job.conf").says("rowIndex=3").neverSays(secret, string(seed))
			d.job("", numbered(3), d.block("subject = s.a"))
			d.run(1, "run", "job.conf").says("CONNECT_FAILED").neverSays("retry")
			if way.settings == login {
				d.job("", numbered(3), block("s.closed"))
				d.run(1, "run", "job.conf").says("STREAM_REFUSED", `subject "s.closed" in lane 0`).neverSays(secret)
			}
		})
	}
}
