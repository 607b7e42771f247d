// What the server answers. The Go types of package replay describe the fields.

/** @import { Moment, Period } from '../replay/types.js' */

/** @typedef {{Name: string, Kind: 'flags' | 'sql' | 'view' | 'go'}} ListedJob */
/**
 * @typedef {ListedJob & {Streams: ?string[], Fields: Record<string, string>, Committed: ?Period, Zone: string,
 *   Obstacle: string, Command: string}} Job
 */
/** @typedef {{Name: string, Key?: boolean, Number?: boolean, Time?: boolean, Only?: 'old' | 'new'}} Column */
/** @typedef {{Old: ?(string | null)[], New: ?(string | null)[]}} Difference */

/**
 * @typedef {{Command: string, Zone: string, Old: string, New: string, Unchanged: boolean, After: ?Moment, Through: ?Moment,
 *   Same: number, OnlyOld: number, OnlyNew: number, Added: number, Removed: number, Changed: number,
 *   Columns: Column[], Matched: boolean, Rows: ?Difference[], Warnings: string[]}} Diff
 */
export {};
