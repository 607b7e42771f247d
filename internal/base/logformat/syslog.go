package logformat

import (
	"encoding/json"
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
	months = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}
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
	o.textUnless("-", "time", m.time)
	o.textUnless("-", "host", m.host)
	o.textUnless("-", "app", m.app)
	o.textUnless("-", "pid", m.pid)
	if m.priority >= 0 {
		o.text("severity", severities[m.priority%8])
		o.text("facility", facilities[m.priority/8])
		o.raw("severity_code", strconv.Itoa(m.priority%8))
	}
	o.textUnless("-", "msgid", m.id)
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
	if m.time, text = cutStamp(text); m.time != "" {
		// A local sender names no host.
		if host, rest := cutWord(text); !strings.HasSuffix(host, ":") && !strings.Contains(host, "[") {
			m.host, text = host, m.cutSelector(rest)
		}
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

// cutStamp takes RFC 3339, or the likes of "Jan  5 10:00:00". Routers add a counter, a star, a year and a colon.
func cutStamp(text string) (stamp, rest string) {
	start := text
	if counter, after := cutWord(start); strings.HasSuffix(counter, ":") && isNumber(counter[:len(counter)-1]) {
		start = after
	}
	start = strings.TrimPrefix(start, "*")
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
	}
	return strings.TrimRight(start[:len(start)-len(rest)], " :"), rest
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

// cutTag reads "app: message", "app[pid]: message" and "app[pid] message".
func cutTag(text string) (app, pid, message string) {
	end := strings.IndexAny(text, ":[ ")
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
