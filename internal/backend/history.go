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
	Batches []BatchReport // oldest first, with their delays as in JobHistory.Delay
	// Members has what each other member of a cluster runs, by its address. It lacks one
	// that is away, or is the first release.
	Members map[string]NodeRuns
	// Problem says why the history is not being saved, if it is not.
	Problem string
}

// NodeRuns says how the jobs and receivers stand on one node. A source has only its last error.
type NodeRuns struct {
	Jobs    []JobRun
	Sources []SourceHistory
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
	// EndedAt is when it last failed or was killed there, or was stopped while that node led.
	EndedAt int64
}

// A JobHistory is what a job has done on a node since the node first knew of it.
type JobHistory struct {
	JobRun
	Since     int64
	Totals    Totals // without Processing and Buckets
	LastBatch BatchReport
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
	// State is one of package receiver's, or one of those below.
	State string
	// Since is when the node first knew of it, and StartedAt when a process last started it.
	// EndedAt is 0 while a process reports on it.
	Since, StartedAt, EndedAt int64
	Restarts                  int
	Errors                    []Incident // oldest first
}

const (
	// SourceKilled is the state of a receiver whose process went without stopping it.
	SourceKilled = "killed"
	// SourceUnresponsive is that of one whose process is still connected, but gives no sign of life.
	SourceUnresponsive = "unresponsive"
)
