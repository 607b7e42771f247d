// The shapes of the server's answers.

/**
 * @typedef {{Start: number, End: number, Key: number, Value: number, Partial?: boolean}} Row
 * @typedef {{Command: string, Keys: ?string[], Rows: ?Row[], Slide: number, Gaps: 'zero' | 'same' | 'unknown', Cut: string, LeftOut: ?string[]}} Replay
 */
export {};
