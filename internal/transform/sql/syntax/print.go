package syntax

import (
	"fmt"
	"strconv"
	"strings"
)

func (n *Literal) String() string {
	if n.Kind != Text {
		return n.Value
	}
	return strings.TrimLeft(n.Type+" '", " ") + strings.ReplaceAll(n.Value, "'", "''") + "'"
}

func (n *Name) String() string { return join(n.Parts, ".") }

func (p Part) String() string {
	if p.Quoted {
		return "`" + strings.ReplaceAll(p.Text, "`", "``") + "`"
	}
	return p.Text
}

func (n *Paren) String() string { return "(" + n.X.String() + ")" }

func (n *Unary) String() string {
	x := n.X.String()
	if n.Op == "NOT" || strings.HasPrefix(x, "-") { // two dashes would start a comment
		return n.Op + " " + x
	}
	return n.Op + x
}

func (n *Binary) String() string { return n.X.String() + " " + n.Op + " " + n.Y.String() }

func (n *IsNull) String() string { return fmt.Sprintf("%s IS %sNULL", n.X, not(n.Not)) }

func (n *In) String() string {
	return fmt.Sprintf("%s %sIN (%s)", n.X, not(n.Not), join(n.List, ", "))
}

func (n *Between) String() string {
	return fmt.Sprintf("%s %sBETWEEN %s AND %s", n.X, not(n.Not), n.Low, n.High)
}

func (n *Like) String() string {
	return fmt.Sprintf("%s %sLIKE %s%s", n.X, not(n.Not), n.Pattern, optional(" ESCAPE ", n.Escape))
}

func (n *Case) String() string {
	var text strings.Builder
	text.WriteString("CASE" + optional(" ", n.Subject))
	for i, when := range n.When {
		fmt.Fprintf(&text, " WHEN %s THEN %s", when, n.Then[i])
	}
	return text.String() + optional(" ELSE ", n.Else) + " END"
}

func (n *Cast) String() string {
	name, target := "CAST", n.Type.Text
	if n.Try {
		name = "TRY_CAST"
	}
	if n.Sizes != nil {
		sizes := make([]string, len(n.Sizes))
		for i, size := range n.Sizes {
			sizes[i] = strconv.Itoa(size)
		}
		target += " (" + strings.Join(sizes, ", ") + ")"
	}
	return fmt.Sprintf("%s(%s AS %s)", name, n.X, target)
}

func (n *Call) String() string {
	if n.Bare {
		return n.Name
	}
	return n.Name + "(" + join(n.Args, ", ") + ")"
}

func (n *Extract) String() string { return fmt.Sprintf("EXTRACT(%s FROM %s)", n.Field, n.X) }

func (n *AtZone) String() string { return fmt.Sprintf("%s AT TIME ZONE %s", n.X, n.Zone) }

func not(negated bool) string {
	if negated {
		return "NOT "
	}
	return ""
}

func optional(prefix string, n Node) string {
	if n == nil {
		return ""
	}
	return prefix + n.String()
}

func join[T fmt.Stringer](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, separator)
}
