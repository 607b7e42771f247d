package server_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/server"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "weir")
	check(err)
	defer os.RemoveAll(dir)
	store, err := weir.Open(dir, weir.Options{})
	check(err)
	defer func() { check(store.Close()) }()

	web := httptest.NewServer(server.New(store, server.Options{}))
	defer web.Close()

	response, err := http.Post(web.URL+"/v1/streams/logs", "text/plain", strings.NewReader("one\ntwo\n"))
	check(err)
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	check(err)
	// Output: {"records":2,"duplicate":false,"offset":0}
}
