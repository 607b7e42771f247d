package sparksql

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/record"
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
	return sqlf(`regexp_replace(%s, r'\A[`+space+`]++|(?<![`+space+`])[`+space+`]++\z', '')`, text)
}

func (b *builder) group(g grep, f query.Field) (value, error) {
	var choices []expr
	for _, group := range f.Groups {
		if err := g.checkGroup(group, f.Name); err != nil {
			return value{}, err
		}
		choices = append(choices, sqlf("IF(record RLIKE %s, regexp_extract(record, %s, 1), NULL)",
			b.param("uses_group", g.using(group)), b.param("group_pattern", g.capturing(group))))
	}
	return value{b.let("field", "coalesce(%s)", join(choices, ", ")), never, never}, nil
}

// accessLog follows record.ParseAccessLog.
func (b *builder) accessLog(line expr) reader {
	const quoted = `((?:[^"\\]|\\.?|"(?! |\z))*+)`
	pattern := b.param("access_log", `(?s)\A(?>(.*?) \[)(?>(.*?)\] ) *"`+quoted+`" +(-|\d+) (-|\d+)(?= |\z)(?: *"`+quoted+`"?(?: *"`+quoted+`)?)?`)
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

// json reads JSON and CSV rows. Spark respells numbers, so each is first made a
// string: 1.50 becomes "1.50|", and "text" becomes "|text". No record can then
// hold "end", which proves that the parser has met no stray text before it.
func (b *builder) json(line expr, format record.Format) reader {
	const token = `"((?:[^"\\]++|\\.)*+)"|(-?(?:0|[1-9]\d*+)(?:\.\d++)?+(?:[eE][+-]?\d++)?+)(?!\s*:)`
	tagged := b.let("tagged", `'[' || regexp_replace(%s, r'(?s)`+token+`', '"$2|$1"') || ',"end"]'`, line)
	parsed := b.let("parsed", "try_cast(try_parse_json(%s) AS ARRAY<VARIANT>)", tagged)
	opens := sqlf("left(%s, 1) IN ('{', '[')", line)
	root := b.let("root", "IF(%s AND try_cast(get(%s, 1) AS STRING) = 'end', get(%[2]s, 0), NULL)", opens, parsed)
	members := b.let("members", "try_cast(%s AS MAP<STRING, VARIANT>)", root)

	// Spark's parser refuses repeated keys, long keys and deep nesting, and reads
	// half of a surrogate pair as a question mark.
	const loneSurrogate = `(?i)\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]`
	foreign := sqlf(`IF(%s IS NULL, %s AND (get_json_object(%s, '$[1]') = 'end' OR length(%[4]s) > 40000 OR regexp_count(%[4]s, r'[\[{]') > 900), %[4]s RLIKE r'`+loneSurrogate+`')`,
		root, opens, tagged, line)

	return reader{root + " IS NULL", foreign, func(name string) value {
		whole := sqlf("try_element_at(%s, %s)", members, b.param("name", "|"+name))
		choices, unsure := []expr{whole}, never
		if keys := strings.Split(name, "."); len(keys) > 1 || isIndex(name) {
			path := b.let("path", "%s", b.path(root, keys))
			choices = []expr{path, whole}
			if len(keys) > 2 {
				unsure = sqlf("%s IS NULL AND %s RLIKE %s", path, tagged, b.param("dotted_key", dottedKeys(keys)))
			}
		}
		if format == record.CSV {
			alike := b.let("alike", "map_values(map_filter(%s, (k, v) -> k RLIKE %s))", members, b.param("column_pattern", columnPattern(name)))
			choices = append([]expr{whole, sqlf("get(%s, 0)", alike)}, slices.DeleteFunc(choices, func(c expr) bool { return c == whole })...)
			unsure = anyOf(unsure, sqlf("%s IS NULL AND size(%s) > 1", whole, alike)) // Spark forgets which came first
		}
		raw := b.let("raw", "try_cast(coalesce(%s) AS STRING)", join(choices, ", "))
		return value{
			sql:        b.let("field", "IF(startswith(%[1]s, '|'), substr(%[1]s, 2), rtrim('|', %[1]s))", raw),
			foreign:    anyOf(unsure, sqlf("left(%s, 1) IN ('{', '[')", raw)),
			jsonNumber: sqlf("NOT startswith(%s, '|')", raw),
		}
	}}
}

func (b *builder) path(node expr, keys []string) expr {
	if slices.Contains(keys, "") {
		return "CAST(NULL AS VARIANT)"
	}
	for _, key := range keys {
		if isIndex(key) {
			node = b.let("node", "%s", node)
		}
		member := sqlf("try_element_at(try_cast(%s AS MAP<STRING, VARIANT>), %s)", node, b.param("name", "|"+key))
		if index, _ := strconv.Atoi(key); isIndex(key) {
			member = sqlf("coalesce(%s, get(try_cast(%s AS ARRAY<VARIANT>), %s))", member, node, sqlf("%d", index))
		}
		node = member
	}
	return node
}

func isIndex(key string) bool {
	_, err := strconv.ParseUint(key, 10, 31)
	return err == nil
}

// dottedKeys matches a tagged key that may be a part of a path, with dots of its own.
func dottedKeys(keys []string) string {
	choices := []string{`[^"\\]*+\\.(?:[^"\\]|\\.)*+`} // an escape may hide anything
	for from := range keys {
		for to := from + 2; to <= len(keys) && to-from < len(keys); to++ {
			choices = append(choices, javaLiteral(strings.Join(keys[from:to], ".")))
		}
	}
	return `"\|(?:` + strings.Join(choices, "|") + `)"\s*:`
}

// columnPattern matches the tagged names that record.CSV takes for the same column.
func columnPattern(name string) string {
	const padding = `[` + space + `]*+`
	pattern := `\A\|` + padding
	for _, r := range strings.TrimSpace(name) {
		if r == '_' || unicode.IsSpace(r) {
			pattern += `(?:_|[` + space + `](?!` + padding + `\z))`
			continue
		}
		lower := unicode.ToLower(r)
		pattern += javaSet(slices.DeleteFunc(append(folds(lower), 'İ'), func(other rune) bool { return unicode.ToLower(other) != lower }))
	}
	return pattern + padding + `\z`
}
