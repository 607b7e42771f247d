package benchmarks

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

var bidsFile = flag.String("bids", "", "a file of Nexmark bids, as JSON Lines, in place of generated ones")

var bidsStart = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// nexmarkBids returns bids of about 257 bytes, in Nexmark's proportions: 46 to 3 new
// auctions and a new person, 10,000 events a second, half on a hot auction, three
// quarters by a hot bidder, and a tenth up to 3 s out of order.
func nexmarkBids(b *testing.B, n int) [][]byte {
	if *bidsFile != "" {
		data, err := os.ReadFile(*bidsFile)
		check(b, err)
		return bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	}
	random := rand.New(rand.NewPCG(1, 1))
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = byte('a' + random.IntN(26))
	}
	text := func(n int) []byte { return letters[random.IntN(len(letters)-n):][:n] }
	pick := func(newest, recent int, hotShare float64) int {
		if random.Float64() < hotShare {
			return newest - newest%100
		}
		return max(newest+10-random.IntN(recent+10), 0)
	}
	bids := make([][]byte, n)
	for i := range bids {
		round := i / 46
		at := bidsStart.Add(time.Hour + time.Duration(round)*5*time.Millisecond).Add(time.Duration(i%46) * 100 * time.Microsecond)
		if random.IntN(10) == 0 {
			at = at.Add(-time.Duration(random.IntN(3000)) * time.Millisecond)
		}
		bids[i] = fmt.Appendf(nil, `{"auction":%d,"bidder":%d,"price":%d,"channel":"channel-%d","url":"https://www.example.com/%s/item.htm?query=1","date_time":%q,"extra":"%s"}`,
			1000+pick(3*round, 100, 0.5), 1000+pick(round, 1000, 0.75), 100+random.IntN(1e7), random.IntN(10_000), text(24), at.Format("2006-01-02 15:04:05.000"), text(54+random.IntN(28)))
	}
	return bids
}

type bid struct{ Auction, Bidder, Price, Millis int64 }

// parseBid relies on the order of the fields, so that parsing hides little of what follows.
// It keeps only the day of the month and the time of day.
func parseBid(line string) (b bid) {
	number := func() (n int64) {
		for line = line[strings.IndexByte(line, ':')+1:]; line[0] != ','; line = line[1:] {
			n = 10*n + int64(line[0]-'0')
		}
		return n
	}
	b.Auction, b.Bidder, b.Price = number(), number(), number()
	at := line[strings.Index(line, `_time":"`)+len(`_time":"2025-01-`):]
	two := func(i int) int64 { return int64(at[i]-'0')*10 + int64(at[i+1]-'0') }
	b.Millis = bidsStart.UnixMilli() + ((((two(0)-1)*24+two(3))*60+two(6))*60+two(9))*1000 + two(12)*10 + int64(at[14]-'0')
	return b
}
