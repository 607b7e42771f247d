package sparksql

import (
	"strings"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/spark/javare"
)

// A value is a field of a record, or the number or time in it.
type value struct {
	sql expr // NULL if the record has none
	// foreign holds if Spark cannot be trusted to read it as weir does.
	foreign expr
	// jsonNumber holds for a field whose decimal mark is always a point.
	jsonNumber expr
}

// A reader finds the fields of one format.
type reader struct {
	unreadable, foreign expr
	field               func(name string) value
}

func trimmed(text expr) expr {
	return sqlf(`regexp_extract(%s, r'(?s)\A[`+space+`]*+(.*[^`+space+`])', 1)`, text)
}

func (b *builder) group(g javare.Regexp, f query.Field) (value, error) {
	var choices []expr
	for _, group := range f.Groups {
		if err := g.CheckGroup(group, f.Name); err != nil {
			return value{}, refusal("--grep", "%v", err)
		}
		choices = append(choices, sqlf("IF(record RLIKE %s, regexp_extract(record, %s, 1), NULL)",
			b.param("uses_group", g.Using(group)), b.param("group_pattern", g.Capturing(group))))
	}
	return value{b.let("field", "coalesce(%s)", join(choices, ", ")), never, never}, nil
}

// accessLog follows record.ParseAccessLog.
func (b *builder) accessLog(line expr) reader {
	const quoted = `((?:[^"\\]|\\.?|"(?! |\z))*+)`
	pattern := b.param("access_log", `(?s)\A(?>([^"]*?(?= \[\p{ASCII}{2}/\p{ASCII}{3}/\p{ASCII}{4}:)|.*?) \[)(?>(.*?)\] ) *"`+quoted+`" +(-|\d+) (-|\d+)(?= |\z)(?: *"`+quoted+`"?(?: *"`+quoted+`)?)?`)
	part := func(group int) expr { return sqlf("regexp_extract(%s, %s, %s)", line, pattern, sqlf("%d", group)) }
	extract := func(text, pattern expr) expr { return sqlf(`regexp_extract(%s, r'(?s)\A%s', 1)`, text, pattern) }
	who, when := b.let("who", "%s", part(1)), b.let("logged", "%s", part(2))
	client := b.let("client", `IF(contains(%[1]s, ' - '), substring_index(substring_index(substring_index(%[1]s, ' - ', 1), ',', 1), ' ', -1), substring_index(%[1]s, ' ', 1))`, who)
	target := extract(part(3), `[A-Z_-]* (.+)`)
	resource := extract(target, `(.*(?= HTTP/)|.*)`)
	fields := map[string]expr{
		"client": client, "time": when, "status": part(4), "referer": part(6), "agent": part(7),
		"user":     extract(who, `(?:.*? - |[^ ]* [^ ]* )(.*)`),
		"method":   extract(part(3), `([A-Z_-]*) .`),
		"path":     extract(resource, `([^?]*)`),
		"query":    extract(resource, `[^?]*\?(.*)`),
		"protocol": extract(target, `.* (HTTP/.*)`),
		"bytes":    sqlf("replace(%s, '-', '0')", part(5)),
	}
	return reader{sqlf("%s = '' OR %s = ''", client, when), never, func(name string) value {
		for known, text := range fields {
			if strings.EqualFold(known, name) {
				return value{b.let("field", "nullif(%s, '')", text), never, never}
			}
		}
		return value{"CAST(NULL AS STRING)", never, never}
	}}
}
