package butane

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/coreos/butane/config/common"
	fcos10 "github.com/coreos/butane/config/fcos/v1_0"
	fcos11 "github.com/coreos/butane/config/fcos/v1_1"
	fcos12 "github.com/coreos/butane/config/fcos/v1_2"
	fcos13 "github.com/coreos/butane/config/fcos/v1_3"
	fcos14 "github.com/coreos/butane/config/fcos/v1_4"
	fcos15 "github.com/coreos/butane/config/fcos/v1_5"
	fcos16 "github.com/coreos/butane/config/fcos/v1_6"
	flatcar10 "github.com/coreos/butane/config/flatcar/v1_0"
	flatcar11 "github.com/coreos/butane/config/flatcar/v1_1"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/vcontext/report"
)

// translators leaves out Butane's other variants, and specs that these systems cannot read.
var translators = map[string]map[string]func([]byte, common.TranslateBytesOptions) ([]byte, report.Report, error){
	Flatcar: {"1.0.0": flatcar10.ToIgn3_3Bytes, "1.1.0": flatcar11.ToIgn3_4Bytes},
	FedoraCoreOS: {
		"1.0.0": fcos10.ToIgn3_0Bytes, "1.1.0": fcos11.ToIgn3_1Bytes, "1.2.0": fcos12.ToIgn3_2Bytes, "1.3.0": fcos13.ToIgn3_2Bytes,
		"1.4.0": fcos14.ToIgn3_3Bytes, "1.5.0": fcos15.ToIgn3_4Bytes, "1.6.0": fcos16.ToIgn3_5Bytes,
	},
}

// Versions lists those that a variant's overlays may have, oldest first.
func Versions(variant string) []string { return slices.Sorted(maps.Keys(translators[variant])) }

// Fault is what Butane objects to. Line is 0 where it does not say.
type Fault struct {
	Line           int
	Field, Message string
}

// TranslateOverlay takes a user's file in one of Versions, whose local files are
// under filesDir. A warning is a fault; the error is the YAML parser's.
func TranslateOverlay(variant, version string, text []byte, filesDir string) (config types.Config, faults []Fault, err error) {
	encoded, found, err := translators[variant][version](text, common.TranslateBytesOptions{
		TranslateOptions: common.TranslateOptions{FilesDir: filesDir, NoResourceAutoCompression: true},
	})
	for _, entry := range found.Entries {
		if entry.Kind != report.Info {
			line, _ := entry.Marker.Start()
			faults = append(faults, Fault{int(line), strings.TrimPrefix(entry.Context.String(), "$."), entry.Message})
		}
	}
	if len(faults) > 0 {
		return config, faults, nil
	} else if err != nil {
		return config, nil, err
	}
	// Each spec only adds fields to the last, and Butane has validated this one.
	err = json.Unmarshal(encoded, &config)
	config.Ignition.Version = types.MaxVersion.String()
	return config, nil, err
}
