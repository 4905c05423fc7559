// Package pki makes ECDSA P-256 keys and certificates.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const (
	year = 365 * 24 * time.Hour
	// backdate covers machines whose clock holds local time.
	backdate = 24 * time.Hour
)

// Pair is a certificate, or a bare public key, and its private key, in PEM.
type Pair struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// NewCA returns a CA that lasts ten years.
func NewCA(name string, now time.Time) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotAfter:              now.Add(10 * year),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, nil, now)
}

// NewClient returns a certificate that lasts a year, as kubeadm's do.
func (ca Pair) NewClient(user, group string, now time.Time) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		NotAfter:    now.Add(year),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &ca, now)
}

// ClientTLS trusts this CA alone, and shows a new certificate of it.
func (ca Pair) ClientTLS(user, group string, now time.Time) (*tls.Config, error) {
	client, err := ca.NewClient(user, group, now)
	if err != nil {
		return nil, err
	}
	certificate, err := client.TLS()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Public))
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}, err
}

// NewServer returns a certificate for hosts. It lasts two years, as macOS
// refuses much more.
func (ca Pair) NewServer(hosts []string, now time.Time) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "builder"},
		NotAfter:    now.Add(2 * year),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, &ca, now)
}

// NewSigningKey returns a key with no certificate.
func NewSigningKey() (Pair, error) {
	key, private, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return Pair{encode("PUBLIC KEY", public), private}, err
}

// TLS parses a certificate and its key.
func (p Pair) TLS() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Public), []byte(p.Private))
}

// Fingerprint is the hash of a certificate's public key, as kubeadm writes it.
func Fingerprint(certificate *x509.Certificate) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo))
}

func issue(template *x509.Certificate, ca *Pair, now time.Time) (Pair, error) {
	key, private, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	template.NotBefore = now.Add(-backdate)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		if signer, err = ca.TLS(); err != nil {
			return Pair{}, err
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	return Pair{encode("CERTIFICATE", der), private}, err
}

func newKey() (*ecdsa.PrivateKey, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, encode("EC PRIVATE KEY", der), err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
