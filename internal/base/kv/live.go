package kv

import "github.com/cockroachdb/pebble/v2"

// A liveSet describes the files of one version of the DB.
type liveSet struct {
	files map[string]bool // the names of its tables and blob files
	// wasteful names the blob files that have dead values, by the ID that a rewrite keeps.
	wasteful map[uint64]string
}

func currentLiveSet(db *pebble.DB) (liveSet, error) {
	for {
		if live, ok, err := readLiveSet(db); ok || err != nil {
			return live, err
		}
	}
}

// readLiveSet is not ok if the version changed before it could be held. Pebble takes
// a version apart once it is replaced, unless an iterator has it.
func readLiveSet(db *pebble.DB) (live liveSet, ok bool, err error) {
	version := db.DebugCurrentVersion()
	holder, err := db.NewIter(nil)
	if err != nil {
		return live, false, err
	}
	defer holder.Close()
	if db.DebugCurrentVersion() != version {
		return live, false, nil
	}
	live = liveSet{files: map[string]bool{}, wasteful: map[uint64]string{}}
	referenced := map[uint64]uint64{}
	for _, level := range version.Levels {
		for table := range level.All() {
			live.files[table.TableBacking.DiskFileNum.String()+tableSuffix] = true
			for _, reference := range table.BlobReferences {
				referenced[uint64(reference.FileID)] += reference.ValueSize
			}
		}
	}
	for blob := range version.BlobFiles.All() {
		id, name := uint64(blob.FileID), blob.Physical.FileNum.String()+blobSuffix
		live.files[name] = true
		if referenced[id] < blob.Physical.ValueSize {
			live.wasteful[id] = name
		}
	}
	return live, true, nil
}
