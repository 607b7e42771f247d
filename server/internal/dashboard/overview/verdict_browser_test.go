//go:build browser

package overview_test

import (
	"context"
	"database/sql"
	"net"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirsql"
)

func serve(t *testing.T, store *weir.Store) (url string) {
	web := httptest.NewServer(server.Dashboard(store, server.DashboardOptions{}))
	t.Cleanup(web.Close)
	return web.URL
}

// runSum runs a job until stop is called or the test ends.
func runSum(t *testing.T, store *weir.Store) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = sumJob("sum").Run(ctx, store) }) // the page shows a failure
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func showsViewsAndSavepoints(t *testing.T, b *chromium.Tab) {
	store, ctx := pagetest.NewSite(t).Store, t.Context()
	pagetest.Check(t, store.Append(ctx, "orders", []byte(`{"shop":"a","total":3}`)))
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{}))
	defer db.Close()
	const query = "SELECT shop, count(*) AS orders FROM orders GROUP BY shop"
	_, err := db.ExecContext(ctx, "CREATE MATERIALIZED VIEW by_shop AS "+query)
	pagetest.Check(t, err)
	runSum(t, store)
	pagetest.Check(t, store.Append(ctx, "s", []byte("1")))
	_, err = store.OpenConsumer(ctx, "orders", "mailer", weir.ConsumerOptions{})
	pagetest.Check(t, err)

	b.Do(chromedp.Navigate(serve(t, store)))
	b.AwaitText("[data-job='view.by_shop'] .heading", "by_shop\nview")
	b.AwaitText("[data-job='view.by_shop'] code", query)
	b.Await(`document.querySelector('[data-job="view.by_shop"] a[href^="#/sql?"][href*=by_shop]')`)
	b.Await(`!document.querySelector('[data-job="view.by_shop"] .graph').textContent.includes('state 0 B')`)
	b.Await(`document.querySelector('[data-job=sum] a[href="#/diff?job=sum"]')`)
	b.Await(`document.querySelector('[data-job=sum] .facts > :nth-child(4) dd').innerText === '1'`)
	_, err = checkpoint.Save(ctx, store, "sum", "before-upgrade")
	pagetest.Check(t, err)
	b.AwaitText("[data-job=sum] .savepoints", "before-upgrade")
	b.AwaitText("#consumers", "mailer")
	b.Screenshot("overview-views")
	b.Phone()
	b.ExpectFits()
	b.ColorScheme("dark")
	b.Screenshot("overview-views-phone")
	b.ColorScheme("light")
	b.ExpectQuietConsole()
}

// A fillingDisk says that it has no space while it is full.
type fillingDisk struct {
	vfs.FS
	full atomic.Bool
}

func (d *fillingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{TotalBytes: 1 << 30}, nil
	}
	return vfs.DiskUsage{TotalBytes: 1 << 30, AvailBytes: 1 << 29}, nil
}

func showsAFullDisk(t *testing.T, b *chromium.Tab) {
	files := &fillingDisk{FS: vfs.NewMem()}
	mount := disk.NewMount(files)
	t.Cleanup(mount.Unmount)
	store := open(t, filepath.Join(mount.Root, "store"), weir.Options{})
	b.Do(chromedp.Navigate(serve(t, store)))
	b.AwaitText("#connection.good", "live")
	files.full.Store(true)
	b.AwaitText("#connection.bad", "writes refused")
	b.AwaitText("#banner", "is full")
	files.full.Store(false)
	b.AwaitText("#connection.good", "live")
}

func open(t *testing.T, dir string, options weir.Options) *weir.Store {
	options.NoSocket = true
	store, err := weir.Open(dir, options)
	pagetest.Check(t, err)
	t.Cleanup(func() { pagetest.Check(t, store.Close()) })
	return store
}

func freeAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	pagetest.Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func followsACluster(t *testing.T, b *chromium.Tab) {
	dir, first := t.TempDir(), freeAddr(t)
	pagetest.Check(t, raftrepl.Init(dir, first))
	leader := open(t, dir, weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: first})})
	follower := open(t, t.TempDir(), weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: freeAddr(t), Join: first})})
	stop := runSum(t, leader)
	b.Do(chromedp.Navigate(serve(t, follower)))
	b.AwaitText("#members", "follower")
	b.AwaitText("[data-job=sum] .pill.good", "running")
	b.AwaitText("#connection.good", "live")
	b.AwaitText("#summary", "1 of 1")

	stop()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pagetest.Check(t, follower.Append(ctx, "s", []byte("1")))
	b.AwaitText("#connection.warn", "job stopped")
	b.AwaitText("#summary", "0 of 1")

	runSum(t, follower)
	b.AwaitText("#connection.bad", "job not on the leader")
	b.Screenshot("overview-follower")

	pagetest.Check(t, leader.Close())
	b.AwaitText("#connection.bad", "no quorum")
	b.AwaitText("#summary", "0 of 1")
	b.AwaitText("#members", "unreachable")
	b.Phone()
	b.ExpectFits()
	b.Screenshot("overview-no-quorum-phone")
}
