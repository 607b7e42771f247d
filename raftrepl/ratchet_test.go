package raftrepl_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

func (n *testNode) format() format.Version {
	info, err := n.backend().Info(patiently(n.t))
	check(n.t, err)
	return info.Format
}

func TestFormatWaitsForAMemberThatHasNotBeenHeard(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 3)
	for _, n := range nodes {
		n.stop()
	}
	up, down := []*testNode{nodes[0].start(), nodes[1].start()}, nodes[2]
	for _, n := range up {
		err := n.backend().RatchetFormat(patiently(t), format.V2)
		if !errors.Is(err, fault.ErrOlderMember) || !strings.Contains(err.Error(), down.options.Addr) || n.format() != format.Released {
			t.Fatalf("at version %d: %v", n.format(), err)
		}
	}

	check(t, down.start().backend().RatchetFormat(patiently(t), format.V2))
	if got := down.format(); got != format.V2 {
		t.Fatalf("the node that asked is at version %d", got)
	}
	for _, n := range append(nodes, newNode(t).join(down)) {
		eventually(t, "every node has the version", func() bool { return n.format() == format.V2 })
	}
}

func TestTheFirstAckOfANewClusterWaitsForNoInterval(t *testing.T) {
	t.Parallel()
	leader, follower := newCluster(t, 1)[0], newNode(t)
	follower.interval = time.Hour
	follower.join(leader).add("first")
	if got := follower.format(); got != format.V2 {
		t.Errorf("the cluster is at version %d", got)
	}
}
