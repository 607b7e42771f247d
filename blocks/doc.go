// Package blocks encodes and decodes blocks of records. A block is the unit of
// storage and of replication, and one partition of a batch.
//
// Programs that embed weir need only [Codec] from here. [Builder] and [Decode]
// write and read a block.
//
// # Format
//
// The checksum is a little-endian CRC32C of everything to its right.
//
//	| crc 4B | version 1B | codec 1B | records uvarint | data size uvarint | body size uvarint | body |
//
// Once decompressed, the body is the records' bytes, end to end, followed by a
// uvarint length for each. Keeping the two apart lets text compress as text.
//
// A block in which some record has metadata is of version 2, and has a uvarint
// size of the metadata after the body size. Its body ends with that section: for
// each record a uvarint length and that many bytes.
package blocks
