package kubeapi

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// dataChannel is the first byte of each message of the forwarded stream.
const dataChannel = 0

// Forward connects to a pod's port through the API, as `kubectl port-forward` does.
func (c *Client) Forward(ctx context.Context, namespace, pod string, port int) (net.Conn, error) {
	socket, _, err := websocket.Dial(ctx, //nolint:bodyclose // The library owns the body.
		fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s/portforward?ports=%d", c.URL, namespace, pod, port),
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: c.transport}, Subprotocols: []string{"v4.channel.k8s.io"}})
	if err != nil {
		return nil, err
	}
	// The data channel and the error channel each open with the port's number.
	for range 2 {
		if _, _, err := socket.Read(ctx); err != nil {
			_ = socket.CloseNow()
			return nil, err
		}
	}
	return &forwarded{Conn: websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket: socket}, nil
}

type forwarded struct {
	net.Conn
	socket *websocket.Conn
	unread []byte
}

func (f *forwarded) Read(into []byte) (int, error) {
	for len(f.unread) == 0 {
		_, message, err := f.socket.Read(context.Background())
		switch {
		case err != nil:
			return 0, err
		case len(message) > 1 && message[0] != dataChannel:
			return 0, fmt.Errorf("forward the port: %s", message[1:])
		case len(message) > 1:
			f.unread = message[1:]
		}
	}
	n := copy(into, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *forwarded) Write(data []byte) (int, error) {
	n, err := f.Conn.Write(append([]byte{dataChannel}, data...))
	return max(0, n-1), err
}

// Close does not wait for the other side, which may be a node that has gone.
func (f *forwarded) Close() error { return f.socket.CloseNow() }
