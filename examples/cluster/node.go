package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/server"
	"github.com/weir/weir/sink"
)

// A node is what one child process is told. Shared is a directory that all reach.
type node struct{ Dir, Raft, HTTP, Join, Shared string }

// serve is the whole of a node. It ends with its standard input, so it never
// outlives its parent.
func (n node) serve() error {
	store, err := weir.Open(n.Dir, weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: n.Raft, Join: n.Join})})
	if err != nil {
		return err
	}
	defer store.Close()

	web := &http.Server{Addr: n.HTTP, Handler: server.New(store, server.Options{}), ReadHeaderTimeout: time.Minute}
	defer web.Close()
	ended := make(chan error, 3)
	go func() { ended <- web.ListenAndServe() }()
	go func() { ended <- tally(n.Shared).Run(context.Background(), store) }() // waits until this node leads
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	return <-ended
}

// tally copies the stream to files, and counts its records in the job's state.
func tally(shared string) *dstream.Job {
	return dstream.NewJob("tally", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
		numbers := g.Lines("numbers")
		dstream.Save(numbers, "copy", sink.Files(filepath.Join(shared, "copy")))
		count := dstream.RunningCountByValue(dstream.Map(numbers, func(string) string { return "records" }), "total")
		dstream.Save(count.Rows, "count", sink.Files(filepath.Join(shared, "count")))
	})
}
