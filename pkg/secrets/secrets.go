// Package secrets makes a cluster's keys and tokens once, and keeps them.
package secrets

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/pki"
)

const formatVersion = 1

// The cluster's admin. Unlike system:masters, this group's rights can be revoked.
const (
	AdminUser  = "kubernetes-admin"
	AdminGroup = "kubeadm:cluster-admins"
)

// Secrets is one file, so that it exists whole or not at all.
type Secrets struct {
	Version        int      `json:"version"`
	ClusterCA      pki.Pair `json:"clusterCA"`
	FrontProxyCA   pki.Pair `json:"frontProxyCA"`
	EtcdCA         pki.Pair `json:"etcdCA"`
	ServerCA       pki.Pair `json:"serverCA"`
	ServiceAccount pki.Pair `json:"serviceAccount"`
	Admin          pki.Pair `json:"admin"`
	JoinToken      string   `json:"joinToken"`
	// PoolTokenKey yields each pool's token, so a new pool changes no secret.
	PoolTokenKey string `json:"poolTokenKey"`

	// Fingerprint identifies the cluster's CA.
	Fingerprint string `json:"-"`
	// Expiries tells when each certificate ends.
	Expiries []Expiry `json:"-"`
}

// Expiry is the end of a certificate.
type Expiry struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}

// ErrMissing says that the directory has no secrets.
var ErrMissing = errors.New("run `builder create ignition-configs` first, or restore secrets/ from its backup")

// Load reads the directory's secrets.
func Load(dir assetdir.Dir) (*Secrets, error) {
	path, s := dir.Path(assetdir.Secrets), &Secrets{}
	if err := durable.ReadJSON(path, formatVersion, s); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; %w", path, ErrMissing)
	} else if err != nil {
		return nil, err
	}
	if err := s.inspect(); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it from its backup", path, err)
	}
	return s, nil
}

// Create makes and stores new secrets. The caller has seen that there are none.
func Create(dir assetdir.Dir, now time.Time) (*Secrets, error) {
	token := strings.ToLower(rand.Text())
	s := &Secrets{Version: formatVersion, JoinToken: token[:6] + "." + token[6:22], PoolTokenKey: rand.Text() + rand.Text()}
	var errs [6]error
	s.ClusterCA, errs[0] = pki.NewCA("kubernetes", now)
	s.FrontProxyCA, errs[1] = pki.NewCA("front-proxy-ca", now)
	s.EtcdCA, errs[2] = pki.NewCA("etcd-ca", now)
	s.ServerCA, errs[3] = pki.NewCA("builder-server-ca", now)
	s.ServiceAccount, errs[4] = pki.NewSigningKey()
	s.Admin, errs[5] = s.ClusterCA.NewClient(AdminUser, AdminGroup, now)
	if err := errors.Join(errors.Join(errs[:]...), s.inspect()); err != nil {
		return nil, fmt.Errorf("make the secrets: %w", err)
	}
	return s, durable.WriteJSON(dir.Path(assetdir.Secrets), s, 0o600)
}

func (s *Secrets) inspect() error {
	if s.JoinToken == "" || s.PoolTokenKey == "" || s.ServiceAccount.Private == "" {
		return errors.New("a token or key is missing")
	}
	for i, named := range []struct {
		name string
		pair pki.Pair
	}{
		{"cluster CA", s.ClusterCA}, {"front-proxy CA", s.FrontProxyCA}, {"etcd CA", s.EtcdCA},
		{"server CA", s.ServerCA}, {assetdir.Kubeconfig, s.Admin},
	} {
		parsed, err := named.pair.TLS()
		if err != nil {
			return fmt.Errorf("%s: %w", named.name, err)
		}
		if i == 0 {
			s.Fingerprint = pki.Fingerprint(parsed.Leaf)
		}
		s.Expiries = append(s.Expiries, Expiry{named.name, parsed.Leaf.NotAfter})
	}
	return nil
}

// PoolToken is the token with which a pool's machines speak to the server.
func (s *Secrets) PoolToken(pool string) string {
	mac := hmac.New(sha256.New, []byte(s.PoolTokenKey))
	mac.Write([]byte(pool))
	return hex.EncodeToString(mac.Sum(nil))
}
