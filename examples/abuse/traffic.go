package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/weir/weir/receiver"
)

const trafficLogins = 3000

// nthLogin is the same in every run. Users mistype one password in ten, and
// every 250th login is a guess at the admin's.
func nthLogin(n int) login {
	if n%250 == 0 {
		return login{Account: "admin", OK: n == 2500}
	}
	random := rand.New(rand.NewPCG(uint64(n), 0))
	return login{Account: fmt.Sprintf("user%02d", random.IntN(50)), OK: random.IntN(10) > 0}
}

// traffic is a source of made-up logins. Its cursor is how many it has made.
type traffic struct{}

func (traffic) Name() string { return "traffic" }

func (traffic) Receive(ctx context.Context, w *receiver.Writer) error {
	made, _ := strconv.Atoi(string(w.Cursor())) // 0 without a cursor
	for ; made < trafficLogins; made++ {
		record, err := json.Marshal(nthLogin(made))
		if err != nil {
			return receiver.Permanent(err)
		}
		if err := w.Store(ctx, [][]byte{record}, []byte(strconv.Itoa(made+1))); err != nil {
			return err
		}
	}
	return nil
}
