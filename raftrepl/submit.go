package raftrepl

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
)

type portableResult struct {
	Refusal  *fault.Portable
	Verdicts []table.Verdict
	Receipt  backend.Receipt `cbor:",omitzero"`
}

func (m *member) Submit(ctx context.Context, commands ...fsm.Command) (results []fsm.Result, err error) {
	encoded := make([][]byte, len(commands))
	for i, c := range commands {
		encoded[i] = c.Encode()
	}
	// Passed on, a deposed leader's job could shut out its successor's.
	if slices.ContainsFunc(commands, fsm.Command.IsFromJob) {
		return m.apply(ctx, encoded)
	}
	err = m.onLeader(ctx, func(ctx context.Context, r *role) (err error) {
		if r.leading {
			results, err = m.apply(ctx, encoded)
		} else {
			results, err = m.forward(ctx, r.leader, encoded)
		}
		return err
	})
	return results, err
}

// apply commits commands through this node's Raft. After ErrNotLeader they may
// still have been committed.
func (m *member) apply(ctx context.Context, commands [][]byte) ([]fsm.Result, error) {
	r := m.role.Load()
	if !r.leading {
		return nil, fault.ErrNotLeader
	}
	leading, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	futures := make([]raft.ApplyFuture, len(commands))
	m.proposing.Lock()
	for i, command := range commands {
		futures[i] = m.raft.Apply(command, 0)
	}
	m.proposing.Unlock()
	results := make([]fsm.Result, len(commands))
	for i, future := range futures {
		err, applied := await(leading, future), false
		if err == nil {
			results[i], applied = future.Response().(fsm.Result)
		}
		if !applied {
			return nil, cmp.Or(ctx.Err(), errors.Join(fault.ErrNotLeader, err))
		}
	}
	return results, nil
}

func (m *member) forward(ctx context.Context, leader peer, commands [][]byte) ([]fsm.Result, error) {
	answers, err := submitCall.ask(ctx, m, leader, commands)
	if err == nil && len(answers) != len(commands) {
		err = errors.New("the leader did not answer every command")
	}
	results := make([]fsm.Result, len(answers))
	for i, a := range answers {
		results[i] = fsm.Result{Refusal: a.Refusal.Err(), Verdicts: a.Verdicts, Receipt: a.Receipt}
	}
	return results, err
}

func (m *member) serveSubmit(ctx context.Context, commands [][]byte) ([]portableResult, error) {
	for i, encoded := range commands {
		c, err := fsm.DecodeCommand(encoded)
		if err = errors.Join(err, fsm.VerifyCommand(encoded)); err != nil {
			return nil, err
		}
		m.Restamp(&c)
		commands[i] = c.Encode()
	}
	results, err := m.apply(ctx, commands)
	answers := make([]portableResult, len(results))
	for i, r := range results {
		answers[i] = portableResult{Refusal: fault.Export(r.Refusal), Verdicts: r.Verdicts, Receipt: r.Receipt}
	}
	return answers, err
}

// serveCommit returns a log index that covers all that has been acknowledged,
// once a quorum has confirmed that this node still leads.
func (m *member) serveCommit(ctx context.Context, _ nothing) (uint64, error) {
	r, applied := m.role.Load(), m.applied()
	if !r.leading {
		return 0, fault.ErrNotLeader
	}
	return applied, await(ctx, m.raft.VerifyLeader())
}

// ConfirmLeader returns once a quorum has confirmed the leader.
func (m *member) ConfirmLeader(ctx context.Context) error {
	_, err := m.confirmedIndex(ctx)
	return err
}

func (m *member) confirmedIndex(ctx context.Context) (index uint64, err error) {
	err = m.onLeader(ctx, func(ctx context.Context, r *role) (err error) {
		if r.leading {
			index, err = m.serveCommit(ctx, nothing{})
		} else {
			index, err = commitCall.ask(ctx, m, r.leader, nothing{})
		}
		return err
	})
	return index, err
}

func (m *member) CatchUp(ctx context.Context) error {
	index, err := m.confirmedIndex(ctx)
	if err != nil {
		return err
	}
	return m.awaitApplied(ctx, index)
}

func (m *member) awaitApplied(ctx context.Context, index uint64) (err error) {
	for err == nil {
		header, _, changed := m.Machine.Snapshot(nil)
		if header.Applied >= index {
			break
		}
		select {
		case <-changed:
		case <-m.ctx.Done():
			err = context.Cause(m.ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
