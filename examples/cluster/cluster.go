package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/cli"
	"github.com/weir/weir/raftrepl"
)

const size = 3

// A cluster is the parent's view of its children.
type cluster []child

type child struct {
	node
	process *exec.Cmd
}

func (c *cluster) start(dir string) error {
	addrs, err := freeAddrs(2 * size)
	if err != nil {
		return err
	}
	for i := range size {
		n := node{Dir: filepath.Join(dir, fmt.Sprint("node", i)), Raft: addrs[i], HTTP: addrs[size+i], Join: addrs[0], Shared: dir}
		if i == 0 {
			if err := raftrepl.Init(n.Dir, n.Raft); err != nil {
				return err
			}
		}
		process, err := spawn(n)
		if err != nil {
			return err
		}
		*c = append(*c, child{n, process})
	}
	return nil
}

func freeAddrs(n int) (addrs []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}

func spawn(n node) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	setting, _ := json.Marshal(n) // strings always encode
	process := exec.Command(self)
	process.Env, process.Stderr = append(os.Environ(), nodeSetting+"="+string(setting)), os.Stderr
	if _, err := process.StdinPipe(); err != nil { // open until Wait, or this process's end
		return nil, err
	}
	return process, process.Start()
}

func (c child) kill() {
	_ = c.process.Process.Kill() // it may be dead already
	_ = c.process.Wait()         // reports the signal
}

func (c *cluster) stop() {
	for _, child := range *c {
		child.kill()
	}
}

// leader asks `streamctl cluster status` until every node has a vote and one leads.
func (c cluster) leader(ctx context.Context) (leader child, err error) {
	err = retry(ctx, func() error {
		var (
			answer bytes.Buffer
			status struct {
				Leader  string
				Members []struct{ Voter bool }
			}
		)
		streamctl := cli.Command(cli.Options{})
		streamctl.SetArgs([]string{"cluster", "status", "--json", "--dir", c[0].Dir})
		streamctl.SetOut(&answer)
		streamctl.SetErr(io.Discard)
		if err := streamctl.ExecuteContext(ctx); err != nil {
			return err
		}
		if err := json.Unmarshal(answer.Bytes(), &status); err != nil {
			return err
		}
		voters := 0
		for _, member := range status.Members {
			if member.Voter {
				voters++
			}
		}
		for _, leader = range c {
			if voters == size && leader.Raft == status.Leader {
				return nil
			}
		}
		return fmt.Errorf("the cluster is not whole: %s", &answer)
	})
	return leader, err
}

// write tries one node after another. The sequence number makes that safe: a
// number that an earlier try has stored is not stored again.
func (c cluster) write(ctx context.Context, number int) (taker child, err error) {
	text, next := strconv.Itoa(number), number
	err = retry(ctx, func() error {
		taker, next = c[next%size], next+1
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+taker.HTTP+"/v1/streams/numbers", strings.NewReader(text))
		if err != nil {
			return err
		}
		request.Header.Set("Weir-Producer", "example")
		request.Header.Set("Weir-Sequence", text)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %s", taker.HTTP, response.Status)
		}
		return nil
	})
	return taker, err
}
