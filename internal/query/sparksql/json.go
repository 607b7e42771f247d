package sparksql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/spark/javare"
	"github.com/weir/weir/record"
)

// json reads JSON and CSV rows. Spark respells numbers, so each is first made a
// string: 1.50 becomes "1.50|", and "text" becomes "|text". No record can then
// hold "end", which proves that the parser has met no stray text before it.
func (b *builder) json(line expr, format record.Format) reader {
	const token = `"([^"\\]*+(?:\\.[^"\\]*+)*+)"|(-?(?:0|[1-9]\d*+)(?:\.\d++)?+(?:[eE][+-]?\d++)?+)(?!\s*:)`
	tagged := b.let("tagged", `'[' || regexp_replace(%s, r'(?s)`+token+`', '"$2|$1"') || ',"end"]'`, line)
	parsed := b.let("parsed", "try_parse_json(%s)", tagged)
	opens := sqlf("left(%s, 1) IN ('{', '[')", line)
	readable := b.let("readable", "%s AND try_variant_get(%s, '$[1]', 'STRING') <=> 'end'", opens, parsed)

	// Spark's parser refuses repeated keys, long keys and deep nesting, and reads
	// half of a surrogate pair as a question mark.
	const loneSurrogate = `(?i)\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]`
	foreign := sqlf(`IF(%[1]s, contains(%[4]s, r'\u') AND %[4]s RLIKE r'`+loneSurrogate+`',`+
		` %[2]s AND (get_json_object(%[3]s, '$[1]') = 'end' OR length(%[4]s) > 40000 OR regexp_count(%[4]s, r'[\[{]') > 900))`,
		readable, opens, tagged, line)

	return reader{"NOT " + readable, foreign, func(name string) value {
		found, unsure := b.let("member", "%s", b.path(parsed, []string{name})), never
		if keys := strings.Split(name, "."); len(keys) > 1 && !slices.Contains(keys, "") {
			nested := b.let("nested", "%s", b.path(parsed, keys))
			if len(keys) > 2 {
				unsure = sqlf("%s IS NULL AND %s RLIKE %s", nested, tagged, b.param("dotted_key", dottedKeys(keys)))
			}
			if format == record.CSV {
				found = sqlf("%s, %s", found, nested)
			} else {
				found = sqlf("%s, %s", nested, found)
			}
		} else if len(keys) > 2 {
			unsure = sqlf("%s RLIKE %s", tagged, b.param("dotted_key", dottedKeys(keys)))
		}
		if format == record.CSV {
			alike := b.let("alike", "IF(%s IS NULL, map_values(map_filter(try_variant_get(%s, '$[0]', 'MAP<STRING, VARIANT>'), (k, v) -> k RLIKE %s)), NULL)",
				sqlf("coalesce(%s)", found), parsed, b.param("column_pattern", columnPattern(name)))
			found = sqlf("%s, get(%s, 0)", found, alike)
			unsure = anyOf(unsure, sqlf("size(%s) > 1", alike)) // Spark forgets which came first
		}
		raw := b.let("raw", "try_cast(coalesce(%s) AS STRING)", found)
		return value{
			sql:        b.let("field", "IF(startswith(%[1]s, '|'), substr(%[1]s, 2), trim(TRAILING '|' FROM %[1]s))", raw),
			foreign:    anyOf(unsure, sqlf("left(%s, 1) IN ('{', '[')", raw)),
			jsonNumber: sqlf("NOT startswith(%s, '|')", raw),
		}
	}}
}

// plainKey matches the keys that a path of Spark, which has no escapes, can hold.
var plainKey = regexp.MustCompile(`^[\pL\pN_ .@-]*$`)

// path returns the VARIANT under some keys, any of which may be an array's index.
func (b *builder) path(node expr, keys []string) expr {
	path := "$[0]" // from node
	at := func(path string, kind expr) expr {
		return sqlf("try_variant_get(%s, %s, '%s')", node, b.param("path", path), kind)
	}
	for _, key := range keys {
		switch {
		case isIndex(key):
			node, path = b.let("node", "coalesce(%s, %s)", at(path+"["+key+"]", "VARIANT"), at(path+`["|`+key+`"]`, "VARIANT")), "$"
		case plainKey.MatchString(key):
			path += `["|` + key + `"]`
		default:
			node, path = sqlf("try_element_at(%s, %s)", at(path, "MAP<STRING, VARIANT>"), b.param("name", "|"+key)), "$"
		}
	}
	if path == "$" {
		return node
	}
	return at(path, "VARIANT")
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
			choices = append(choices, javare.Literal(strings.Join(keys[from:to], ".")))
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
		pattern += javare.Set(slices.DeleteFunc(append(javare.Folds(lower), 'İ'), func(other rune) bool { return unicode.ToLower(other) != lower }))
	}
	return pattern + padding + `\z`
}
