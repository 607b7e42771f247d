package fault

import (
	"fmt"
	"strings"
)

// A Remedy is an option or a function that gets a caller past an error, as a Go
// program spells it. Passed to [New] or [Errorf], it stands in the message, and
// a program with other names for it, such as flags, can [Respell] the error.
type Remedy struct {
	Spelling string   `cbor:"1,keyasint"` // a format for Args, and the remedy's identity
	Args     []string `cbor:"2,keyasint,omitempty"`
}

// The remedies.
var (
	Again            = Remedy{Spelling: "the option Again"}
	Columns          = Remedy{Spelling: "CSV.Columns"}
	Delimiter        = Remedy{Spelling: "CSV.Delimiter"}
	HeaderLine       = Remedy{Spelling: "CSV.HeaderLine"}
	KeepRows         = Remedy{Spelling: "CSV.KeepRows"}
	Quotes           = Remedy{Spelling: "CSV.Quotes as true"}
	NoQuotes         = Remedy{Spelling: "CSV.Quotes as false"}
	Multiline        = Remedy{Spelling: "the pattern First"}
	Syslog           = Remedy{Spelling: "the Format Syslog"}
	Decimal          = Remedy{Spelling: "Numbers.Decimal"}
	TimeLayout       = Remedy{Spelling: "Times.Layout"}
	Zone             = Remedy{Spelling: "Times.Zone"}
	SkipGaps         = Remedy{Spelling: "the option SkipGaps"}
	AcceptSinkAhead  = Remedy{Spelling: "Options.AcceptSinkAhead"}
	AcceptSinkBehind = Remedy{Spelling: "Options.AcceptSinkBehind"}
	ReplayCold       = Remedy{Spelling: "ReplayOptions.Cold with From"}
	ReplayFrom       = Remedy{Spelling: "ReplayOptions.From"}
	Output           = Remedy{Spelling: "the option Output"}
	SavepointEvery   = Remedy{Spelling: "Options.SavepointEvery"}
	Replay           = Remedy{Spelling: "Job.Replay"}
	Reset            = Remedy{Spelling: "checkpoint.Reset(%q)"}
	ResetSkipping    = Remedy{Spelling: "checkpoint.Reset(%q) with SkipGaps"}
	ResetOperator    = Remedy{Spelling: "checkpoint.ResetOperator(%q, %q)"}
	Trim             = Remedy{Spelling: "Store.Trim"}
	Restore          = Remedy{Spelling: "weir.Restore from %s"}
	Cluster          = Remedy{Spelling: "Options.Cluster"}
	Join             = Remedy{Spelling: "Options.Join"}
	HTTP             = Remedy{Spelling: "package server"}
	Address          = Remedy{Spelling: "the address of its HTTP server"}
	Token            = Remedy{Spelling: "Remote.Token"}
)

// With returns the remedy with its arguments.
func (r Remedy) With(args ...string) Remedy { return Remedy{r.Spelling, args} }

func (r Remedy) String() string {
	args := make([]any, len(r.Args))
	for i, arg := range r.Args {
		args[i] = arg
	}
	return fmt.Sprintf(r.Spelling, args...)
}

type remedied struct {
	error
	remedies []Remedy
}

func (r remedied) Unwrap() error { return r.error }

// Errorf is fmt.Errorf, and keeps the remedies that args are or have.
func Errorf(format string, args ...any) error {
	var remedies []Remedy
	for _, arg := range args {
		switch arg := arg.(type) {
		case Remedy:
			remedies = append(remedies, arg)
		case error:
			remedies = append(remedies, remediesOf(arg)...)
		}
	}
	return withRemedies(fmt.Errorf(format, args...), remedies)
}

func withRemedies(err error, remedies []Remedy) error {
	if len(remedies) == 0 {
		return err
	}
	return remedied{err, remedies}
}

func remediesOf(err error) (all []Remedy) {
	switch err := err.(type) { //nolint:errorlint // this is the walk down the tree
	case remedied:
		return err.remedies
	case interface{ Unwrap() error }:
		return remediesOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			all = append(all, remediesOf(cause)...)
		}
	}
	return all
}

// Respell returns err with other spellings, keyed by Go's, for its remedies.
func Respell(err error, spellings map[string]string) error {
	var pairs []string
	for _, r := range remediesOf(err) {
		if other, found := spellings[r.Spelling]; found {
			pairs = append(pairs, r.String(), Remedy{other, r.Args}.String())
		}
	}
	if len(pairs) == 0 {
		return err
	}
	return respelled{err, strings.NewReplacer(pairs...).Replace(err.Error())}
}

type respelled struct {
	cause   error
	message string
}

func (r respelled) Error() string { return r.message }
func (r respelled) Unwrap() error { return r.cause }
