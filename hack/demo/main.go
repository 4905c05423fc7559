// Demo runs the real builder against sample content on loopback, and fetches
// what it serves.
package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo BUILDER DIR")
	}
	if err := (demo{os.Args[1], assetdir.Dir(os.Args[2])}).run(); err != nil {
		log.Fatal("demo: ", err)
	}
}

type demo struct {
	builder string
	dir     assetdir.Dir
}

func (d demo) run() error {
	fmt.Println("This demo uses a few bytes of sample content in place of each image and program.")
	fmt.Println("The configs are real, but the node images are NOT BOOTABLE.")
	upstream, err := mirror.Start()
	if err != nil {
		return err
	}
	defer upstream.Stop()
	address, err := freeAddress()
	if err := errors.Join(err, upstream.AddSamples(), d.writeConfig(address, upstream)); err != nil {
		return err
	}
	if err := d.command("create", "ignition-configs").Run(); err != nil {
		return err
	}
	upstream.Stop()

	server := d.command("serve", "--listen", address)
	if err := server.Start(); err != nil {
		return err
	}
	err = d.fetchConfigs("https://" + address)
	if err := errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()); err != nil {
		return err
	}
	fmt.Printf("\nThe files are in %[1]s. To look further:\n  %[2]s plan --dir %[1]s\n  %[2]s serve --dir %[1]s --cache-dir %[3]s\n",
		d.dir, d.builder, d.dir.Path("cache"))
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (d demo) writeConfig(address string, upstream *mirror.Mirror) error {
	text := fmt.Sprintf("# Sample content: not bootable.\napiVersion: v1\nmetadata: {name: demo}\nbaseDomain: example.internal\n"+
		"server: {url: \"https://%s\"}\nimages: [%s]\n%s", address, mirror.SampleApp, upstream.Config())
	return errors.Join(os.MkdirAll(filepath.Dir(string(d.dir)), 0o755), os.Mkdir(string(d.dir), 0o755),
		os.WriteFile(d.dir.Path(assetdir.InstallConfig), []byte(text), 0o644))
}

// command keeps the samples out of the user's own cache.
func (d demo) command(args ...string) *exec.Cmd {
	fmt.Println("\n$ builder", strings.Join(args, " "))
	command := exec.Command(d.builder, append(args, "--dir", string(d.dir), "--cache-dir", d.dir.Path("cache"))...)
	command.Stdout, command.Stderr = os.Stdout, os.Stdout
	return command
}

func (d demo) fetchConfigs(server string) error {
	ca, caErr := os.ReadFile(d.dir.Path(assetdir.ServerCA))
	token, tokenErr := os.ReadFile(d.dir.Path(assetdir.Token("control-plane")))
	built, builtErr := os.ReadFile(d.dir.Path(assetdir.Config("control-plane")))
	if err := errors.Join(caErr, tokenErr, builtErr); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, route := range []string{"/config/master", "/config/control-plane"} {
		body, err := get(client, server+route, strings.TrimSpace(string(token)))
		for tries := 0; errors.As(err, new(*net.OpError)) && tries < 100; tries++ {
			time.Sleep(100 * time.Millisecond) // the server is still starting
			body, err = get(client, server+route, strings.TrimSpace(string(token)))
		}
		if err != nil {
			return err
		}
		if !bytes.Equal(body, built) {
			return fmt.Errorf("%s is not the config that was built: %.100s", route, body)
		}
		fmt.Printf("GET %-22s %d bytes, sha256 %.8x\n", route, len(body), sha256.Sum256(body))
	}
	return nil
}

func get(client *http.Client, url, token string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
