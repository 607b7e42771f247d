// Package sqlstate gives errors the five-character codes by which PostgreSQL's clients tell them apart.
package sqlstate

import "errors"

// A Code is a SQLSTATE. It is an error so that fault.Mark can put it on another.
type Code string

// The codes of what is wrong with a statement or with a value.
const (
	NotSupported      Code = "0A000"
	ManyRows          Code = "21000"
	OutOfRange        Code = "22003"
	TimeOutOfRange    Code = "22008"
	DivisionByZero    Code = "22012"
	InvalidText       Code = "22P02"
	Mistake           Code = "42000" // in a statement, of no kind below
	Syntax            Code = "42601"
	AmbiguousColumn   Code = "42702"
	UndefinedColumn   Code = "42703"
	UndefinedObject   Code = "42704"
	Grouping          Code = "42803"
	UndefinedFunction Code = "42883"
	UndefinedTable    Code = "42P01"
	UndefinedParam    Code = "42P02"
	DuplicateTable    Code = "42P07"
	LimitExceeded     Code = "54000"
)

func (c Code) Error() string { return "SQLSTATE " + string(c) }

// Of returns the code of an error, or "" if it has none.
func Of(err error) Code {
	code, _ := errors.AsType[Code](err)
	return code
}
