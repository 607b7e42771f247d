package postgres

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/engine"
)

const (
	loginTimeout     = 10 * time.Second
	maxPasswordBytes = 8 << 10
	// farewell is how long a session that is stopped has to tell its client.
	farewell  = 250 * time.Millisecond
	drainTime = time.Second
)

func (s *Server) serveConn(conn net.Conn) {
	defer conn.Close()
	l := &login{server: s, out: outbox{conn: conn, stall: loginTimeout}}
	err := engine.Protect(func() error {
		session, err := l.run(conn)
		if err != nil {
			return err
		}
		defer s.clients.remove(session)
		return session.serve(conn, l.in)
	})
	if r, isRefusal := errors.AsType[*refusal](err); isRefusal {
		l.out.stall = farewell
		l.out.send(r.response("FATAL"))
		l.out.flush()
		if r.code == codeLimit {
			drain(conn)
		}
	} else if err != nil && !errors.Is(err, errGone) {
		s.logger.Error("a PostgreSQL session failed", "client", conn.RemoteAddr(), "error", err)
	}
}

// drain lets a client finish a message that is too long. If it could not, it would not read why.
func drain(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(drainTime)) // if it fails, so does the read
	_, _ = io.Copy(io.Discard, conn)
}

// A login is a connection until it has a session.
type login struct {
	server *Server
	out    outbox
	in     *decoder
}

func (l *login) run(conn net.Conn) (*session, error) {
	defer l.server.clients.endArrival(conn)
	_ = conn.SetReadDeadline(time.Now().Add(loginTimeout)) // if it fails, so does the read
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	stop := context.AfterFunc(l.server.accepting, func() { _ = conn.Close() })
	defer stop()

	startup, err := l.awaitStartup()
	if err != nil {
		return nil, err
	}
	l.declineExtensions(startup)
	readOnly, err := l.authenticate()
	if err != nil {
		return nil, err
	}
	l.out.send(&pgproto3.AuthenticationOk{})
	return l.server.newSession(&l.out, startup, readOnly || l.server.options.ReadOnly)
}

// awaitStartup also keeps web pages out. Whatever a browser sends begins with bytes that are far too great a length.
func (l *login) awaitStartup() (*pgproto3.StartupMessage, error) {
	const maxRequests = 3 // for GSSAPI, for TLS, and then the start-up
	for range maxRequests {
		// A new decoder drops what came in clear behind a request for TLS.
		l.in = newDecoder(l.out.conn)
		message, err := l.in.ReceiveStartupMessage()
		if err != nil {
			return nil, errGone
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return m, nil
		case *pgproto3.CancelRequest:
			l.server.clients.cancel(m)
			return nil, errGone
		case *pgproto3.SSLRequest:
			l.offerTLS()
		default:
			l.out.write([]byte{'N'})
		}
	}
	return nil, errGone
}

func (l *login) offerTLS() {
	if l.server.options.TLS == nil || l.encrypted() {
		l.out.write([]byte{'N'})
		return
	}
	l.out.write([]byte{'S'})
	l.out.conn = tls.Server(l.out.conn, l.server.options.TLS)
}

func (l *login) encrypted() bool {
	_, is := l.out.conn.(*tls.Conn)
	return is
}

// declineExtensions takes the options of the protocol itself out of the parameters.
func (l *login) declineExtensions(startup *pgproto3.StartupMessage) {
	var declined []string
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			declined = append(declined, name)
			delete(startup.Parameters, name)
		}
	}
	if len(declined) > 0 { // PostgreSQL sends the whole version there, and libpq expects that
		l.out.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: startup.ProtocolVersion, UnrecognizedOptions: declined})
	}
}

// authenticate does not ask for a password that would cross a network in clear.
func (l *login) authenticate() (readOnly bool, _ error) {
	o, local := l.server.options, isLocal(l.out.conn.RemoteAddr())
	switch {
	case local && o.Token == "":
		return false, nil
	case o.Token == "" && o.ReadToken == "":
		return false, refuse(codeNotAuthorized, "this server has no token, so it answers only this machine")
	case !local && o.TLS == nil:
		return false, refuse(codeNotAuthorized, "this server has no TLS, so it answers only this machine")
	case !local && !l.encrypted():
		return false, refuse(codeNotAuthorized, "a client on another machine must use TLS").hint("connect with sslmode=verify-full")
	}
	l.out.send(&pgproto3.AuthenticationCleartextPassword{})
	l.out.flush()
	l.in.SetMaxBodyLen(maxPasswordBytes)
	message, _ := l.in.Receive()
	answer, is := message.(*pgproto3.PasswordMessage)
	switch {
	case !is: // psql hangs up, to ask its user
		return false, errGone
	case isToken(answer.Password, o.Token):
		return false, nil
	case isToken(answer.Password, o.ReadToken):
		return true, nil
	}
	return false, refuse(codeWrongPassword, "password authentication failed").hint("the password is the server's token, whatever the user's name")
}

// isLocal counts a peer without an IP address, as on a Unix socket, as HTTP's guard does.
func isLocal(addr net.Addr) bool {
	if addr == nil {
		return true
	}
	peer, notIP := netip.ParseAddrPort(addr.String())
	return notIP != nil || peer.Addr().IsLoopback()
}

// isToken compares digests, so as not to betray the token's length.
func isToken(password, token string) bool {
	given, wanted := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && token != ""
}
