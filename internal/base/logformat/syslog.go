package logformat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leodido/go-syslog/v4/rfc5424"
)

// syslog is RFC 5424, RFC 3164, and what daemons write to files, which is either without its priority.
//
// Senders bend the headers, and a time without a year or zone is the query's to settle. So only
// structured data goes through go-syslog, which refuses such a header and dates a time itself.
type syslog struct{}

func (syslog) Name() string { return Syslog }

func (syslog) Fields() []Field {
	return []Field{{"time", Time}, {"host", Text}, {"app", Text}, {"pid", Integer}, {"severity", Text}, {"facility", Text}, {"message", Text}}
}

// The names are rsyslog's, in the order of their codes.
var (
	severities = []string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
	facilities = []string{"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
		"ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"}
	weekdays = []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}
	months   = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}
)

type syslogMessage struct {
	priority                          int // -1 if it has none
	time, host, app, pid, id, message string
	structured                        bool // the message starts with structured data
}

func (syslog) write(o *object, record string) bool {
	m, ok := parseSyslog(record)
	if !ok {
		return false
	}
	o.optional("time", m.time)
	o.optional("host", m.host)
	o.optional("app", m.app)
	o.optional("pid", m.pid)
	if m.priority >= 0 {
		o.text("severity", severities[m.priority%8])
		o.text("facility", facilities[m.priority/8])
		o.raw("severity_code", strconv.Itoa(m.priority%8))
	}
	o.optional("msgid", m.id)
	if m.structured {
		m.message = writeStructuredData(o, m.message)
	}
	o.text("message", strings.TrimPrefix(m.message, "\ufeff"))
	return true
}

func (syslog) resembles(line string) bool {
	m, ok := parseSyslog(line)
	return ok && (m.priority >= 0 || m.host != "" && m.app != "")
}

func parseSyslog(text string) (m syslogMessage, ok bool) {
	if count, rest := cutWord(text); isNumber(count) && strings.HasPrefix(rest, "<") { // a capture has kept the framing
		text = rest
	}
	m.priority, text = cutPriority(strings.TrimRight(text, "\r\n\x00"))
	if rest, found := strings.CutPrefix(text, "1 "); found && (hasShape(rest, isoShape) || m.priority >= 0 && hasShape(rest, "- ")) {
		for _, field := range []*string{&m.time, &m.host, &m.app, &m.pid, &m.id} {
			*field, rest = cutWord(rest)
		}
		if m.message, m.structured = rest, hasShape(rest, "["); rest == "-" || hasShape(rest, "- ") {
			m.message = rest[min(len(rest), 2):]
		}
		return m, true
	}
	if m.time, text = cutStamp(text); m.time == "" {
		text = m.cutCiscoHeader(text)
	} else if rest := m.cutSelector(text); rest != text {
		text = rest
	} else if host, rest := cutWord(text); !strings.HasSuffix(host, ":") && !strings.Contains(host, "[") { // a local sender names none
		m.host, text = host, strings.TrimPrefix(m.cutSelector(rest), ": ")
	}
	m.app, m.pid, m.message = cutTag(text)
	return m, m.time != "" || m.priority >= 0
}

func cutPriority(text string) (priority int, rest string) {
	if end := strings.IndexByte(text[:min(len(text), len("<191>"))], '>'); end > 0 && text[0] == '<' && isNumber(text[1:end]) {
		if priority, _ = strconv.Atoi(text[1:end]); priority < 8*len(facilities) {
			return priority, strings.TrimLeft(text[end+1:], " ")
		}
	}
	return -1, text
}

// cutStamp takes RFC 3339, or the likes of "Jan  5 10:00:00", with any year before or after the clock.
func cutStamp(text string) (stamp, rest string) {
	start := text
	weekday, rest := cutWord(text)
	if slices.Contains(weekdays, weekday) {
		start = rest
	}
	word, rest := cutWord(start)
	if !hasShape(word, isoShape) {
		var day string
		if day, rest = cutWord(rest); !slices.Contains(months, word) || !isNumber(day) || len(day) > 2 {
			return "", text
		}
		if hasShape(rest, "9999 ") {
			_, rest = cutWord(rest)
		}
		if word, rest = cutWord(rest); !hasShape(word, "99:99:99") {
			return "", text
		}
		if start != text && hasShape(rest, "9999 ") { // without a weekday it may be a host
			_, rest = cutWord(rest)
		}
	}
	return strings.TrimRight(start[:len(start)-len(rest)], " :"), rest
}

// cutCiscoHeader takes the likes of "124: router: *Jan  5 10:00:10.123 UTC: ", if text starts so.
func (m *syslogMessage) cutCiscoHeader(text string) string {
	const mostParts = 4
	host, rest := "", text
	for range mostParts {
		part, after, found := strings.Cut(rest, ": ")
		if !found || m.priority < 0 {
			break
		}
		stamp := strings.TrimLeft(part, "*.")
		if clock, zone := cutStamp(stamp); clock != "" && !strings.Contains(zone, " ") {
			m.time, m.host = stamp, host
			return after
		} else if strings.Contains(part, " ") {
			break
		} else if rest = after; !isNumber(part) {
			host = part
		}
	}
	return text
}

// cutSelector takes a priority by name, such as the daemon.info of BusyBox and, in angle brackets, FreeBSD.
func (m *syslogMessage) cutSelector(text string) string {
	word, rest := cutWord(text)
	name, level, _ := strings.Cut(strings.Trim(word, "<>"), ".")
	if level == "warn" {
		level = "warning"
	}
	severity := slices.Index(severities, level)
	if severity < 0 || !slices.Contains(facilities, name) {
		return text
	}
	m.priority = 8*slices.Index(facilities, name) + severity
	return rest
}

// spacedTag is that of a program on macOS with spaces in its name.
var spacedTag = regexp.MustCompile(`^\pL[\w.-]*( [\w.-]+){1,4}\[\d+\]: `)

// cutTag reads "app: message", "app[pid]: message" and "app[pid] message".
func cutTag(text string) (app, pid, message string) {
	end := strings.IndexAny(text, ":[ ")
	if end > 0 && text[end] == ' ' && spacedTag.MatchString(text) {
		end = strings.IndexByte(text, '[')
	}
	if end <= 0 || text[end] == ' ' || hasShape(text[end:], "://") {
		return "", "", text
	}
	app, message = text[:end], text[end:]
	if message[0] == '[' {
		var closed bool
		if pid, message, closed = strings.Cut(message[1:], "]"); !closed || strings.Contains(pid, " ") {
			return "", "", text
		}
	}
	return app, pid, strings.TrimPrefix(strings.TrimPrefix(message, ":"), " ")
}

// writeStructuredData adds the field data, and returns the rest. A text that has none is all message.
func writeStructuredData(o *object, text string) (message string) {
	const emptyHeader = "<0>1 - - - - - "
	parsed, err := rfc5424.NewMachine().Parse([]byte(emptyHeader + text))
	m, _ := parsed.(*rfc5424.SyslogMessage)
	if err != nil || m == nil || m.StructuredData == nil {
		return text
	}
	data, _ := json.Marshal(m.StructuredData) // maps of strings cannot fail
	o.raw("data", string(data))
	if m.Message == nil {
		return ""
	}
	return *m.Message
}
