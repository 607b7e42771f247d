//go:build fixture

package released

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/sink"
)

// writeLog writes a second store, with what needs format version 2, and leaves it open at second 3.
func (f fixture) writeLog() {
	f.clock = clock.NewManual(start)
	f.open("log", blocks.Auto)
	f.writeMessages()
	f.append("orders.north", "a 1 1", "b 2 10")
	f.append("payments", "a 3 5")
	f.append("bids", `{"item":"lamp","price":2.50,"at":"2026-01-01T00:00:01Z"}`, `{"item":"desk","price":40,"at":"2026-01-01T00:00:02Z"}`)
	f.appendToFile("in/app.logfmt", "time=2025-12-06T10:00:00Z level=error\ntime=2025-12-07T10:00:00Z level=error\n")
	f.streamctl("ingest", "--dir", f.path("log"), "--stream", "app", "--format", "logfmt", f.path("in/app.logfmt"))
	f.appendToFile("in/iis.log", "#Fields: date time sc-status\n2026-01-01 00:00:01 200\n")
	f.receive("iis", receiver.File(f.path("in/iis.log"), receiver.FileOptions{Format: receiver.W3C{}}))
	f.tick()
	f.check(everyEventState.Drain(f.ctx, f.store, dstream.DrainOptions{}))

	f.append("orders.north", "a 12 4", "unreadable")
	f.append("payments", "c 12 7")
	f.tick()
	f.check(everyEventState.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	_, err := checkpoint.Save(f.ctx, f.store, "event-state", "kept")
	f.check(err)

	f.append("orders.north", "a 16 8", "b 17 20")
	f.append("payments", "b 18 9")
	f.append("bids", `{"item":"lamp","price":3.25,"at":"2026-01-01T00:00:12Z"}`)
	f.tick()
	f.check(everyEventState.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	f.runLogJobs()

	f.streamctl("export", "--dir", f.path("log"), "--stream", "people", "--format", "jsonl", "--out", f.path("log-export"))
	_, err = f.store.Backup(f.ctx, f.path("log-backup"))
	f.check(err)
	f.check(f.store.Close()) // which saves the history
	f.open("log", blocks.Auto)
	_, err = f.store.AppendMessages(f.ctx, "tail", fullMessage) // only in the write-ahead log
	f.check(err)
}

func (f *fixture) writeMessages() {
	_, err := f.store.AppendMessages(f.ctx, "people", fullMessage,
		weir.Message{Key: []byte("gone"), Data: []byte("to be erased")}, weir.Message{Key: []byte("left"), Tombstone: true})
	f.check(err)
	_, err = f.store.Erase(f.ctx, "people", weir.EraseOptions{Key: []byte("gone")})
	f.check(err)
	consumer, err := f.store.OpenConsumer(f.ctx, "people", "mailer", weir.ConsumerOptions{})
	f.check(err)
	_, err = consumer.Commit(f.ctx, 1, weir.Entry{Stream: "sent", Records: [][]byte{[]byte("one")}, Producer: "mailer", Sequence: 1})
	f.check(err)
	f.append("removed", "old")
	f.check(f.store.RemoveStream(f.ctx, "removed"))
	f.append("removed", "new")
}

func (f *fixture) runLogJobs() {
	f.sql(`CREATE TABLE bids (item text, price numeric(8,2), at timestamptz) WITH (event_time = 'at', lateness = '1s');
		CREATE MATERIALIZED VIEW spent AS SELECT item, sum(price) AS total FROM bids GROUP BY item;
		CREATE MATERIALIZED VIEW dearest AS SELECT item FROM spent ORDER BY total DESC LIMIT 1`)
	f.runLogJob("windows", "--sql", "SELECT window_end, max(price) AS top FROM tumble(bids, at, '10 seconds') GROUP BY 1")
	f.runLogJob("weeks", "--stream", "app", "--key", "level", "--time-field", "time", "--window", "168h", "--week-start", "sunday", "--lateness", "1h")
	// The sink is not closed, so its file stays in progress.
	files := sink.RollingFiles(f.path("out/rolling"), sink.RollingOptions{Age: 1_000_000 * time.Hour})
	f.check(rolling(files).Drain(f.ctx, f.store, dstream.DrainOptions{}))
}
