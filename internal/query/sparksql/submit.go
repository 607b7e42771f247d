package sparksql

import (
	"context"
	_ "embed" // for the driver
	"errors"
	"path/filepath"
	"strconv"

	"github.com/weir/weir/internal/spark/submit"
)

//go:embed driver.py
var driver []byte

// Submit runs jobs that are exported, all in one Spark application. It keeps its
// own files in dir, which must be absolute. Waiting, unless nil, is called if
// the cluster has no worker for them.
func Submit(ctx context.Context, c submit.Cluster, dir string, waiting func(), jobs ...*Job) error {
	app := submit.Application[program]{Name: "streamctl replay", Driver: driver, Waiting: waiting}
	for i, j := range jobs {
		j.program.Output = filepath.Join(dir, "results-"+strconv.Itoa(i)+".jsonl")
		app.Jobs = append(app.Jobs, j.program)
	}
	return blameGrep(app.Run(ctx, c, dir))
}

func blameGrep(err error) error {
	if f, ok := errors.AsType[submit.Failure](err); ok && f.InRegexp() {
		return errors.New("--grep has run out of Java's stack on a long record; repeat a class such as [ab]* and not a group such as (a|bc)*, or leave out --engine")
	}
	return err
}
