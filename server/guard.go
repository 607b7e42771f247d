package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"strings"

	"github.com/weir/weir/internal/loopback"
)

// A guard decides who may use the store.
type guard struct {
	// digest is the token's, so that a comparison does not betray its length.
	digest  []byte
	origins *http.CrossOriginProtection
}

func newGuard(token string) guard {
	if token == "" {
		return guard{origins: http.NewCrossOriginProtection()}
	}
	digest := sha256.Sum256([]byte(token))
	return guard{digest: digest[:]}
}

func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.check(r); err != nil {
			w.Header().Set("Connection", "close") // or the server would first wait for the body
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g guard) check(r *http.Request) error {
	if g.digest == nil {
		return g.checkLocal(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(digest[:], g.digest) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return &refusal{status: http.StatusUnauthorized, Message: "the token is missing or wrong; send the header Authorization: Bearer TOKEN"}
	}
	return nil
}

// checkLocal looks at Host because a page whose own name has been pointed at
// this machine passes for the same origin.
func (g guard) checkLocal(r *http.Request) error {
	peer, notIP := netip.ParseAddrPort(r.RemoteAddr)
	if !loopback.Is(r.Host) || notIP == nil && !peer.Addr().IsLoopback() {
		return &refusal{status: http.StatusForbidden, Message: "this server has no token, so it answers only this machine, as localhost or a loopback address"}
	}
	if g.origins.Check(r) != nil {
		return &refusal{status: http.StatusForbidden, Message: "this server has no token, so it takes no requests from the pages of other sites"}
	}
	return nil
}
