package firebase

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/message"
)

// position says how far the tree has been walked, in the order of its keys.
type position struct {
	// After leads from the job's node to the last one that has been read whole.
	After []string `json:"after"`
	// Own is set once a child has had a column's name, which makes the job's node a record itself.
	Own bool `json:"own,omitempty"`
}

var storedPosition = stored.Format[position]{Name: "position", Version: 1}

type reader struct {
	*source
	env   connector.ReaderEnv
	batch *connector.Batcher
	send  connector.Send
	// here leads from the job's node to the one in hand.
	here []string
	// own holds the children of the job's node that have the names of columns. Unless it is
	// whole, some were passed in an earlier run.
	own             map[string][]byte
	ownWhole        bool
	rows, strays    int // records, and values outside any
	firstStray      string
	deep            bool // some record lay below the children of the job's node
	record, escaped []byte
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	at, err := storedPosition.Decode(split.Position)
	if err != nil {
		return err
	}
	r.batch, r.send = connector.NewBatcher(r.env, r.table, message.NewJSONDecoder(r.table)), send
	r.own, r.ownWhole = map[string][]byte{}, !at.Own
	if r.pages() {
		err = r.walk(ctx, at.After)
	} else {
		err = r.query(ctx, at.After)
	}
	if err == nil && !r.ownWhole {
		r.own, err = r.fetchColumns(ctx)
	}
	if err == nil && len(r.own) > 0 {
		err = r.add(objectOf(r.own))
	}
	if err != nil {
		return err
	}
	r.warnOfGaps(len(at.After) > 0)
	return send(r.batch.Chunk(nil))
}

// warnOfGaps tells of what a read may have missed without being at fault.
func (r *reader) warnOfGaps(resumed bool) {
	warn := func(problem *diag.Error) { diag.Log(r.env.Log, problem) }
	const fix = "filters choose among the children of path and not inside them, and a number without quotes matches no string"
	place, empty := r.db.place(r.path), r.rows == 0 && !resumed
	switch {
	case r.strays > 0 && len(r.own) == 0:
		warn(diag.BadResponse.Warnf("%d values, such as %s, were passed over: they are in no object that has a column of the schema", r.strays, r.firstStray))
	case empty && len(r.filter) > 0:
		warn(diag.BadResponse.Warnf("query_params chose no records of %s", place).Fix(fix))
	case empty:
		warn(diag.BadResponse.Warnf("%s holds no records", place).Fix("check the path and its case"))
	}
	if r.deep && len(r.filter) > 0 {
		warn(diag.BadResponse.Warnf("query_params chose among the children of %s, and the records lie further down", place).Fix(fix))
	}
}

// query reads what a filter chooses, in the one request that it allows.
func (r *reader) query(ctx context.Context, resume []string) error {
	node, err := r.get(ctx, r.path, r.filter, wholeBytes)
	if tooLarge(err) {
		return diag.ResponseTooLarge.Errorf("%w", err).Fix("this query cannot be paged; narrow it, or remove query_params and filter in a Sql transform")
	} else if err != nil {
		return err
	}
	children := childrenOf(node)
	if len(resume) > 0 {
		children = after(children, resume[0])
	}
	return r.visit(ctx, children)
}

// walk reads the node in hand, from behind the one that resume leads to.
func (r *reader) walk(ctx context.Context, resume []string) error {
	p := &pager{source: r.source, path: under(r.path, r.here...), size: min(r.pageSize, r.env.BatchRows)}
	if len(r.here) == 0 {
		p.bounds = r.filter
	}
	if len(resume) > 0 {
		p.last = resume[0]
	}
	if len(resume) > 1 {
		if err := r.inside(resume[0], func() error { return r.walk(ctx, resume[1:]) }); err != nil {
			return err
		}
	}
	for !p.done {
		children, err := p.next(ctx)
		if err == nil {
			err = r.visit(ctx, children)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) inside(key string, work func() error) error {
	r.here = append(r.here, key)
	defer func() { r.here = r.here[:len(r.here)-1] }()
	return work()
}

// visit reads some children of the node in hand, and leaves a position behind them.
func (r *reader) visit(ctx context.Context, children []child) error {
	for i, c := range children {
		err := r.inside(c.key, func() (err error) {
			_, isColumn := r.columns[c.key]
			switch {
			case isColumn && len(r.here) == 1:
				r.own[c.key], r.ownWhole = c.value, r.ownWhole && c.value != nil
			case c.value == nil:
				err = r.descend(ctx)
			default:
				err = r.search(c.value)
			}
			if err != nil || !r.batch.Full() && i < len(children)-1 {
				return err
			}
			r.env.Report(connector.Report{Phase: "paging", Position: diag.Printable(c.key, "")})
			at := position{After: r.here, Own: len(r.own) > 0 || !r.ownWhole}
			return r.send(r.batch.Chunk(storedPosition.Encode(at)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// descend reads a node that is too large for a page: its columns if it is a record, and else its children.
func (r *reader) descend(ctx context.Context) error {
	values, err := r.fetchColumns(ctx)
	switch {
	case err != nil:
		return err
	case len(values) > 0:
		return r.add(objectOf(values))
	}
	return r.walk(ctx, nil)
}

// fetchColumns asks the node in hand for each column by itself.
func (r *reader) fetchColumns(ctx context.Context) (map[string][]byte, error) {
	values := map[string][]byte{}
	for name := range r.columns {
		path := append(under(r.path, r.here...), name)
		if checkPath(path) != nil {
			continue
		}
		value, err := r.get(ctx, path, nil, wholeBytes)
		if err != nil {
			return nil, err
		} else if value[0] != 'n' {
			values[name] = value
		}
	}
	return values, nil
}

func objectOf(values map[string][]byte) []byte {
	object := []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		object = append(appendKey(object, []byte(jsonString(name))), values[name]...)
	}
	return append(object, '}')
}

// search finds the records in the value of the node in hand.
func (r *reader) search(value []byte) error {
	if value[0] != '{' && value[0] != '[' {
		if value[0] != 'n' {
			if r.strays++; r.strays == 1 {
				r.firstStray = strconv.Quote(r.where())
			}
		}
		return nil
	}
	for key := range jsonl.Members(value) {
		if key == nil {
			break
		} else if _, isColumn := r.columns[string(jsonl.Unquote(key))]; isColumn {
			return r.add(value)
		}
	}
	for _, c := range childrenOf(value) {
		if err := r.inside(c.key, func() error { return r.search(c.value) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) where() string { return r.db.place(under(r.path, r.here...)) }

// add takes the node in hand as a row.
func (r *reader) add(record []byte) error {
	if r.batch.Full() {
		if err := r.send(r.batch.Chunk(nil)); err != nil {
			return err
		}
	}
	r.rows, r.deep = r.rows+1, r.deep || len(r.here) > 1
	if !r.reshape && r.keyColumn == "" {
		r.batch.Add(record, r.where)
		return nil
	}
	r.record = append(r.record[:0], '{')
	for key, value := range jsonl.Members(record) {
		if t, isColumn := r.columns[string(jsonl.Unquote(key))]; isColumn {
			r.record = appendDeclared(appendKey(r.record, key), t, value)
		}
	}
	path := r.here
	if len(path) == 0 {
		path = r.path
	}
	if r.keyColumn != "" && len(path) > 0 {
		r.escaped = jsonl.AppendString(r.escaped[:0], []byte(r.keyColumn))
		r.record = jsonl.AppendString(appendKey(r.record, r.escaped), []byte(path[len(path)-1]))
	}
	r.record = append(r.record, '}')
	r.batch.Add(r.record, r.where)
	return nil
}

func (r *reader) Close() error {
	r.db.rest()
	return nil
}
