// Package settings keeps those of a PostgreSQL session. A setting is honoured, or has no bearing
// on any result, or is refused by name.
package settings

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
)

const (
	// MaxBytes is the longest name or value.
	MaxBytes = 1024
	// maxChanged is how many a session may have set.
	maxChanged = 100
)

// Settings are those of one session, by their names in lower case.
type Settings struct {
	initial  map[string]string
	now      Snapshot
	readOnly bool
	reported map[string]string
}

// A Snapshot is what statements have set. Its maps are never changed.
type Snapshot struct {
	session map[string]string
	// local lasts until the end of the transaction.
	local map[string]string
}

// Snapshot returns what Restore goes back to.
func (s *Settings) Snapshot() Snapshot { return s.now }

// Restore takes back what has been set since a snapshot.
func (s *Settings) Restore(to Snapshot) { s.now = to }

// EndTransaction drops what was set only for that.
func (s *Settings) EndTransaction() { s.now.local = nil }

func (s *Settings) lookup(name string) (string, bool) {
	if s.readOnly && strings.HasSuffix(name, readOnly) {
		return "on", true
	}
	for _, values := range [...]map[string]string{s.now.local, s.now.session} {
		if value, found := values[name]; found {
			return value, true
		}
	}
	if slices.Contains(modes, name) {
		return s.lookup("default_" + name)
	}
	value, found := s.initial[name]
	return value, found
}

func (s *Settings) value(name string) string {
	value, _ := s.lookup(name)
	return value
}

// Get is SHOW.
func (s *Settings) Get(name string) (string, error) {
	if value, found := s.lookup(name); found {
		return value, nil
	}
	return "", unknown(name)
}

// All returns a new map.
func (s *Settings) All() map[string]string {
	all := maps.Clone(s.initial)
	maps.Copy(all, s.now.session)
	maps.Copy(all, s.now.local)
	for name := range all {
		all[name] = s.value(name)
	}
	return all
}

// Set is SET, or SET LOCAL.
func (s *Settings) Set(name, value string, local bool) error {
	value, err := s.check(name, value)
	if err != nil {
		return err
	}
	return s.put(name, value, local)
}

func (s *Settings) put(name, value string, local bool) error {
	now := Snapshot{maps.Clone(s.now.session), maps.Clone(s.now.local)}
	delete(now.local, name)
	values := &now.session
	if local || slices.Contains(modes, name) {
		values = &now.local
	}
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[strings.Clone(name)] = strings.Clone(value) // they may be parts of a long text
	if len(*values) > maxChanged {
		return fault.New(fault.ErrTooLarge, "a session can change %d settings; RESET ALL makes room", maxChanged)
	}
	s.now = now
	return nil
}

// Reset is RESET, of all for "".
func (s *Settings) Reset(name string, local bool) error {
	if name == "" {
		s.now = Snapshot{}
		return nil
	}
	value, found := s.initial[name]
	if !found && !isCustom(name) || len(name) > MaxBytes {
		return unknown(name)
	}
	return s.put(name, value, local)
}

// SetModes sets all the modes of a transaction, or none.
func (s *Settings) SetModes(modes map[string]string) error {
	before := s.now
	for name, value := range modes {
		if err := s.Set(name, value, false); err != nil {
			s.now = before
			return err
		}
	}
	return nil
}

// ReadOnly reports whether the transaction is.
func (s *Settings) ReadOnly() bool { return s.value(readOnly) == "on" }

// WantsWarnings reports whether the client is to get them.
func (s *Settings) WantsWarnings() bool { return s.value("client_min_messages") != "error" }

// StatementTimeout returns 0 for none.
func (s *Settings) StatementTimeout() time.Duration {
	d, _ := parseDuration(s.value("statement_timeout")) // it has been checked
	return d
}

// reported are those of whose values a client is kept informed.
var reported = []string{
	"server_version", "server_encoding", "client_encoding", "application_name", "default_transaction_read_only", "in_hot_standby",
	"is_superuser", "session_authorization", "datestyle", "intervalstyle", "timezone", "integer_datetimes", "standard_conforming_strings",
}

// Unreported yields the names and values that the client has yet to be told, once.
func (s *Settings) Unreported() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, name := range reported {
			value := s.value(name)
			if told, was := s.reported[name]; was && told == value {
				continue
			}
			s.reported[name] = value
			if !yield(Spelling(name), value) {
				return
			}
		}
	}
}

// Spelling returns a name as PostgreSQL writes it.
func Spelling(name string) string {
	for _, spelling := range [...]string{"DateStyle", "IntervalStyle", "TimeZone"} {
		if strings.EqualFold(name, spelling) {
			return spelling
		}
	}
	return name
}

func unknown(name string) error {
	return fault.New(sqlstate.UndefinedObject, "unrecognized configuration parameter %.100q; SHOW ALL lists those that weir has", name)
}
