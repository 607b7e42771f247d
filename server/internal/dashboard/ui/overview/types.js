// The shapes of the server's answers. A time is RFC 3339 if it is a string, and else
// milliseconds since 1970. A Duration is in nanoseconds. An empty list is null.

/**
 * @typedef {number} Duration
 * @typedef {{State: string, Tone: import('../dom.js').Tone}} Standing
 * @typedef {{Title: string, Tone: import('../dom.js').Tone, Reasons: ?string[]}} Verdict
 * @typedef {{First: number, Last: number, Count: number, Text: string}} Incident
 * @typedef {{Name: string, First: number, Next: number, Bytes: number, StoredBytes: number, Oldest: string, Newest: string,
 *   Erased: number, Rate: number, Records: number, AtMost: boolean}} Stream
 * @typedef {Standing & {Stream: string, Name: string, Member: string, Restarts: number, EndedAt: number,
 *   Incidents: ?Incident[]}} Receiver
 * @typedef {{Stream: string, Name: string, Offset: number, Behind: number, Lag: Duration}} Consumer
 * @typedef {{Addr: string, Self: boolean, Leader: boolean, Voter: boolean, Reachable: boolean, Behind: number}} Member
 * @typedef {{Label: string, Parents: ?number[], Slide: number, Window: number, State: string, StateBytes: number}} Operator
 * @typedef {{Operator: string, State: 'active' | 'waiting' | 'idle', HeldBy: string, Lane: string, Input: boolean, Time: ?number}} Watermark
 * @typedef {{Name: string, Batch: number, Bytes: number, Abandoned: boolean}} Savepoint
 * @typedef {{Time: string, Partitions: number, Records: number, Bytes: number, Rows: number, Late: number, Skipped: number,
 *   SchedulingDelay: Duration, Processing: Duration}} Batch
 * @typedef {Standing & {Name: string, Streams: ?string[], Patterns: ?string[], Batch: Duration, Running: boolean, Working: boolean,
 *   Leader: string, Error: string, Committed: string, Behind: number, Lag: Duration, StateBytes: number, Since: number,
 *   Batches: number, Records: number, Rows: number, Late: number, Skipped: number, Errors: number, LastBatch: Batch,
 *   Query: string, View: string}} Job
 * @typedef {{Name: string, Operators: ?Operator[], Watermarks: ?Watermark[], Incidents: ?Incident[],
 *   Savepoints: ?Savepoint[], SavepointCount: number}} Card
 * @typedef {'Input' | 'Processing' | 'Delay' | 'Lag'} Measure
 * @typedef {{Start: number, Step: number, Points: number} & Record<Measure, Record<string, (?number)[]>>} Steps
 * @typedef {{Dir: string, Now: number, DiskBytes: number, MaxBytes: number, Failure: string, Verdict: Verdict,
 *   Streams: ?Stream[], Receivers: ?Receiver[], Consumers: ?Consumer[], Jobs: ?Job[], Members: ?Member[],
 *   History?: Steps, Cards?: Card[], Matching: number, HistoryProblem: string}} Overview
 * @typedef {{Stream: string, Time: number, Offset: number, Records: number, Bytes: number, StoredBytes: number, Lost: boolean}} Partition
 */
export {};
