package receiver

import (
	"errors"
	"fmt"
	"net"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

var errCannotListen = errors.New("cannot listen")

// A port is the address of a receiver that listens, which a restart keeps.
type port struct {
	name, address string
	bound         bool
}

func (p *port) Name() string { return p.name }

// failure gives up on an address that has never been bound.
func (p *port) failure(err error) error {
	if p.bound || disk.IsOutOfFiles(err) {
		return err
	}
	return Permanent(fault.Mark(errCannotListen, fmt.Errorf("%w; choose another address", err)))
}

func (p *port) keep(bound net.Addr, onListen func(net.Addr)) {
	p.address, p.bound = bound.String(), true
	if onListen != nil {
		onListen(bound)
	}
}
