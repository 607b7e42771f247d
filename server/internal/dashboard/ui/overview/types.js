// The shapes of the server's answers. A time is RFC 3339 if it is a string, and else
// milliseconds since 1970. A Duration is in nanoseconds. An empty list is null.

/**
 * @typedef {number} Duration
 * @typedef {{Name: string, First: number, Next: number, Bytes: number, StoredBytes: number, Oldest: string, Newest: string}} Stream
 * @typedef {{Stream: string, Name: string, State: string, Restarts: number, LastError: string}} Receiver
 * @typedef {{Stream: string, Name: string, Offset: number, Behind: number, Lag: Duration}} Consumer
 * @typedef {{Addr: string, Self: boolean, Leader: boolean, Voter: boolean, Reachable: boolean, Behind: number}} Member
 * @typedef {{Label: string, Parents: ?number[], Slide: number, Window: number, State: string, StateBytes: number}} Operator
 * @typedef {{Operator: string, State: 'active' | 'waiting' | 'idle', HeldBy: string, Lane: string, Input: boolean, Time: ?number}} Watermark
 * @typedef {{Time: string, Partitions: number, Records: number, Bytes: number, Rows: number, Late: number, Skipped: number,
 *   SchedulingDelay: Duration, Processing: Duration}} Batch
 * @typedef {{Name: string, Streams: string[], Batch: Duration, Running: boolean, Error: string, Committed: string, Behind: number,
 *   Lag: Duration, StateBytes: number, Batches: number, Records: number, Rows: number, Late: number, Skipped: number, Errors: number,
 *   Query: string, Operators: ?Operator[], Watermarks: ?Watermark[]}} Job
 * @typedef {'Input' | 'Processing' | 'Delay' | 'Lag'} Measure
 * @typedef {{Start: number, Step: number, Points: number} & Record<Measure, Record<string, (?number)[]>>} Steps
 * @typedef {{Title: string, Tone: 'good' | 'warn' | 'bad', Reasons: ?string[]}} Verdict
 * @typedef {{Dir: string, Now: number, DiskBytes: number, MaxBytes: number, Failure: string, Verdict?: Verdict, History: Steps,
 *   Streams: ?Stream[], Receivers: ?Receiver[], Consumers: ?Consumer[], Jobs: ?Job[], Members: ?Member[]}} Overview
 * @typedef {{Stream: string, Time: number, Offset: number, Records: number, Bytes: number, StoredBytes: number, Lost: boolean}} Partition
 */
export {};
