package server

import "net/http"

// grants keep reading records apart from writing them. Neither the dashboard nor the
// control API implies reading here, since a program may expose /v1/ more widely than those.
type grants struct {
	writer      guard
	reader      guard // only if it has a token
	writerReads bool
}

func newGrants(options Options) grants {
	return grants{writer: newGuard(options.Token), reader: newGuard(options.ReadToken), writerReads: options.Read}
}

func (g grants) hasReadToken(r *http.Request) bool {
	return g.reader.digest != nil && g.reader.check(r) == nil
}

func (g grants) checkWrite(r *http.Request) error {
	err := g.writer.check(r)
	if err != nil && g.hasReadToken(r) {
		return &refusal{status: http.StatusForbidden, Message: "this token may only read"}
	}
	return err
}

func (g grants) checkRead(r *http.Request) error {
	switch {
	case g.hasReadToken(r):
		return nil
	case g.writerReads:
		return g.writer.check(r)
	case g.reader.digest == nil:
		return &refusal{status: http.StatusMethodNotAllowed, Message: "this server gives no records; its program must set Read or ReadToken in server.Options"}
	case g.writer.digest != nil && g.writer.check(r) == nil:
		return &refusal{status: http.StatusForbidden, Message: "this token may only write; send the one for reading"}
	}
	return g.reader.check(r)
}
