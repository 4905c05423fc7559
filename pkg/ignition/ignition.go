// Package ignition merges and validates Ignition configs.
package ignition

import (
	"fmt"

	json "github.com/clarketm/json" // as Butane does: it leaves out empty sections
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/builder/builder/pkg/butane"
)

// Merge returns one config of all fragments; where they meet, the later wins.
func Merge(variant string, fragments ...butane.Fragment) ([]byte, error) {
	merged := empty()
	for _, fragment := range fragments {
		config, err := butane.Translate(variant, fragment)
		if err != nil {
			return nil, err
		}
		merged = v3_4.Merge(merged, config)
	}
	return encode(merged)
}

// Pointer returns the small config that fetches the one at url. It names no
// hash, so it stays valid across rebuilds.
func Pointer(url, token, serverCA string) ([]byte, error) {
	config := empty()
	// `replace` would drop the CA that later fetches need.
	config.Ignition.Config.Merge = []types.Resource{{
		Source:      &url,
		HTTPHeaders: types.HTTPHeaders{{Name: "Authorization", Value: new("Bearer " + token)}},
	}}
	config.Ignition.Security.TLS.CertificateAuthorities = []types.Resource{{
		Source: new(dataurl.New([]byte(serverCA), "text/plain").String()),
	}}
	return encode(config)
}

func empty() types.Config {
	return types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
}

// encode returns only what Ignition's own parser takes without a warning.
func encode(config types.Config) ([]byte, error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	if _, report, err := v3_4.Parse(encoded); len(report.Entries) > 0 {
		return nil, fmt.Errorf("validate the Ignition config: %s", report)
	} else if err != nil {
		return nil, fmt.Errorf("validate the Ignition config: %w", err)
	}
	return append(encoded, '\n'), nil
}
