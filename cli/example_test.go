package cli_test

import (
	"github.com/weir/weir/cli"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// A program with this main has all of streamctl's commands, and can also run,
// replay and backtest the job "wordcount".
func ExampleMain() {
	wordCount := dstream.NewJob("wordcount", dstream.Options{}, func(g *dstream.Graph) {
		words := dstream.FlatMap(g.Lines("logs"), dstream.Words)
		dstream.Save(dstream.CountByValue(words), "counts", sink.Files("out"))
	})
	cli.Main(cli.Options{Jobs: []*dstream.Job{wordCount}})
}
