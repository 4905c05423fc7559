package config

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

func (c checker) checkProxy() {
	c.checkProxyURL("proxy.httpProxy", &c.Proxy.HTTPProxy)
	c.checkProxyURL("proxy.httpsProxy", &c.Proxy.HTTPSProxy)
	c.Proxy.NoProxy = strings.Join(strings.FieldsFunc(c.Proxy.NoProxy, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), ",")
	if c.Proxy.HTTPProxy != "" && c.Proxy.HTTPSProxy == "" {
		c.warn("proxy.httpProxy", "it is used for http:// alone, and registries speak https", "set proxy.httpsProxy too, usually to the same URL")
	}
}

// checkProxyURL never quotes the URL, which may hold a password.
func (c checker) checkProxyURL(field string, proxy *string) {
	if *proxy == "" {
		return
	}
	if !strings.Contains(*proxy, "://") {
		*proxy = "http://" + *proxy
	}
	if parsed, err := url.Parse(*proxy); err == nil {
		parsed.User = nil
		if bare, ok := parseURL(parsed.String(), "http", "https", "socks5"); ok && bare.Path == "" {
			return
		}
	}
	c.add(field, "this is not a proxy's URL", "write it as http://proxy.example.internal:3128, and percent-encode a password in it")
}

func (c checker) checkTrustBundle() {
	const field, fix = "additionalTrustBundle", "paste PEM certificates below `additionalTrustBundle: |`"
	for block, rest := pem.Decode([]byte(c.AdditionalTrustBundle)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			c.add(field, fmt.Sprintf("its block %d (%s) is not a certificate", len(c.TrustedCAs)+1, block.Type), fix+", and no key")
		}
		c.TrustedCAs = append(c.TrustedCAs, string(pem.EncodeToMemory(block)))
	}
	// The parser passes over a block that is damaged.
	if begun := strings.Count(c.AdditionalTrustBundle, "-----BEGIN"); c.AdditionalTrustBundle != "" && len(c.TrustedCAs) < max(1, begun) {
		c.add(field, fmt.Sprintf("only %d of its %d certificates can be read", len(c.TrustedCAs), max(1, begun)), fix+", with their line breaks")
	}
	c.TrustedCAs = slices.Compact(slices.Sorted(slices.Values(c.TrustedCAs)))
}

func (c checker) checkNTPServers() {
	for i, typed := range c.NTPServers {
		if c.NTPServers[i] = normalHost(typed); !isHost(c.NTPServers[i]) {
			c.add(item("ntpServers", i), fmt.Sprintf("%q is not a DNS name or an IP address", typed), "write one server an entry, without scheme or port")
		}
	}
}
