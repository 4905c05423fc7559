package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	// stalledClient is how long a client may take no byte. A download as a whole
	// has no limit.
	stalledClient = time.Minute
	// grace is how long requests under way get to finish. Downloads resume.
	grace = 10 * time.Second
)

// Listener is a bound port, with a certificate for it.
type Listener struct {
	net.Listener
	// LocalURL reaches it from this machine.
	LocalURL string
}

// Listen binds address or, if that is empty, the port of server.url.
func (s *Server) Listen(address string) (Listener, error) {
	host, port := s.Config().Server.HostPort()
	if address == "" {
		address = ":" + port
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return Listener{}, fmt.Errorf("%w; stop what has the port, or choose another address with --listen", err)
	}
	bound, local := listener.Addr().(*net.TCPAddr), "127.0.0.1"
	if !bound.IP.IsUnspecified() {
		local = bound.IP.String()
	}
	// Made at each start, so it follows server.url and needs no renewing.
	pair, issueErr := s.secrets.ServerCA.NewServer([]string{host, local, "localhost"}, s.now())
	certificate, err := pair.TLS()
	if issueErr != nil || err != nil {
		return Listener{}, errors.Join(issueErr, err, listener.Close())
	}
	return Listener{
		Listener: tls.NewListener(impatientListener{listener}, &tls.Config{Certificates: []tls.Certificate{certificate}}),
		LocalURL: "https://" + net.JoinHostPort(local, strconv.Itoa(bound.Port)),
	}, nil
}

// Serve answers until ctx ends, then lets the requests under way finish.
func (s *Server) Serve(ctx context.Context, listener Listener) error {
	server := &http.Server{
		Handler:           s.Handler(),
		ErrorLog:          s.log,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.log.Print("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}

type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return impatientConn{conn}, err
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stalledClient)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
