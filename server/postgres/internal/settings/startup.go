package settings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
)

// ambient are those that clients take from their machine without being asked. At start-up a
// value that is not honoured only gets a warning, and the client is told the one that holds.
var ambient = []string{"timezone", "datestyle", "client_encoding"}

// New returns the settings that the parameters of a start-up message ask for.
func New(parameters map[string]string, readOnly bool) (_ *Settings, warnings []string, _ error) {
	s := &Settings{initial: pgcatalog.Settings(), readOnly: readOnly, reported: map[string]string{}}
	maps.Copy(s.initial, harmless)
	maps.Copy(s.initial, defaults)
	s.initial[pgcatalog.UserSetting] = cmp.Or(strings.ToValidUTF8(parameters["user"], "\uFFFD"), s.initial[pgcatalog.UserSetting])
	asked, err := parseOptions(parameters["options"])
	if err != nil {
		return nil, nil, err
	}
	for name, value := range parameters {
		if name != "user" && name != "database" && name != "options" {
			asked[strings.ToLower(name)] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		value, err := s.check(name, strings.ToValidUTF8(asked[name], "\uFFFD"))
		switch {
		case err == nil:
			s.initial[name] = value
		case slices.Contains(ambient, name):
			warnings = append(warnings, fmt.Sprint(err))
		default:
			return nil, nil, err
		}
	}
	return s, warnings, nil
}

var (
	// In options, a backslash keeps the character after it from ending a word.
	optionWord = regexp.MustCompile(`(?s)(\\.|\S)+`)
	escape     = regexp.MustCompile(`(?s)\\(.)`)
)

// parseOptions reads a command line of "-c name=value" and "--name=value".
func parseOptions(line string) (map[string]string, error) {
	asked, words := map[string]string{}, optionWord.FindAllString(line, -1)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, found := strings.Cut(escape.ReplaceAllString(word, "$1"), "=")
		if !found || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, fault.New(sqlstate.Syntax, "cannot read %.100q among the connection's options; write -c name=value", word)
		}
		asked[strings.ReplaceAll(strings.ToLower(name[2:]), "-", "_")] = value
	}
	return asked, nil
}
