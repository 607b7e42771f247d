package backend

// A HistoryQuery asks what a node remembers of its jobs and receivers, also from before it was opened.
type HistoryQuery struct {
	// Start, Step and Points ask for series, whose first value covers (Start, Start+Step]. For each
	// measure only the Charted jobs with the greatest values get one.
	Start, Step     int64
	Points, Charted int
	// AskMembers fills History.Members.
	AskMembers bool
	// BatchesOf, unless "", asks for nothing but that job's recent batches.
	BatchesOf string
}

// History answers a HistoryQuery. Its lists are in the order of names.
type History struct {
	Jobs    []JobHistory
	Sources []SourceHistory
	Batches []BatchReport // oldest first
	// Members has what each other member of a cluster runs, by its address. It lacks one
	// that is away, or is the first release.
	Members map[string][]JobRun
	// Problem says why the history is not being saved, if it is not.
	Problem string
}

// A JobRun says how a job stands on one node.
type JobRun struct {
	Job string
	// Running includes waiting for the lead. Killed means that its process went without stopping it.
	Running, Killed bool
	// Error is why it has stopped or is retrying, if it has.
	Error string
	// ActiveAt is when it last started or committed there.
	ActiveAt int64
}

// A JobHistory is what a job has done on a node since the node first knew of it.
type JobHistory struct {
	JobRun
	Since     int64
	Totals    Totals      // without Processing and Buckets
	LastBatch BatchReport // with its delay as in Delay
	Operators []Operator
	Errors    []Incident // oldest first
	// These have the greatest value in each step, in milliseconds, or NoValue.
	Processing, Delay, Lag []float32
}

// NoValue marks a step in which nothing was measured.
const NoValue = -1

// An Incident is an error that has come Count times in a row, from First to Last. For a kill
// that nobody saw, those are the times between which it came.
type Incident struct {
	First int64  `cbor:"1,keyasint"`
	Last  int64  `cbor:"2,keyasint"`
	Count uint64 `cbor:"3,keyasint"`
	Text  string `cbor:"4,keyasint"`
}

// A SourceHistory describes a receiver that runs, or that has ended with something to tell.
type SourceHistory struct {
	Stream, Name string
	// State is one of package receiver's, or SourceKilled.
	State string
	// EndedAt is 0 while a process reports on it.
	EndedAt  int64
	Restarts int
	Errors   []Incident // oldest first
}

// SourceKilled is the state of a receiver whose process went without stopping it.
const SourceKilled = "killed"
