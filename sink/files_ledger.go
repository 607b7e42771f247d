package sink

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const (
	ledgerName = ".position"
	// A ledger has rollingVersion only once [RollingFiles] has committed.
	plainVersion, rollingVersion = 1, 2
)

// A ledger says whose a directory is and how far it has got. Replacing it is
// what commits a result file.
type ledger struct {
	Version  int    `json:"version"`
	Job      string `json:"job"`
	Output   string `json:"output"`
	Epoch    string `json:"epoch"`
	Batch    int64  `json:"batch_ms"`
	Files    uint64 `json:"files"` // committed so far
	LastFile string `json:"last_file"`

	// These are of rollingVersion, which leaves Files and LastFile as they are.
	PartitionBy string `json:"partition_by,omitempty"`
	Parts       uint64 `json:"parts,omitempty"` // the last number that a part was given
	Open        []part `json:"open,omitempty"`
	Closed      []part `json:"closed,omitempty"`
}

// readLedger returns the zero ledger if the directory has none, and refuses one
// that is not out's.
func (d directory) readLedger(out dstream.Output) (ledger, error) {
	var l ledger
	data, err := disk.ReadFile(d.files, d.join(ledgerName))
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	err = json.Unmarshal(data, &l)
	_, badName := time.Parse(resultName, l.LastFile)
	switch {
	case l.Version > rollingVersion:
		return l, fault.Mark(fault.ErrNewerFormat, permanent("a newer weir wrote %s; upgrade, or use another directory", ledgerName))
	case err != nil || l.Version < plainVersion || l.Files > 0 && badName != nil || slices.ContainsFunc(slices.Concat(l.Open, l.Closed), part.isDamaged):
		return l, fault.Mark(fault.ErrCorrupt, permanent("%s is damaged; restore it, or use another directory", ledgerName))
	case l.Job != out.Job || l.Output != out.Name:
		return l, permanent("it belongs to output %q of job %q; give output %q of job %q a directory of its own",
			l.Output, l.Job, out.Name, out.Job)
	}
	return l, nil
}

func (d directory) writeLedger(l ledger) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return disk.WriteFile(d.files, d.join(ledgerName), append(data, '\n'))
}
