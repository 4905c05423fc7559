package server

import (
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/secrets"
)

// site is a config and its pools' tokens.
type site struct {
	*config.Config
	// byToken is keyed by hash, so that a look-up's time tells nothing of a token.
	byToken map[[sha256.Size]byte]config.Pool
}

func newSite(c *config.Config, s *secrets.Secrets) *site {
	byToken := map[[sha256.Size]byte]config.Pool{}
	for _, pool := range c.Pools() {
		byToken[sha256.Sum256([]byte(s.PoolToken(pool.Name)))] = pool
	}
	return &site{c, byToken}
}

func (s *site) authenticate(r *http.Request) (config.Pool, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		_, token, _ = r.BasicAuth()
	}
	pool, known := s.byToken[sha256.Sum256([]byte(strings.TrimSpace(token)))]
	if !known {
		return pool, refuse(http.StatusUnauthorized, "send the token in %s as a Bearer token, or as Basic's password", assetdir.Token("POOL"))
	}
	return pool, nil
}
