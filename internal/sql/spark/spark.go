// Package spark computes a SELECT on Apache Spark.
//
// Weir reads the records, and stages the columns that the plan scans as Parquet. The rest of the
// plan is printed as Spark SQL, which gives the rows that package exec would, or none. What SQL
// cannot say exactly is refused before anything runs, and a value beyond Spark's reach fails the
// query. Users' text reaches Spark only as data, or as the value of a named parameter.
package spark

import (
	"context"
	_ "embed" // for the driver
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/spark/submit"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

//go:embed driver.py
var driver []byte

// An Engine says where queries run.
type Engine struct {
	// Master is a URL such as local[4] or spark://HOST:7077.
	Master string
	// Stage is a directory that the workers have at the same path, or "" for the temporary one.
	Stage string
	// Staging, unless nil, gets the directory that a query has made there and will remove.
	Staging func(dir string)
	// Waiting, unless nil, is called if the cluster has no worker for a query.
	Waiting func()
}

// Select is exec.Select on Spark.
func (e Engine) Select(ctx context.Context, p *plan.Plan, options exec.SelectOptions, take func(*vec.Batch) error) (err error) {
	if _, err := translate(p, nil); err != nil {
		return err
	}
	cluster, err := submit.Connect(ctx, e.Master)
	if err != nil {
		return err
	}
	dir, err := submit.MakeStage(e.Stage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if e.Staging != nil {
		e.Staging(dir)
	}
	j, err := stage(ctx, p, options, dir)
	if err != nil {
		return err
	}
	if err := e.run(ctx, cluster, dir, j); err != nil {
		return err
	}
	return j.read(ctx, take)
}

// A job is a query whose tables are staged. The driver gets its exported fields.
type job struct {
	statement
	Tables []table `json:"tables"`
	// Output is the directory for the rows, and Failure the file for what has gone wrong instead.
	Output  string `json:"output"`
	Failure string `json:"failure"`

	types []vec.Type
}

// run has all the jobs share one start of Spark. The failure of one is for its read to report.
func (e Engine) run(ctx context.Context, cluster submit.Cluster, dir string, jobs ...*job) error {
	private := filepath.Join(dir, "driver")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	return submit.Application[*job]{Name: "streamctl sql", Driver: driver, Jobs: jobs, Waiting: e.Waiting}.Run(ctx, cluster, private)
}

var (
	raised     = regexp.MustCompile(`\[USER_RAISED_EXCEPTION\] (.*?) SQLSTATE`)
	errorClass = regexp.MustCompile(`\[([A-Z_]+)[].]`)
	unwritable = regexp.MustCompile(`Mkdirs failed to create|_temporary.*Permission denied`)
)

const intRange = "bigint out of range; cast to numeric, which holds more digits"

// rowErrors words Spark's classes of error as weir does.
var rowErrors = map[string]string{
	"DIVIDE_BY_ZERO":             divisionByZero,
	"REMAINDER_BY_ZERO":          divisionByZero,
	"ARITHMETIC_OVERFLOW":        "a number is out of range: a bigint has 64 bits, and on Spark a numeric has 38 digits",
	"CAST_OVERFLOW":              intRange,
	"NUMERIC_VALUE_OUT_OF_RANGE": "numeric field overflow: a value is too large for its type, or for Spark; " + numericLimits,
	"INVALID_INDEX_OF_ZERO":      "field position must not be zero; the first is 1, and the last -1",
	"CAST_INVALID_INPUT":         "a text is not a value of the type that it is cast to; without --engine the error shows it",
}

// explain makes an error of what the driver has written of a job.
func explain(cause string) error {
	if message := raised.FindStringSubmatch(cause); message != nil {
		return fault.New(fault.ErrInvalid, "%s", message[1])
	}
	for _, class := range errorClass.FindAllStringSubmatch(cause, -1) {
		if message, known := rowErrors[class[1]]; known {
			return fault.New(fault.ErrInvalid, "%s", message)
		}
	}
	failure := submit.Failure{Cause: cause}
	switch {
	case failure.InRegexp():
		return errors.New("a regular expression has run out of Java's stack on a long text; " +
			"repeat a class such as [ab]* and not a group such as (a|bc)*, or leave out --engine")
	case unwritable.MatchString(cause):
		return errors.New("a Spark worker cannot write the result; the workers must run as you, and have --stage at the same path")
	}
	return failure
}
