package raftrepl_test

import (
	"context"
	"log"

	"github.com/weir/weir"
	"github.com/weir/weir/raftrepl"
)

// Two nodes, which would normally be two processes on two machines, with TLS.
func Example() {
	const firstAddr, secondAddr = "127.0.0.1:7001", "127.0.0.1:7002"
	if err := raftrepl.Init("n1", firstAddr); err != nil { // once, not at each start
		log.Fatal(err)
	}
	first, err := weir.Open("n1", weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: firstAddr})})
	if err != nil {
		log.Fatal(err)
	}
	defer first.Close()

	second, err := weir.Open("n2", weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: secondAddr, Join: firstAddr})})
	if err != nil {
		log.Fatal(err)
	}
	defer second.Close()

	// Any node takes appends, and acknowledges them once a quorum has them.
	if err := second.Append(context.Background(), "logs", []byte("started")); err != nil {
		log.Fatal(err)
	}
}
