// What the server answers. The Go types of the same names, in package replay, describe the fields.

/** @typedef {{Text: string, Repeated?: boolean}} Moment */
/** @typedef {{First: Moment, Last: Moment, Sampled?: boolean}} Period */
/** @typedef {{Start: Moment, End: Moment, Lacks?: string}} Window */
/** @typedef {[window: number, key: number, value: number]} Row */

/**
 * @typedef {{Command: string, Zone: string, Windows: ?Window[], Keys: ?string[], Rows: ?Row[], AllRows: number, AllKeys: number,
 *   Ranking: string, Figures: ?number[], Slide: number, Holds: boolean, Stopped: string, Warnings: string[]}} Replay
 */

/**
 * @typedef {{Records: number, Zone: string, Fields: ?string[], Stored: ?Period, TimeField: string, Own: ?Period, Format: string,
 *   Defaults: Record<string, string>}} Profile
 */
export {};
