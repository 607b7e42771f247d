package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// otherFormat names the format that some records look like, unless they are read in that. It is "" if there is none.
func otherFormat(read string, samples []dstream.Record) string {
	var lines []string
	for _, sample := range samples {
		if strings.TrimSpace(sample.Text) != "" {
			lines = append(lines, sample.Text)
		}
	}
	isAccessLog := func(line string) bool {
		_, ok := record.ParseAccessLog(line)
		return ok
	}
	switch name := logformat.Suggest(lines); {
	case name == "" && read != logformat.AccessLog && slices.ContainsFunc(lines, isAccessLog):
		return logformat.AccessLog
	case name == read:
		return ""
	default:
		return name
	}
}

func adviseFormat(name string) string {
	switch {
	case name == logformat.AccessLog:
		return "the records look like an access log, which has fields if it is read with --format access-log"
	case logformat.IsTable(name):
		return fmt.Sprintf("the records look like a %s log, which has fields if it is stored with --format %[1]s", name)
	default:
		return fmt.Sprintf("the records look like a %s log, which has fields if it is read with --format %[1]s", name)
	}
}

func (x *extractor) suggest(name string, samples []dstream.Record) string {
	var fields []string
	for _, sample := range samples {
		row, _ := x.parse(sample.Text)
		fields = append(fields, row.Names()...)
	}
	groups := slices.DeleteFunc(slices.Clone(x.groupNames()), func(group string) bool { return group == "" })
	if rest, isArray := strings.CutPrefix(strings.TrimSpace(samples[0].Text), "["); isArray && strings.HasPrefix(strings.TrimSpace(rest), "{") {
		return arrayAdvice
	}
	switch first, other := samples[0].Text, otherFormat(x.format, samples); {
	case originHeaders[name] != "":
		return "records have it if they are stored with --origin"
	case len(fields) > 0 && other != "" && logformat.Find(x.format) == nil:
		return adviseFormat(other) + "; or try " + closest(name, append(groups, fields...))
	case len(fields) > 0:
		return "try " + closest(name, append(groups, fields...))
	case other != "":
		return adviseFormat(other)
	case len(groups) > 0:
		return "try " + closest(name, groups)
	case x.format == logformat.AccessLog:
		return "the records are not in the common or combined log format; the first is " + Excerpt(first)
	case !x.expectsJSON():
		return "the records are not in the format " + x.format + "; the first is " + Excerpt(first)
	case strings.IndexAny(strings.TrimSpace(first), "{[") == 0:
		return "the records are not JSON Lines, with one whole object on each line; the first is " + Excerpt(first) +
			"; `jq -c` makes such lines of other JSON, and a named group of --grep makes a field of any text"
	case strings.ContainsAny(first, ",;\t|") && strings.Contains(strings.ToLower(first), strings.ToLower(name)):
		return "the records look like CSV, which has columns if it is read with --format csv"
	default:
		return "the records are plain text, such as " + Excerpt(first) +
			"; make a field with a named group, as in --grep '(?P<name>\\w+)', or name their --format: " + logformat.List()
	}
}

// closest lists some of names, those most like the wanted one first.
func closest(wanted string, names []string) string {
	const mostListed, longestCompared = 12, 100
	fold := func(name string) string {
		runes := []rune(strings.ToLower(name))
		return string(runes[max(len(runes)-longestCompared, 0):])
	}
	distances := map[string]int{}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, repeated := distances[name]
		if !repeated {
			last := name[strings.LastIndexByte(name, '.')+1:]
			distances[name] = min(levenshtein.ComputeDistance(fold(wanted), fold(name)), levenshtein.ComputeDistance(fold(wanted), fold(last)))
			if strings.Contains(fold(name), fold(wanted)) {
				distances[name] = min(distances[name], 1)
			}
		}
		return repeated
	})
	// Names that are not close keep the record's order.
	far := max(utf8.RuneCountInString(fold(wanted))/2, 2) + 1
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(min(distances[a], far), min(distances[b], far)) })
	var listed []string
	for _, name := range names[:min(len(names), mostListed)] {
		listed = append(listed, Excerpt(name))
	}
	if len(names) > mostListed {
		listed = append(listed, "...")
	}
	return strings.Join(listed, ", ")
}
