package receiver

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver/internal/cut"
)

// UDPOptions configure [UDP].
type UDPOptions struct {
	// Format is [Syslog] to make each datagram one record, or nil to make one of each of its lines.
	Format Format
	// OnListen gets the address that was bound, which tells a port given as 0.
	OnListen func(net.Addr)

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// UDP returns a receiver that stores the datagrams that reach an address. Its name is
// "udp://" and the address.
//
// It stores each at most once. No sender learns of its records' fate: the network may drop
// them, and so does the system while the receiver is stopped or behind.
func UDP(address string, options UDPOptions) Receiver {
	return &datagrams{port{name: "udp://" + address, address: address}, options}
}

type datagrams struct {
	port
	options UDPOptions
}

func (d *datagrams) Receive(ctx context.Context, w *Writer) error {
	const socketBytes, queuedRecords = 16 << 20, 1024
	_, whole := d.options.Format.(Syslog)
	if !whole && d.options.Format != nil {
		return Permanent(errors.New("a datagram is lines or a message of syslog, so the Format must be nil or Syslog"))
	}
	packets, err := new(net.ListenConfig).ListenPacket(ctx, "udp", d.address)
	if err != nil {
		return d.failure(err)
	}
	socket := packets.(*net.UDPConn)
	defer socket.Close()
	_ = socket.SetReadBuffer(socketBytes) // the system grants what it will
	d.keep(socket.LocalAddr(), d.options.OnListen)
	defer stopReadingAfter(ctx, socket)()

	messages, readErr := make(chan weir.Message, queuedRecords), error(nil)
	go func() {
		defer close(messages)
		readErr = readDatagrams(socket, w, whole, messages)
	}()
	err = channel[weir.Message]{d.name, messages, func() batch[weir.Message] { return &messageBatch{} }}.drain(context.WithoutCancel(ctx), w)
	socket.Close()
	for range messages { // after a failure, this lets the reader end
	}
	if err != nil || errors.Is(readErr, os.ErrDeadlineExceeded) {
		return err
	}
	return readErr
}

func readDatagrams(socket *net.UDPConn, w *Writer, whole bool, messages chan<- weir.Message) error {
	for buffer := make([]byte, 64<<10); ; {
		n, sender, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return err
		}
		text, headers := bytes.Clone(buffer[:n]), w.headersOf(origin{host: sender.Addr().Unmap().String()})
		if whole {
			if text = cut.TrimMessage(text); len(text) > 0 {
				messages <- weir.Message{Data: text, Headers: headers}
			}
			continue
		}
		for line := range bytes.Lines(text) {
			messages <- weir.Message{Data: bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), Headers: headers}
		}
	}
}
