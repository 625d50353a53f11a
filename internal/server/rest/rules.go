package rest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
)

type pluginRules struct {
	Engine string     `json:"engineType"`
	Role   job.Role   `json:"pluginType"`
	Name   string     `json:"pluginName"`
	Rule   optionRule `json:"optionRule"`
}

// optionRule has no conditions or constraints: plugins check those in code.
type optionRule struct {
	Optional    []optionInfo  `json:"optionalOptions"`
	Required    []requirement `json:"requiredOptions"`
	Conditions  [0]struct{}   `json:"conditionRules"`
	Constraints [0]struct{}   `json:"valueConstraints"`
}

type requirement struct {
	Type    string       `json:"ruleType"`
	Options []optionInfo `json:"options"`
}

type optionInfo struct {
	Key     string          `json:"key"`
	Type    string          `json:"type"`
	Default json.RawMessage `json:"defaultValue"`
	Help    string          `json:"description"`
	Aliases []string        `json:"fallbackKeys"`
	Choices []string        `json:"optionValues"`
}

// javaTypes are the names by which callers know the types of options.
var javaTypes = map[string]string{
	"string": "java.lang.String", "enum": "java.lang.String", "boolean": "java.lang.Boolean",
	"int": "java.lang.Integer", "long": "java.lang.Long", "milliseconds": "java.lang.Long", "seconds": "java.lang.Long",
	"double": "java.lang.Double", "number": "java.lang.Double",
	"list": "java.util.List<java.lang.String>", "map": "java.util.Map<java.lang.String, java.lang.String>",
	"object":          "java.util.Map<java.lang.String, java.lang.Object>",
	"list of objects": "java.util.List<java.util.Map<java.lang.String, java.lang.Object>>",
}

func (a *api) optionRules(r *http.Request) (pluginRules, error) {
	q := queryOf(r)
	role, name := job.Role(q.choice("type", "", string(job.SourceRole), string(job.SinkRole), string(job.TransformRole))), q.Get("plugin")
	if role == "" || name == "" {
		return pluginRules{}, cmp.Or(q.err, badRequest("give both type and plugin"))
	}
	var names []string
	for _, p := range job.Plugins(a.Plugins) {
		if p.Role != role {
			continue
		}
		if strings.EqualFold(p.Name, name) {
			return pluginRules{"seatunnel", role, p.Name, ruleOf(option.Describe(p.Options(), &job.Common{Role: role}))}, nil
		}
		names = append(names, p.Name)
	}
	return pluginRules{}, badRequest("there is no %s called %.80q; the %[1]ss are %[3]s", role, name, strings.Join(names, ", "))
}

func ruleOf(specs []option.Spec) optionRule {
	rule := optionRule{Optional: []optionInfo{}, Required: []requirement{}}
	for _, s := range specs {
		info := optionInfo{s.Name, cmp.Or(javaTypes[s.Type], "java.lang.Object"), defaultOf(s), s.Help, append([]string{}, s.Aliases...), s.Choices}
		switch {
		case s.Unsupported:
		case s.Required:
			rule.Required = append(rule.Required, requirement{"ABSOLUTELY_REQUIRED", []optionInfo{info}})
		default:
			rule.Optional = append(rule.Optional, info)
		}
	}
	return rule
}

// defaultOf gives a default in the JSON type of its option.
func defaultOf(s option.Spec) json.RawMessage {
	switch {
	case s.Default == "":
		return nil
	case javaTypes[s.Type] != javaTypes["string"] && json.Valid([]byte(s.Default)):
		return json.RawMessage(s.Default)
	}
	text, _ := json.Marshal(s.Default) // a string always encodes
	return text
}
