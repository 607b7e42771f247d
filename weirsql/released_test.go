//go:build history

package weirsql_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/internal/testkit/releasedbin"
	"github.com/weir/weir/weirsql"
)

func TestSelectThroughAHolderOfTheFirstRelease(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	holder := exec.Command(releasedbin.Streamctl(t), "ingest", "--dir", dir, "--stream", "held", "-")
	input, err := holder.StdinPipe()
	check(t, err)
	check(t, holder.Start())
	t.Cleanup(func() {
		check(t, input.Close())
		check(t, holder.Wait())
	})
	var client backend.Backend
	eventually(t, "the holder answers", func() bool {
		client, err = control.Connect(t.Context(), dir, nil)
		return err == nil
	})
	t.Cleanup(func() { check(t, client.Close()) })

	r := rig{t: t, store: backend.As[weir.Store](client)}.with(weirsql.Options{})
	r.add("s", `{"n":1}`, `{"n":2}`)
	r.want("INSERT INTO s VALUES (4); SELECT sum(n) FROM s WHERE _offset > 0 AND _time > '2000-01-01'", "6")
	r.want("SELECT column_name FROM information_schema.columns WHERE table_name = 's'", "n")
	r.keep(weirsql.Options{})
	r.refuse("CREATE TABLE t (n int)", fault.ErrOlderMember, "upgrade")
}
