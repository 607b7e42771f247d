// Package record reads fields, numbers and times out of stored records, as
// streamctl's queries do.
//
// [Format.Parse] turns a record into a [Row], and [Row.Get] finds a [Field] in
// it. [Numbers] and [Times] read the text of a field. Everything is safe for
// concurrent use. Text that comes from a record shares its memory, so the usual
// record costs no allocation.
package record
