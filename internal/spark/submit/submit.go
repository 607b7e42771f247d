// Package submit runs an application on Apache Spark, through the spark-submit on PATH.
package submit

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the launcher
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

//go:embed main.py
var launcher []byte

// A Cluster is a way to submit jobs.
type Cluster struct {
	program, master string
}

// Connect finds spark-submit. It also tries a standalone master, since Spark
// takes a minute to give up on one.
func Connect(ctx context.Context, master string) (Cluster, error) {
	program, err := exec.LookPath("spark-submit")
	if err != nil {
		return Cluster{}, errors.New("--engine spark needs spark-submit on PATH; add the bin directory of Spark 4, or run `pip install pyspark`")
	}
	c := Cluster{program, master}
	addresses, standalone := strings.CutPrefix(master, "spark://")
	if !standalone {
		return c, nil
	}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	for address := range strings.SplitSeq(addresses, ",") {
		var conn net.Conn
		if conn, err = dialer.DialContext(ctx, "tcp", address); err == nil {
			return c, conn.Close()
		}
	}
	return c, fmt.Errorf("cannot reach the Spark master: %w; check --master, which is like spark://HOST:7077", err)
}

// MakeStage returns a new directory for files that the workers read. Its path is absolute.
// With no parent it is among the temporary files, and private. The caller removes it.
func MakeStage(parent string) (string, error) {
	dir, err := makeStage(parent)
	if err != nil {
		return "", fmt.Errorf("stage the records for Spark: %w; name a writable directory with --stage", err)
	}
	return dir, nil
}

func makeStage(given string) (string, error) {
	parent, err := filepath.Abs(cmp.Or(given, os.TempDir()))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "streamctl-spark-")
	if err != nil || given == "" {
		return dir, err
	}
	// Workers may run as another user. The umask and the parent say who can read.
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return dir, nil
}

// An Application is some jobs that share one start of Spark.
type Application[Job any] struct {
	Name string
	// Driver is a Python module. Its run(spark, job) gets each job, as JSON, in a new session that has its SETTINGS.
	Driver []byte
	Jobs   []Job
	// Waiting, unless nil, is called if the cluster has no worker for them.
	Waiting func()
}

// Run keeps its own files in dir, which must be absolute. If Spark fails, the error is a [Failure].
func (a Application[Job]) Run(ctx context.Context, c Cluster, dir string) error {
	jobs, err := json.Marshal(a.Jobs)
	if err != nil {
		return err
	}
	for name, text := range map[string][]byte{"jobs.json": jobs, "main.py": launcher, "driver.py": a.Driver} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return err
		}
	}
	return c.run(ctx, dir, a.Name, a.Waiting)
}

func (c Cluster) run(ctx context.Context, dir, name string, waiting func()) error {
	args := []string{"--master", c.master, "--deploy-mode", "client", "--name", name}
	if strings.HasPrefix(c.master, "local") { // then nothing needs to be reachable from outside
		args = append(args, "--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.driver.bindAddress=127.0.0.1")
	}
	cmd := exec.CommandContext(ctx, c.program, append(args, "main.py")...)
	cmd.Dir, cmd.WaitDelay = dir, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets Spark release its executors

	log, logWriter := io.Pipe()
	cmd.Stdout, cmd.Stderr = logWriter, logWriter
	var (
		logged  string
		reading sync.WaitGroup
	)
	reading.Go(func() { logged = followLog(log, waiting) })
	err := cmd.Run()
	_ = logWriter.Close() // a pipe's never fails
	reading.Wait()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	reported, _ := os.ReadFile(filepath.Join(dir, "failure.txt")) // absent if the driver never ran
	return Failure{Cause: cmp.Or(string(reported), logged, err.Error()), logged: logged}
}

var (
	errorLine      = regexp.MustCompile(`\bERROR\b|Error\b|Exception\b`)
	unreadablePart = regexp.MustCompile(`(FILE_NOT_EXIST|FileNotFoundException).*\.parquet`)
)

// followLog returns the first line that tells of an error, or else the last.
func followLog(log io.Reader, waiting func()) string {
	var first, last string
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		line = strings.TrimSpace(line)
		last = cmp.Or(line, last)
		if first == "" && errorLine.MatchString(line) && !strings.Contains(line, "WARN") {
			first = line
		}
		if waiting != nil && strings.Contains(line, "has not accepted any resources") {
			waiting()
			waiting = nil
		}
		if err != nil {
			return cmp.Or(first, last)
		}
	}
}

// A Failure is what Spark has reported. Its text is one short line.
type Failure struct {
	// Cause may hold stack traces.
	Cause  string
	logged string
}

// InRegexp reports whether a regular expression has run out of Java's stack.
func (f Failure) InRegexp() bool {
	all := f.Cause + f.logged
	return strings.Contains(all, "StackOverflowError") && strings.Contains(all, "java.util.regex")
}

func (f Failure) Error() string {
	const longest = 400
	switch all := f.Cause + f.logged; {
	case unreadablePart.MatchString(all):
		return "a Spark worker cannot read the exported records; --stage must be a directory that all workers have at the same path, and may read"
	case strings.Contains(all, "All masters are unresponsive"):
		return "the Spark master does not answer; check that --master names its own port, and not that of its web page"
	}
	// Py4J puts a line of its own before Java's.
	cause := f.Cause
	if _, java, found := strings.Cut(cause, "\n: "); found {
		cause = java
	}
	cause, _, _ = strings.Cut(strings.TrimSpace(cause), "\n")
	if len(cause) > longest {
		cause = strings.ToValidUTF8(cause[:longest], "") + "..."
	}
	return "the Spark job has failed: " + cause
}
