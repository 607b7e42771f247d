package settings

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
)

const (
	readOnly = "transaction_read_only"

	codeCannotChange sqlstate.Code = "55P02"
)

// modes last for one transaction. Each has a twin, with default_ before its name, that gives its first value.
var modes = []string{"transaction_isolation", readOnly, "transaction_deferrable"}

// A rule says which values a setting takes.
type rule struct {
	// accept gets a value in lower case, and returns it as it is shown.
	accept func(value string) (string, bool)
	advice string
}

var (
	boolean   = rule{onOrOff, "give on or off"}
	isolation = rule{
		oneOf("read committed", "read uncommitted"), "each statement reads the store as of its own start, which is READ COMMITTED",
	}
)

var rules = map[string]rule{
	"timezone":           {utc, "a session is always in UTC; convert a time with AT TIME ZONE, or give date_trunc a zone"},
	"datestyle":          {isoDates, "dates are always ISO, MDY; format one with to_char"},
	"intervalstyle":      {oneOf("postgres"), "intervals always have the style postgres"},
	"client_encoding":    {encoding, "text is always UTF8"},
	"extra_float_digits": {oneOf("1", "2", "3"), "a float always has the fewest digits that read back exactly; shorten one with round"},
	"search_path":        {withPublic, "all tables are in the schema public"},
	"statement_timeout":  {duration, "give milliseconds, or a number with a unit, such as '30s'"},
	"client_min_messages": {
		oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"),
		"give notice, warning or error",
	},
	"standard_conforming_strings": {onlyOn, "a backslash is an escape only in E'...'"},

	"transaction_isolation": isolation, "default_transaction_isolation": isolation,
	readOnly: boolean, "default_" + readOnly: boolean,
	"transaction_deferrable": boolean, "default_transaction_deferrable": boolean,
}

// harmless are those that tools set, and that bear on no result here, with their first values.
var harmless = map[string]string{
	"application_name": "", "bytea_output": "hex", "check_function_bodies": "on", "escape_string_warning": "on", "geqo": "on", "jit": "off",
	"idle_in_transaction_session_timeout": "0", "lock_timeout": "0", "lc_messages": "C", "lc_monetary": "C", "row_security": "on",
	"synchronous_commit": "on", "xmloption": "content",
}

// defaults are those that the catalog has no use for.
var defaults = map[string]string{
	"statement_timeout": "0", "client_min_messages": "notice", "role": "none",
	"transaction_deferrable": "off", "default_transaction_deferrable": "off",
}

// isCustom reports whether a name is an application's own, such as app.user.
func isCustom(name string) bool { return strings.Contains(name, ".") }

// check returns the value as it is shown.
func (s *Settings) check(name, value string) (string, error) {
	if max(len(name), len(value)) > MaxBytes {
		return "", fault.New(fault.ErrTooLarge, "the name or the value of the setting %.100q is over %d bytes", name, MaxBytes)
	}
	if _, is := harmless[name]; is || isCustom(name) {
		return value, nil
	}
	r, settable := rules[name]
	if _, known := s.initial[name]; known && !settable {
		return "", fault.New(codeCannotChange, "parameter %q cannot be changed", name)
	} else if !settable {
		return "", unknown(name)
	}
	shown, ok := r.accept(strings.ToLower(strings.TrimSpace(value)))
	if !ok {
		return "", fault.New(sqlstate.NotSupported, "%s cannot be set to %q: %s", Spelling(name), value, r.advice)
	}
	return shown, nil
}

func oneOf(values ...string) func(string) (string, bool) {
	return func(value string) (string, bool) { return value, slices.Contains(values, value) }
}

func onOrOff(value string) (string, bool) {
	if slices.Contains([]string{"on", "true", "t", "yes", "y", "1"}, value) {
		return "on", true
	}
	return "off", slices.Contains([]string{"off", "false", "f", "no", "n", "0"}, value)
}

func onlyOn(value string) (string, bool) {
	value, _ = onOrOff(value)
	return value, value == "on"
}

var utcNames = regexp.MustCompile(`^((etc/)?(utc|uct|gmt|universal|greenwich|zulu)|z|(etc/)?(utc|gmt)?[+-]?00?(:?00){0,2})$`)

func utc(value string) (string, bool) { return "UTC", utcNames.MatchString(value) }

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '"' })
}

func isoDates(value string) (string, bool) {
	isOther := func(item string) bool { return item != "iso" && item != "mdy" && item != "us" }
	return "ISO, MDY", value != "" && !slices.ContainsFunc(items(value), isOther)
}

// encoding takes SQL_ASCII, by which a client asks for the bytes as they are.
func encoding(value string) (string, bool) {
	switch strings.NewReplacer("-", "", "_", "", "'", "").Replace(value) {
	case "utf8", "unicode":
		return "UTF8", true
	case "sqlascii":
		return "SQL_ASCII", true
	}
	return "", false
}

// withPublic lets the other schemas on a path pass, as PostgreSQL does those that do not exist.
func withPublic(value string) (string, bool) {
	return value, slices.Contains(items(value), pgcatalog.Public)
}

func duration(value string) (string, bool) {
	d, ok := parseDuration(value)
	if d == 0 {
		return "0", ok
	}
	for _, name := range []string{"d", "h", "min", "s", "ms"} {
		if d%units[name] == 0 {
			return strconv.FormatInt(int64(d/units[name]), 10) + name, true
		}
	}
	return value, true
}

var units = map[string]time.Duration{
	"": time.Millisecond, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

func parseDuration(value string) (_ time.Duration, ok bool) {
	const longest = (1<<31 - 1) * time.Millisecond
	number := strings.TrimRight(value, "dhimnsu")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	unit, known := units[value[len(number):]]
	if n *= float64(unit); err != nil || !known || !(n >= 0 && n <= float64(longest)) {
		return 0, false
	}
	return time.Duration(n), true
}
