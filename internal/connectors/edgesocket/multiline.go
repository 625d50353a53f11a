package edgesocket

import (
	"bytes"
	"encoding/json"

	"github.com/culvert-sync/culvert/internal/format/jsonl"
)

// joinLines gives a multiline event, which agents send as an array of lines, the shape
// of any other: the fields of its first line, the offset after its last, and all its
// text as the payload. Anything else is returned as it is.
func joinLines(event []byte) []byte {
	if !bytes.HasPrefix(event, []byte(`[{"_index":`)) {
		return event
	}
	var lines []map[string]json.RawMessage
	if json.Unmarshal(event, &lines) != nil {
		return event
	}
	joined := lines[0]
	if len(lines) > 1 {
		texts := make([][]byte, len(lines))
		for i, line := range lines {
			if texts[i] = line["payload"]; texts[i] == nil {
				return event
			}
			// Under the json output format, a line may have been parsed. Null is a blank one.
			var text string
			if json.Unmarshal(texts[i], &text) == nil {
				texts[i] = []byte(text)
			}
		}
		joined["payload"] = jsonl.AppendString(nil, bytes.Join(texts, []byte("\n")))
		joined["_offset"] = lines[len(lines)-1]["_offset"]
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(joined) // its parts have just been parsed
	return out.Bytes()
}
