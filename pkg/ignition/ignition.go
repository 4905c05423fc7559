// Package ignition merges and validates Ignition configs.
package ignition

import (
	"cmp"
	"fmt"
	"slices"

	json "github.com/clarketm/json" // as Butane does: it leaves out empty sections
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/translate"
	newer "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/vcontext/report"
	"github.com/vincent-petithory/dataurl"

	"github.com/builder/builder/pkg/butane"
)

// Merge returns one config of ours, then the overlays; where they meet,
// the later wins. Its spec is 3.4.0, unless an overlay needs 3.5.0.
func Merge(variant string, ours butane.Fragment, overlays []newer.Config) ([]byte, error) {
	merged, err := butane.Translate(variant, ours)
	if err != nil {
		return nil, err
	}
	if len(overlays) == 0 {
		return encode(merged, v3_4.Parse)
	}
	overlaid := translate.Translate(merged)
	for _, overlay := range overlays {
		overlaid = v3_5.Merge(overlaid, overlay)
	}
	overlaid.Ignition.Version = types.MaxVersion.String()
	if encoded, err := encode(overlaid, v3_4.Parse); err == nil {
		return encoded, nil
	}
	overlaid.Ignition.Version = newer.MaxVersion.String()
	return encode(overlaid, v3_5.Parse)
}

// Pointer returns the small config that fetches the one at url. It names no
// hash, so it stays valid across rebuilds.
func Pointer(url, token, serverCA string) ([]byte, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	// `replace` would drop the CA that later fetches need.
	config.Ignition.Config.Merge = []types.Resource{{
		Source:      &url,
		HTTPHeaders: types.HTTPHeaders{{Name: "Authorization", Value: new("Bearer " + token)}},
	}}
	config.Ignition.Security.TLS.CertificateAuthorities = []types.Resource{{
		Source: new(dataurl.New([]byte(serverCA), "text/plain").String()),
	}}
	return encode(config, v3_4.Parse)
}

// encode returns only what Ignition's own parser takes without a warning.
func encode[Config, Parsed any](config Config, parse func([]byte) (Parsed, report.Report, error)) ([]byte, error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	if _, found, err := parse(encoded); len(found.Entries) > 0 {
		return nil, invalid(encoded, found.Entries[0])
	} else if err != nil {
		return nil, fmt.Errorf("validate the Ignition config: %w", err)
	}
	return append(encoded, '\n'), nil
}

// Invalid is Ignition's objection to a config.
type Invalid struct {
	// Entry is the path of a file or the name of a unit, else the field.
	Entry   string
	Message string
}

func (i Invalid) Error() string { return "Ignition refuses " + i.Entry + ": " + i.Message }

// invalid names the entry, as its number in the merged config would tell nobody.
func invalid(encoded []byte, fault report.Entry) Invalid {
	var sections struct {
		Storage, Systemd map[string][]struct{ Path, Name string }
	}
	_ = json.Unmarshal(encoded, &sections) // it was just encoded
	found := Invalid{fault.Context.String(), fault.Message}
	if at := fault.Context.Path; len(at) >= 3 {
		list := fmt.Sprint(at[1])
		entries := slices.Concat(sections.Storage[list], sections.Systemd[list])
		if i, numbered := at[2].(int); numbered && i < len(entries) {
			found.Entry = cmp.Or(entries[i].Path, entries[i].Name, found.Entry)
		}
	}
	return found
}
