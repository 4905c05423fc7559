//go:build lab

package lab

import (
	"bytes"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/builder/builder/hack/mirror"
)

const (
	farNamespace = "far"
	nearAddress  = "198.51.100.1"
)

// openLongLink joins farNamespace to nearAddress. It delays packets, not bytes,
// so TCP's handshakes and windows cost what they would; not every kernel has netem.
func openLongLink(t testing.TB, roundTrip time.Duration, rate string) (closeLink func()) {
	near, far := openTunnel(t, "near0"), openTunnel(t, "far0")
	runIP(t, "netns add "+farNamespace, "link set far0 netns "+farNamespace,
		"address add "+nearAddress+"/24 dev near0", "link set near0 up txqueuelen 10000",
		"-n "+farNamespace+" address add 198.51.100.2/24 dev far0", "-n "+farNamespace+" link set far0 up txqueuelen 10000")
	limitRate(t, "near0", rate)
	var carriers sync.WaitGroup
	carriers.Go(func() { carry(near, far, roundTrip/2) })
	carriers.Go(func() { carry(far, near, roundTrip/2) })
	return func() {
		near.Close()
		far.Close()
		carriers.Wait()
		runIP(t, "netns delete "+farNamespace)
	}
}

// openTunnel passes runs of TCP segments whole, which leaves the cores to what is measured.
func openTunnel(t testing.TB, name string) *os.File {
	descriptor := mirror.Must(unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	request := mirror.Must(unix.NewIfreq(name))
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	check(t, unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request))
	check(t, unix.IoctlSetInt(descriptor, unix.TUNSETOFFLOAD, unix.TUN_F_CSUM|unix.TUN_F_TSO4))
	return os.NewFile(uintptr(descriptor), name)
}

func carry(from, to *os.File, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underWay := make(chan packet, 1<<16)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 1<<17); ; {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- packet{time.Now().Add(delay), bytes.Clone(buffer[:size])}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a link may lose a packet
	}
}
