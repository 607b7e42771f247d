package record

import "strings"

// An Access is a line of a web server's access log. Its fields are as logged,
// escapes included, and empty if the line lacks them.
type Access struct {
	Client, User string
	Time         string // without its brackets
	// Method, Path, Query and Protocol are empty if the request is not HTTP.
	// Query is what follows the path's question mark.
	Method, Path, Query, Protocol string
	Status                        string
	Bytes                         string // "0" where the log has "-"
	Referer, Agent                string
}

var accessFields = [...]string{"client", "user", "time", "method", "path", "query", "protocol", "status", "bytes", "referer", "agent"}

func (a *Access) field(i int) Value {
	values := [len(accessFields)]*string{&a.Client, &a.User, &a.Time, &a.Method, &a.Path, &a.Query, &a.Protocol, &a.Status, &a.Bytes, &a.Referer, &a.Agent}
	switch {
	case i < 0:
		return Value{}
	case *values[i] == "":
		return Value{Kind: Null}
	}
	return Value{Text, *values[i]}
}

// ParseAccessLog reads the common and combined formats of Apache and nginx. It
// ignores a virtual host before the client and any fields after the agent, and
// lets the line's end close the last quote.
func ParseAccessLog(line string) (Access, bool) {
	who, rest := cutAtTime(strings.TrimSpace(line))
	var a Access
	a.Time, rest, _ = strings.Cut(rest, "] ")
	request, rest, quoted := cutQuoted(rest)
	a.Status, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
	if a.Bytes, rest, _ = strings.Cut(rest, " "); a.Bytes == "-" {
		a.Bytes = "0"
	}
	a.Client, a.User = clientAndUser(who)
	if !quoted || a.Client == "" || a.Time == "" || a.Bytes == "" || !allDigits(a.Bytes) || a.Status != "-" && !allDigits(a.Status) {
		return Access{}, false
	}
	a.Referer, rest, _ = cutQuoted(rest)
	a.Agent, _, _ = cutQuoted(rest)

	if method, target, _ := strings.Cut(request, " "); target != "" && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") == "" {
		if i := strings.LastIndex(target, " HTTP/"); i >= 0 {
			target, a.Protocol = target[:i], target[i+1:]
		}
		a.Method = method
		a.Path, a.Query, _ = strings.Cut(target, "?")
	}
	return a, true
}

// cutAtTime cuts at the first bracket, or at a later one that has the usual date, since a user's name may hold one.
func cutAtTime(line string) (who, rest string) {
	head, _, _ := strings.Cut(line, `"`)
	for before := range len(head) {
		if s := line[before:]; strings.HasPrefix(s, " [") && len(s) > 13 && s[4] == '/' && s[8] == '/' && s[13] == ':' {
			return line[:before], s[2:]
		}
	}
	who, rest, _ = strings.Cut(line, " [")
	return who, rest
}

// clientAndUser reads "[host] client[, proxy...] identity user". The identity
// is nearly always "-", and a user's name may hold spaces.
func clientAndUser(who string) (client, user string) {
	hosts, user, found := strings.Cut(who, " - ")
	if !found {
		client, user, _ = strings.Cut(who, " ")
		_, user, _ = strings.Cut(user, " ")
		return client, user
	}
	hosts, _, _ = strings.Cut(hosts, ",")
	return hosts[strings.LastIndexByte(hosts, ' ')+1:], user
}

func cutQuoted(text string) (inside, rest string, found bool) {
	if text, found = strings.CutPrefix(strings.TrimLeft(text, " "), `"`); !found {
		return "", "", false
	}
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if text[i] == '"' && (i+1 == len(text) || text[i+1] == ' ') {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", true
}
