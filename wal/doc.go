// Package wal is a segmented, checksummed write-ahead log with group commit.
//
// A log is written once. [Create] starts one in a directory of its own; after
// [Log.Close] or a crash it can only be read ([Read]) and removed ([Remove]).
// A frame overwrites only the zeros that were written ahead of it, and reading
// changes no file, so recovery cannot add damage.
//
// A [Log] is safe for concurrent use. An entry is durable, with all entries
// before it, once its [Ticket.Wait] returns nil. A failed write or sync is never
// retried, because the kernel may have dropped the pages: the first error goes
// to every waiter and every later call.
//
// # Format
//
// A segment is named after the index of its first entry, as 20 decimal digits
// and ".wal". It is a header followed by frames. Integers are little-endian
// and checksums are CRC-32C.
//
//	| "weir.wal" 8B | version 4B | first index 8B | salt 8B | crc 4B |
//
// The crc covers the 28 bytes to its left. Every version keeps the magic, the
// version and the crc in these places, so a newer format differs from damage.
//
//	| head crc 4B | length 4B | synced 4B | data crc 4B | data ... |
//
// The head crc covers the 12 bytes to its right and starts from the low half of
// the salt XOR the frame's offset. The data crc covers the data and starts from
// the high half. The salt is random, so an entry whose data looks like a frame,
// even one copied from this log, is not taken for one. Synced is how many bytes
// of the segment were durable when the frame was written. A length of 2³²−1
// marks the closing frame, which has no data and is not an entry. Zeros may
// follow a segment's last frame.
//
// # Torn tails and damage
//
// Unsynced pages reach the disk in any order, so a good frame after a bad one
// proves nothing by itself. Bad bytes are damage only if something vouches that
// they had been synced:
//
//   - a later frame, whose synced offset lies beyond them;
//   - a later segment, which is created only once this one is fully synced;
//   - for a segment's header, any byte after it, as it is synced on its own.
//
// Anything else is a torn tail, at which Read ends without an error. So damage
// to the last group of a log that was never closed reads as a torn tail, and
// the loss of the end of the last segment, or of whole segments at either end
// of the log, is not detected.
//
// The disk is trusted to keep what it has synced, also when it loses power
// while appending to the same sector.
package wal
