package tail

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/javaregex"
)

// Config holds the settings of the agent's input. A zero value stands for the
// default, which is given in brackets.
type Config struct {
	Paths         []string // globs, files and directories
	Encoding      string   // a name that Java knows [UTF-8]; a byte-order mark overrides it
	FromBeginning bool     // read the files that the very first start finds from byte 0, not from their end
	JSON          bool     // embed a line that is valid JSON as a value, not as a string
	FailOnError   bool     // fail on a file that cannot be read, instead of trying it again later
	Multiline     Multiline

	ScanInterval  time.Duration // between searches for new files [5s]
	PollInterval  time.Duration // between looks at a file that was written lately [200ms]
	CloseInactive time.Duration // a file that is silent for this long is closed [5m]
	RotateWait    time.Duration // a file that is renamed out of Paths is followed until it is silent for this long [30s]
	PartialLine   time.Duration // a last line with no terminator is sent after this much silence [10s]

	MaxLineBytes  int  // a longer line is cut; also the size at which a multiline event is split [1 MiB]
	SkipLongLines bool // drop a longer line instead
	MaxOpenFiles  int  // [256]

	Log *slog.Logger // [discard]
}

// Multiline says which lines form one event.
type Multiline struct {
	Pattern      string // a Java regular expression; empty makes every line an event
	Before       bool   // a matching line ends its event; otherwise it starts one
	Negate       bool
	MaxLines     int           // [500]
	FlushTimeout time.Duration // an event is sent when no line has joined it for this long [5s]
}

func (c Config) withDefaults() Config {
	c.Encoding = cmp.Or(c.Encoding, "UTF-8")
	c.ScanInterval = cmp.Or(c.ScanInterval, 5*time.Second)
	c.PollInterval = cmp.Or(c.PollInterval, 200*time.Millisecond)
	c.CloseInactive = cmp.Or(c.CloseInactive, 5*time.Minute)
	c.RotateWait = cmp.Or(c.RotateWait, 30*time.Second)
	c.PartialLine = cmp.Or(c.PartialLine, 10*time.Second)
	c.MaxLineBytes = cmp.Or(c.MaxLineBytes, 1<<20)
	c.MaxOpenFiles = cmp.Or(c.MaxOpenFiles, 256)
	c.Multiline.MaxLines = cmp.Or(c.Multiline.MaxLines, 500)
	c.Multiline.FlushTimeout = cmp.Or(c.Multiline.FlushTimeout, 5*time.Second)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c
}

// Check reports the first setting that [Open] would refuse.
func (c Config) Check() error {
	_, err := newTailer(c)
	return err
}

// Match returns the files that Paths match now.
func (c Config) Match() ([]string, error) {
	t, err := newTailer(c)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, g := range t.globs {
		g.walk(func(e entry) { paths = append(paths, e.path) }, t.report)
	}
	slices.Sort(paths)
	return slices.Compact(paths), t.err
}

func newTailer(cfg Config) (t *Tailer, err error) {
	t = &Tailer{
		cfg: cfg.withDefaults(), codecs: map[string]*codec{}, byID: map[identity]*file{},
		changes: map[string][]byte{}, warned: map[warning]time.Time{},
	}
	t.encoder.cfg = &t.cfg
	if len(cfg.Paths) == 0 {
		return nil, diag.BadOption.Errorf("input.paths is empty").Fix("list the files to follow, such as /var/log/app/*.log")
	}
	for _, text := range cfg.Paths {
		g, err := parseGlob(text)
		if err != nil {
			return nil, err
		}
		t.globs = append(t.globs, g)
	}
	if t.charset, err = charset.Lookup(t.cfg.Encoding); err != nil {
		return nil, err
	}
	if cfg.Multiline.Pattern != "" {
		if t.encoder.pattern, err = javaregex.Compile(cfg.Multiline.Pattern); err != nil {
			return nil, diag.BadOption.Errorf("input.multiline.pattern: %w", err)
		}
	}
	return t, nil
}
