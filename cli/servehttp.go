package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/weir/weir/internal/base/connlimit"
	"github.com/weir/weir/server"
	"github.com/weir/weir/weirsql"
)

func (f *serveFlags) httpService(c *console, s store, listener net.Listener) service {
	// Read grants nothing new, as the dashboard and the control API show the same callers every record.
	options := server.Options{Token: f.token, ReadToken: f.readToken, Read: true, Dashboard: true, Control: true}
	options.SQL = weirsql.Connector(s.public(), weirsql.Options{})
	web := &http.Server{
		Handler:           server.New(s.public(), options),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logger().Handler(), slog.LevelWarn),
	}
	scheme := "http"
	listener = connlimit.Limit(web, listener, connlimit.Share())
	if f.tls != nil {
		scheme, listener = "https", tls.NewListener(listener, f.tls)
	}
	c.tell("listening on %s://%s", scheme, listener.Addr())
	c.tell("the dashboard is at %s://%s/", scheme, browsable(f.http, listener.Addr()))
	return service{
		serve: func() error {
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
		stop: func(grace context.Context) {
			if web.Shutdown(grace) != nil {
				_ = web.Close() // cuts off the slow; what they sent was not acknowledged
			}
		},
	}
}

// browsable keeps the host as it was given, since a certificate may name only that.
func browsable(given string, bound net.Addr) string {
	host, _, _ := net.SplitHostPort(given)
	_, port, _ := net.SplitHostPort(bound.String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(cmp.Or(host, "localhost"), port)
}
