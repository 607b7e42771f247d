// Package fsm is the deterministic state machine behind a store, and the
// ordered log of commands that drives it. Nothing else writes its tables, so
// every node that applies the same log holds the same blocks, batch
// boundaries, cursors and checkpoints.
//
// A command is applied in one Pebble batch, together with its log index. A
// refused command changes nothing but that index.
//
// # Adding a command
//
// The node, the control socket and Raft carry any [Command], so none of them
// changes for a new one:
//
//  1. Give Command a pointer field with the next number.
//  2. Have [Command.Needs] return a version of package format that no release has
//     yet, so that an earlier one stops at it. Its sender calls RatchetFormat first.
//  3. Apply it in transaction.run, reading only the command and the tables. It
//     may be committed twice, and the second time must do no harm.
//  4. Say in [Command.CheckExternal] whether a caller may send it, and with what,
//     and in [Command.IsFromJob] and [Command.IsSetting] whether it is one of those.
//  5. If so, give [Submitter] a method that builds it. A node and a client of one
//     both embed a Submitter, so package backend only has to name that method.
//
// Then specify its bytes in docs/internals/stored-formats.md.
package fsm
