package kafka

import (
	"context"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	state, err := storedState.Decode(pool.State())
	if err != nil {
		return err
	}
	c, err := s.open()
	if err != nil {
		return err
	}
	defer c.Close()
	f := s.newFinder(c, state)
	// A batch job reads what there was when it first started.
	if s.endless || state.Partitions == nil {
		if err := f.addTo(ctx, pool); err != nil {
			return err
		}
	}
	for s.discovers() {
		if err := retry.Sleep(ctx, s.discovery); err != nil {
			return err
		}
		// The lanes outlast an outage, and so does this.
		if err := f.addTo(ctx, pool); diag.IsTransient(err) && ctx.Err() == nil {
			diag.Log(s.log, diag.Retrying.Warnf("look for new partitions again in %s after: %w", s.discovery, err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Conclude implements [connector.Concluder].
func (s *source) Conclude(_ context.Context, splits []connector.Split) error {
	if !s.commitsOffsets() {
		return nil
	}
	c, err := s.open()
	if err != nil {
		return err
	}
	defer c.Close()
	group := newCommitter(c.commit, s.group, s.log)
	defer group.close()
	for _, split := range splits {
		if err := group.note(split); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) discovers() bool { return s.endless && s.discovery > 0 }

// finder makes splits of the partitions that have none yet.
type finder struct {
	*source
	client *client
	state  discovered
	told   map[string]bool
}

func (s *source) newFinder(c *client, state discovered) *finder {
	return &finder{source: s, client: c, state: state, told: map[string]bool{}}
}

func (f *finder) warnOnce(warning *diag.Error) {
	if !f.told[warning.Message()] {
		f.told[warning.Message()] = true
		diag.Log(f.log, warning)
	}
}

func (f *finder) addTo(ctx context.Context, pool connector.Pool) error {
	spans, err := f.find(ctx)
	if err != nil {
		return err
	}
	next := discovered{Partitions: map[string][]int32{}}
	maps.Copy(next.Partitions, f.state.Partitions)
	for _, t := range f.subscriptions {
		if next.Asked = append(next.Asked, t.names...); t.pattern != nil {
			next.Asked = append(next.Asked, t.asking(""))
		}
	}
	if len(spans) == 0 && slices.Equal(next.Asked, f.state.Asked) {
		return nil
	}
	splits := make([]connector.Split, len(spans))
	for i, s := range spans {
		next.Partitions[s.Topic] = append(slices.Clip(next.Partitions[s.Topic]), s.Number)
		splits[i] = connector.Split{ID: s.String(), Spec: storedSpan.Encode(s), Size: max(0, s.End-s.Start), Unbounded: f.endless}
	}
	if err := pool.Add(ctx, storedState.Encode(next), splits...); err != nil {
		return err
	}
	f.state = next
	return nil
}

// find returns the new partitions, with their offsets.
func (f *finder) find(ctx context.Context) ([]span, error) {
	topics, err := f.subscribed(ctx)
	if err != nil {
		return nil, err
	}
	fresh := map[*subscription][]partition{}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		takers := f.takers(name)
		if slices.ContainsFunc(takers, func(t *subscription) bool { return !t.equal(takers[0].extent) }) {
			return nil, diag.BadOption.Errorf("several entries of tables_configs read topic %s, and they start or end differently", name).
				Fix("give them the same start_mode, or a source each")
		}
		for _, number := range slices.Sorted(maps.Keys(topics[name].leaders)) {
			switch p := (partition{name, number}); {
			case slices.Contains(f.state.Partitions[name], number):
			case f.ignoreLeaderless && topics[name].leaders[number] < 0:
				f.warnOnce(codeMessagesPassedOver.Warnf("%s has no leader, and ignore_no_leader_partition leaves it out", p))
			default:
				fresh[takers[0]] = append(fresh[takers[0]], p)
			}
		}
	}
	var spans []span
	for t, partitions := range fresh {
		found, err := f.measure(ctx, t, partitions)
		if err != nil {
			return nil, err
		}
		spans = append(spans, found...)
	}
	for i := range spans {
		spans[i].TopicID = idText(topics[spans[i].Topic].id)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.compare(b.partition) })
	return spans, nil
}

// subscribed describes the topics that some subscription takes.
func (f *finder) subscribed(ctx context.Context) (map[string]topicInfo, error) {
	var names []string
	for _, t := range f.subscriptions {
		names = append(names, t.names...)
	}
	asked := slices.Compact(slices.Sorted(slices.Values(names)))
	if slices.ContainsFunc(f.subscriptions, func(t *subscription) bool { return t.isPattern }) {
		asked = nil
	}
	topics, err := f.client.topics(ctx, asked, false)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(topics, func(name string, info topicInfo) bool {
		return len(f.takers(name)) == 0 || info.internal && !slices.Contains(names, name)
	})
	for _, t := range f.subscriptions {
		if err := f.checkPresent(t, topics); err != nil {
			return nil, err
		}
	}
	if f.endless && !f.discovers() && len(topics)+len(f.state.Partitions) == 0 {
		return nil, codeNoSuchTopic.Errorf("there is no topic to follow").Fix("check the pattern, or set partition-discovery.interval-millis to wait for one")
	}
	return topics, nil
}

// checkPresent refuses a subscription to what does not exist, unless that may yet be found.
func (f *finder) checkPresent(t *subscription, topics map[string]topicInfo) error {
	for _, name := range t.names {
		if _, exists := topics[name]; !exists && f.state.Partitions[name] == nil {
			missing := codeNoSuchTopic.Errorf("topic %s does not exist", name)
			if missing.Warning = f.discovers(); !missing.Warning {
				return missing.Fix("check its name; a streaming job with partition-discovery.interval-millis waits for it")
			}
			f.warnOnce(missing)
		}
	}
	if t.pattern != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(topics)), t.takes) {
		f.warnOnce(codeNoSuchTopic.Warnf("no topic matches %q", t.topic))
	}
	for p := range t.offsets {
		if _, exists := topics[p.Topic].leaders[p.Number]; !exists && t.mode == fromOffsets && f.state.Partitions == nil {
			return codeNoSuchTopic.Errorf("start_mode.offsets names %s, which does not exist", p).Fix("partitions count from 0")
		}
	}
	return nil
}

// measure finds where a subscription starts and ends in each partition.
func (f *finder) measure(ctx context.Context, t *subscription, partitions []partition) ([]span, error) {
	var err error
	at := func(millis int64) (offsets map[partition]int64) {
		if err == nil {
			offsets, err = f.client.offsetsAt(ctx, partitions, millis, true)
		}
		return offsets
	}
	// The end is taken before a time's offset, so a message that comes between is not passed over.
	first, last := at(logStart), at(logEnd)
	var chosen, until map[partition]int64
	switch t.mode {
	case fromTimestamp:
		chosen = at(t.from)
	case fromOffsets:
		chosen = t.offsets
	}
	if t.until >= 0 && !f.endless {
		until = at(t.until)
	}
	var commits map[partition]commit
	unnamed := func(p partition) bool { _, named := t.offsets[p]; return !named }
	byGroup := t.mode == fromGroup || t.mode == fromOffsets && slices.ContainsFunc(partitions, unnamed)
	if err == nil && byGroup && !f.looking {
		commits, err = f.client.committed(ctx, f.group, false)
	}
	if err != nil {
		return nil, err
	}
	var passedOver int64
	spans := make([]span, len(partitions))
	for i, p := range partitions {
		s := span{partition: p, Start: last[p], End: noEnd}
		offset, isChosen := chosen[p]
		committed, isCommitted := commits[p]
		// All that a partition holds which came after the job did is new to the job.
		late := slices.Contains(f.state.Asked, t.asking(p.Topic))
		switch {
		case isChosen && offset >= 0:
			s.Start = offset
		case t.mode == fromTimestamp:
		case isCommitted:
			s.Start = committed.offset
		case t.mode == fromEarliest, late, f.looking, byGroup && f.reset == earliest:
			s.Start, s.Oldest = first[p], true
		case byGroup && f.reset == "none":
			return nil, codeOffsetsLost.Errorf("group %s has no offset for %s, and auto.offset.reset is none", f.group, p).Fix("choose another start_mode")
		case byGroup && f.reset == "":
			passedOver += last[p] - first[p]
		}
		if !f.endless {
			s.End = last[p]
			if offset, ok := until[p]; ok && offset >= 0 {
				s.End = min(s.End, offset)
			}
		}
		spans[i] = s
	}
	if passedOver > 0 {
		diag.Log(f.log, codeMessagesPassedOver.Warnf("group %s has no offsets for %q, so the job starts after the %d that are there", f.group, t.topic, passedOver).
			Fix("to read them, set start_mode = earliest; to start at the end without this warning, set auto.offset.reset = latest in kafka.config"))
	}
	return spans, nil
}
