package backend

// Settling selects streams, or all if there are none. A Patient caller waits
// for a cut that is due within a second, so as not to add a partition in format version 1.
type Settling struct {
	Streams []string
	Patient bool
	// CatchUpOnly is for a reader of jobs. It leaves open blocks alone, and only
	// brings a member of a cluster up to date.
	CatchUpOnly bool
	// Whole fails without a quorum, where a read would go on with what it has. It
	// also waits for what other members have acknowledged locally.
	Whole bool `cbor:",omitempty"`
}

// A Watch ends at once unless it has Past or Until.
type Watch struct {
	Streams []string
	// Past ends the watch when one of these streams has a record at or after
	// the given offset. They must be among Streams.
	Past map[string]uint64
	// Until, if not 0, ends it when store time gets there.
	Until int64
	// Seal makes it also seal Until, or the present if Until is 0 and Past nil.
	Seal bool
	// Job names the running job that waits, if any. As only the leader runs
	// jobs, the watch then ends with ErrNotLeader on any other node.
	Job string
	// Lead first waits until this node leads.
	Lead bool
	// Patterns adds the streams that match to Streams. One that is not in Past
	// ends the watch with its first record, unless Past is nil.
	Patterns []string `cbor:",omitempty"`
	// Removal, unless nil, ends it when the header's is another.
	Removal *uint64 `cbor:",omitempty"`
	// Catalog, unless nil, ends it when the header's is another.
	Catalog *uint64 `cbor:",omitempty"`
	// Tail lets it end with a View.Tail, for the one stream in Past.
	Tail bool `cbor:",omitempty"`
	// Impatient ends it with ErrNoSpace while the store waits for space.
	Impatient bool `cbor:",omitempty"`
}

// A View is the store at one moment.
type View struct {
	Now        int64
	Replicated bool
	Header     Header
	Streams    map[string]Stream // those asked for that exist
	// Provisional, unless 0, is the first log index that a read-only store has only in memory.
	Provisional uint64
	Tail        *Tail `cbor:",omitempty"`
}

// A Tail holds durable records that are in no stored block yet. Time is the one
// that their block is going to get, unless a crash or a job's commit comes first.
type Tail struct {
	Offset  uint64
	Time    int64
	Encoded []byte
}

// A LeapQuery selects the leaps that end after a time and last longer than a
// number of milliseconds.
type LeapQuery struct{ After, LongerThan int64 }
