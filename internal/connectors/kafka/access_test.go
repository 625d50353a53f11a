package kafka

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/diag"
)

func TestCheckingASinkFindsWhatWouldStopItAndLeavesNothing(t *testing.T) {
	r := newFakeRig(t, kfake.AllowAutoTopicCreation(), kfake.SeedTopics(2, "t"), kfake.BrokerConfigs(map[string]string{"transaction.max.timeout.ms": "60000"}))
	probe := func(options string) error {
		return r.outlet(pairs, numbered(1), "%s", options).sink.(*sink).Probe(t.Context())
	}
	r.check(probe("topic = t, semantics = EXACTLY_ONCE, kafka.config { transaction.timeout.ms = 60000 }"))
	r.check(probe("topic = absent"))
	r.expectSaid("topic absent does not exist")
	r.expectCode(probe("topic = t, partition = 2"), codeNoSuchTopic, "no partition 2")
	r.expectCode(probe("topic = t, assign_partitions = [a, b]"), codeNoSuchTopic, "assign_partitions")
	r.expectCode(probe("topic = t, semantics = EXACTLY_ONCE"), codeKafkaRefused, "60000 ms")
	topics, err := r.Admin.ListTopics(t.Context())
	r.check(err)
	r.expect(topics.Names(), "t")
	r.Fake.Close()
	r.expectCode(probe(`topic = "${v}"`), diag.ConnectFailed, r.Servers)
}

func TestTheRightsThatTheNotesListAreEnough(t *testing.T) {
	may := func(operation kmsg.ACLOperation, resource kmsg.ACLResourceType, prefix string) kfake.ACL {
		return kfake.ACL{Allow: true, Operation: operation, Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed}
	}
	const read, write = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	const topic, group = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	r := newFakeRig(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.SeedTopics(1, "t"),
		kfake.User("PLAIN", "writer", "a-password", may(write, topic, "t")),
		kfake.User("PLAIN", "reader", "a-password", may(read, topic, "t"), may(read, group, "SeaTunnel")),
		kfake.User("PLAIN", "exact", "a-password", may(write, topic, "t"), may(read, topic, "t"), may(read, group, "SeaTunnel"),
			may(write, kmsg.ACLResourceTypeTransactionalId, "SeaTunnel")))
	as := func(user string) string {
		return fmt.Sprintf(`topic = t, format = text, kafka.config { security.protocol = SASL_PLAINTEXT, sasl.mechanism = PLAIN
			sasl.jaas.config = "M required username='%s' password='a-password';", auto.offset.reset = earliest }`, user)
	}
	r.check(r.outlet(pairs, numbered(1), "%s", as("writer")).deliver())
	e := exact{outlet: r.outlet(pairs, numbered(2), "semantics = EXACTLY_ONCE, %s", as("exact"))}
	r.check(e.sink.(*sink).Probe(t.Context()))
	pending := e.commit(e.open(attempt(1, nil, nil)), 1)
	r.check(e.open(attempt(2, nil, pending)).Commit(t.Context(), pending))
	r.expect(r.batch("%s", as("reader")), "0,v0", "1,v1")

	r.expectCode(r.outlet(pairs, numbered(1), "%s", as("reader")).deliver(), codeKafkaRefused, "AUTHORIZATION_FAILED")
	r.expectCode(r.outlet(pairs, numbered(1), "semantics = EXACTLY_ONCE, %s", as("writer")).sink.(*sink).Probe(t.Context()), codeKafkaRefused, "GROUP_AUTHORIZATION_FAILED")
}
