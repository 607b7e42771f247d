package postgres_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir"
	"github.com/weir/weir/server/postgres"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "weir")
	must(err)
	defer os.RemoveAll(dir)
	store, err := weir.Open(dir, weir.Options{})
	must(err)
	defer store.Close()
	must(store.Append(ctx, "sales", []byte(`{"amount":5}`), []byte(`{"amount":7}`)))

	server, err := postgres.New(store, postgres.Options{ReadOnly: true})
	must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go func() { must(server.Serve(listener)) }()

	client, err := pgx.Connect(ctx, "postgres://me@"+listener.Addr().String()+"/weir")
	must(err)
	var total int
	must(client.QueryRow(ctx, "SELECT sum(amount) FROM sales WHERE amount > $1", 1).Scan(&total))
	fmt.Println(total)

	must(client.Close(ctx))
	must(server.Shutdown(ctx))
	// Output: 12
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
