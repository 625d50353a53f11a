package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

type sink struct {
	// sinkConfig is the first table's, for what all tables share.
	*sinkConfig
	configs   map[table.ID]*sinkConfig
	index     int
	streaming bool
	log       *slog.Logger
}

func planSink(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
	s := &sink{configs: map[table.ID]*sinkConfig{}, index: env.Index, streaming: env.Streaming, log: env.Log}
	if len(env.Tables) == 0 {
		s.sinkConfig = new(sinkConfig)
		if env.Decode(&table.Table{ID: table.DefaultID}, s.sinkConfig) {
			s.plan(env.Env)
		}
	}
	for _, t := range env.Tables {
		c := new(sinkConfig)
		if !env.Decode(t, c) {
			return s, nil
		}
		if c.plan(env.Env); s.sinkConfig == nil {
			s.sinkConfig = c
		}
		if !slices.Equal(c.servers, s.servers) {
			c.options.Report("bootstrap.servers", diag.BadOption.Errorf("all tables of a sink must go to the same brokers").Fix("give each cluster a sink of its own"))
		}
		changes := env.Changes[t.ID]
		c.ordered, s.configs[t.ID] = changes != connector.OnlyInserts || c.format.Format.Changes(), c
		if _, problem := newLayout(c, t); problem != nil {
			c.options.Report(problem.option, problem.err)
		}
		if changes >= connector.KeylessChanges {
			c.format.CheckKinds(c.options, t.ID)
		}
	}
	return s, nil
}

func (s *sink) Traits() connector.SinkTraits {
	switch {
	case s.sinkConfig == nil || s.properties == nil:
		return connector.SinkTraits{} // the options were refused
	case s.semantics == exactlyOnce:
		// Messages are not seen until their transaction commits.
		return connector.SinkTraits{Guarantee: connector.ExactlyOnce, Transactional: true, Strict: true, LowLatency: s.streaming}
	case s.acks == "0":
		return connector.SinkTraits{Guarantee: connector.AtMostOnce}
	}
	return connector.SinkTraits{Guarantee: connector.AtLeastOnce}
}

// UsesMeta implements [connector.MetaUser].
func (s *sink) UsesMeta() (keys []table.MetaKey) {
	for _, c := range s.configs {
		if keys = c.format.Format.Meta(); keys != nil {
			break
		}
	}
	return keys
}

// transactionalID is the same for a lane in all its attempts, and in the jobs that are
// imported from its savepoints, so that each of them shuts out those before it.
func (s *sink) transactionalID(lane connector.Lane) string {
	origin := lane.Job.Origin()
	return fmt.Sprintf("%s-%d-%s-%d-%d-%d", s.prefix, origin.ID, origin.Incarnation, s.index, lane.Source, lane.Index)
}

// Probe implements [connector.Prober]. It creates no topic, so it only warns of a missing one.
func (s *sink) Probe(ctx context.Context) error {
	c, err := s.open()
	if err != nil {
		return err
	}
	defer c.Close()
	for _, config := range s.configs {
		if config.topicField != "" {
			continue
		}
		topics, err := c.topics(ctx, []string{config.topic}, false)
		if err != nil {
			return err
		}
		if info, exists := topics[config.topic]; !exists {
			diag.Log(s.log, codeNoSuchTopic.Warnf("topic %s does not exist, so the job will ask the brokers to create it", config.topic))
		} else if err := config.checkPartitions(config.topic, len(info.leaders)); err != nil {
			return err
		}
	}
	if s.semantics == exactlyOnce {
		if _, err := c.committed(ctx, s.transactionalID(connector.Lane{}), false); err != nil {
			return err
		}
		asked := int64(s.transactionTimeout / time.Millisecond)
		if most := c.brokerSetting(ctx, "transaction.max.timeout.ms", asked); asked > most {
			return codeKafkaRefused.Errorf("the brokers let a transaction last %d ms, and the job asks for %d", most, asked).
				Fix("set transaction.timeout.ms in kafka.config to at most that")
		}
	}
	return s.explain("reach the brokers", c.Ping(ctx))
}

func (c *sinkConfig) checkPartitions(topic string, n int) error {
	if c.partition >= n {
		return codeNoSuchTopic.Errorf("topic %s has %d partitions, so it has no partition %d", topic, n, c.partition).Fix("partitions count from 0")
	}
	if len(c.assign) >= n {
		return codeNoSuchTopic.Errorf("topic %s has %d partitions, and assign_partitions needs more than %d", topic, n, len(c.assign)).
			Fix("leave a partition for the messages that contain none of the texts")
	}
	return nil
}
