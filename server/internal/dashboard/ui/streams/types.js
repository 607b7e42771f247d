// The shapes of the server's answers, which package records explains.

/**
 * @typedef {{Offset: number, End: number, Gone?: 'erased' | 'lost', Stored: number, Time: ?number, Key: ?string, KeySearch?: string,
 *   Partition: ?number, Headers: ?{Name: string, Value: ?string}[], Tombstone: boolean, Text: string, Bytes: number, Cut: boolean}} Entry
 * @typedef {{Entries: ?Entry[], Start: number, End: number, First: number, Next: number, Stopped: boolean, Seeking: boolean,
 *   Keyless: number, Timeless: number}} Listing
 * @typedef {{stream: string, key: string, text: string}} Search
 */
export {};
