package nexmark

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// The shape of the market, as in gen.py.
const (
	round, auctionsPerRound    = 50, 3 // a round of events is 1 person, then 3 auctions, then 46 bids
	firstID                    = 1000
	openAuctions, activePeople = 100, 1000
	ahead                      = 10  // an event may name an id this far beyond the newest
	hotEvery                   = 100 // the hot key moves on after this many new ids
	hotAuction, hotPerson      = 0.5, 0.75
	hotChannel                 = 0.5
	delayed, maxDelayMillis    = 0.1, 3000 // below the lateness in the schema
	sideRows, channels         = 10_000, 10_000
)

var (
	start  = time.Date(2025, time.January, 1, 23, 59, 0, 0, time.UTC) // so that even a short run crosses midnight
	states = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	cities = []string{"Tucson", "Fresno", "Oakland", "Nampa", "Salem", "Eugene", "Tacoma", "Yakima", "Casper", "Cody"}
	given  = []string{"Ada", "Bruno", "Chloe", "Dmitri", "Elena", "Farid", "Greta", "Hugo", "Ines", "Jonas", "Keiko"}
	family = []string{"Alvarez", "Berg", "Chen", "Dubois", "Evans", "Fischer", "Gupta", "Haddad", "Ito"}
)

// An Event is a line of JSON for one of the [Tables].
type Event struct {
	Table, Line string

	arrives int64
}

// Side returns the lines of the table side.
func Side() []string {
	lines := make([]string, sideRows)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"label":"label-%d"}`, i, i)
	}
	return lines
}

// Generate returns events of people, auctions and bids, at rate of them in each second of event
// time. They are in the order of their arrival, in which a tenth are up to 3 s behind.
//
// The same arguments give the same events, which have the shape of gen.py's but not its bytes.
// No two bids share both a time and a price, so ordering by the two never ties.
func Generate(count int, seed uint64, rate float64) []Event {
	m, events := newMarket(seed, rate), make([]Event, count)
	for n := range events {
		e, now := &events[n], int64(float64(n)*1000/rate)
		switch turn := n % round; {
		case turn == 0:
			e.Table, e.Line = "person", m.person(now)
		case turn <= auctionsPerRound:
			e.Table, e.Line = "auction", m.auction(now)
		default:
			e.Table, e.Line = "bid", m.bid(now)
		}
		e.arrives = now
		if m.Float64() < delayed {
			e.arrives += m.Int64N(maxDelayMillis)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.arrives, b.arrives) })
	return events
}

type channel struct{ name, url string }

// A market makes the lines. Ids count from 0 here, and from firstID in the lines. Times are
// milliseconds since start.
type market struct {
	*rand.Rand
	letters                     string
	longestAuction              int64
	newestPerson, newestAuction int
	hotChannels, channels       []channel
	lastBid                     int64
	pricesAtLastBid             []int
}

func newMarket(seed uint64, rate float64) *market {
	m := &market{Rand: rand.New(rand.NewPCG(seed, 0)), newestPerson: -1, newestAuction: -1}
	m.longestAuction = 1 + int64(2*openAuctions*round*1000/(auctionsPerRound*rate))
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = byte('a' + m.IntN(26))
	}
	m.letters = string(letters)
	for _, name := range []string{"Apple", "Google", "Facebook", "Baidu"} {
		m.hotChannels = append(m.hotChannels, channel{name, m.url()})
	}
	for i := range channels {
		c := channel{fmt.Sprint("channel-", i), m.url()}
		if m.Float64() < 0.9 {
			c.url += fmt.Sprint("&channel_id=", m.Int32())
		}
		m.channels = append(m.channels, c)
	}
	return m
}

func (m *market) person(now int64) string {
	m.newestPerson++
	name, email := pick(m, given)+" "+pick(m, family), m.text(3, 6)+"@"+m.text(3, 4)+".com"
	card := fmt.Sprintf("%04d %04d %04d %04d", m.IntN(10_000), m.IntN(10_000), m.IntN(10_000), m.IntN(10_000))
	city, state := pick(m, cities), pick(m, states)
	return fmt.Sprintf(`{"id":%d,"name":"%s","email_address":"%s","credit_card":"%s","city":"%s","state":"%s","date_time":"%s","extra":"%s"}`,
		firstID+m.newestPerson, name, email, card, city, state, stamp(now), m.padding(192-len(name+email+card+city+state)))
}

func (m *market) auction(now int64) string {
	m.newestAuction++
	item, description, initial := m.text(3, 19), m.text(3, 99), m.price()
	return fmt.Sprintf(`{"id":%d,"item_name":"%s","description":"%s","initial_bid":%d,"reserve":%d,`+
		`"date_time":"%s","expires":"%s","seller":%d,"category":%d,"extra":"%s"}`,
		firstID+m.newestAuction, item, description, initial, initial+m.price(),
		stamp(now), stamp(now+1+m.Int64N(m.longestAuction)), firstID+m.someone(0), 10+m.IntN(5), m.padding(452-len(item+description)))
}

func (m *market) bid(now int64) string {
	if now != m.lastBid {
		m.lastBid, m.pricesAtLastBid = now, m.pricesAtLastBid[:0]
	}
	price := m.price()
	for slices.Contains(m.pricesAtLastBid, price) {
		price = m.price()
	}
	m.pricesAtLastBid = append(m.pricesAtLastBid, price)

	auction := m.newestAuction - m.newestAuction%hotEvery
	if m.Float64() >= hotAuction {
		auction = m.recent(m.newestAuction, openAuctions)
	}
	c := pick(m, m.channels)
	if m.Float64() < hotChannel {
		c = pick(m, m.hotChannels)
	}
	return fmt.Sprintf(`{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"%s","date_time":"%s","extra":"%s"}`,
		firstID+auction, firstID+m.someone(1), price, c.name, c.url, stamp(now), m.padding(68))
}

// someone returns a person. The hot seller and the hot bidder differ in their offsets.
func (m *market) someone(hotOffset int) int {
	if m.Float64() < hotPerson {
		return m.newestPerson - m.newestPerson%hotEvery + hotOffset
	}
	return m.recent(m.newestPerson, activePeople)
}

func (m *market) recent(newest, count int) int {
	oldest := max(0, newest+1-count)
	return oldest + m.IntN(newest+1+ahead-oldest)
}

func (m *market) price() int { return int(math.Round(math.Pow(10, 2+6*m.Float64()))) }

func (m *market) url() string {
	return fmt.Sprintf("https://www.example.com/%s/%s/%s/item.htm?query=1", m.text(3, 4), m.text(3, 4), m.text(3, 4))
}

func (m *market) padding(average int) string { return m.text(average-average/5, average+average/5) }

func (m *market) text(shortest, longest int) string {
	at := m.IntN(len(m.letters) - longest)
	return m.letters[at : at+shortest+m.IntN(longest-shortest+1)]
}

func pick[T any](m *market, choices []T) T { return choices[m.IntN(len(choices))] }

func stamp(millis int64) string {
	return start.Add(time.Duration(millis) * time.Millisecond).Format("2006-01-02 15:04:05.000")
}
