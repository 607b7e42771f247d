package main

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/testkit/releasedbin"
)

var bidderQuery = []string{"--key", "bidder", "--time-field", "date_time", "--window", "10s"}

// flagQuery replays Nexmark's q12 in flags, each streamctl over the store that it has ingested.
func (b *bench) flagQuery() {
	m, released := b.market(), must(releasedbin.Build())
	releasedStore := b.ingestTables(released, m.files, "bid")
	defer os.RemoveAll(releasedStore)
	var first []countRow
	replay := func(streamctl, dir string) side {
		return func() float64 {
			output, used := b.execute(nil, append([]string{streamctl, "replay", "--json", "--dir", dir, "--stream", "bid"}, bidderQuery...)...)
			rows, bids := parseRows(bytes.Join(slices.SortedFunc(bytes.Lines(output), bytes.Compare), nil)), 0
			for _, r := range rows {
				bids += r.Value
			}
			if first == nil {
				first = rows
			}
			require(bids == m.lines["bid"], "%s counted %d bids, not %d", streamctl, bids, m.lines["bid"])
			require(slices.Equal(rows, first), "the counts of %s differ from the first", streamctl)
			return used.Seconds
		}
	}
	times := b.interleave(replay(b.streamctl(), m.ingested()), replay(released, releasedStore))
	work := "`streamctl replay " + strings.Join(bidderQuery, " ") + "` over Nexmark's bids, whole process"
	b.print(row{work: work, peer: "the released `streamctl`", unit: seconds, ours: times[0], theirs: times[1], atLeast: 3})
}
