package metadata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// maxRuns keeps a mark under a kilobyte. An expiry usually spoils one run, whose snapshots are then scanned again.
const maxRuns = 8

// ScanMark records which snapshots a scan covered. It is small, and can be stored as JSON. The zero mark covers none.
type ScanMark struct {
	Runs []snapshotRun `json:"runs,omitempty"`
	// Incomplete is set if a manifest or a manifest list was not found. The next scan then reads everything.
	Incomplete bool `json:"incomplete,omitzero"`
}

// snapshotRun stands for the snapshots after the previous run, up to a position. It vouches for them only while their
// digest is the same, so a scan does not rely on writers' clocks or sequence numbers.
type snapshotRun struct {
	Last   snapshotPosition `json:"last"`
	Digest string           `json:"digest"`
}

// snapshotPosition is a snapshot's sequence number, which is 0 in v1, and its timestamp.
type snapshotPosition [2]int64

func (p snapshotPosition) compare(other snapshotPosition) int { return slices.Compare(p[:], other[:]) }

type scannedSnapshot struct {
	*rawObject
	id       int64
	position snapshotPosition
}

// ScanFiles visits the live data and delete files, manifests, manifest lists and statistics files of the snapshots that
// a table retains, and returns a mark for the next scan. It leaves out most of what the scan that returned since has
// visited, and nothing else. A file may be visited more than once. WalkFiles describes read, and the limits.
func ScanFiles(ctx context.Context, document *Document, since ScanMark,
	read func(ctx context.Context, location string) ([]byte, error), visit func(location string),
) (ScanMark, error) {
	w := walker{read: read, seen: map[[sha256.Size]byte]bool{}, liveOnly: true, visit: func(locations []string) error {
		for _, location := range locations {
			visit(location)
		}
		return nil
	}}
	snapshots := orderedSnapshots(document)
	var covered map[int64]bool
	if !since.Incomplete {
		covered, _ = since.covered(snapshots)
	}
	for _, snapshot := range coveredNeighbors(snapshots, covered) {
		if err := w.skipManifestsOf(ctx, snapshot.rawObject); err != nil {
			return since, err
		}
	}
	for _, snapshot := range snapshots {
		if covered[snapshot.id] {
			continue
		}
		if err := w.walkSnapshot(ctx, snapshot.rawObject); err != nil {
			return since, err
		}
	}
	return ScanMark{Runs: runsOf(snapshots), Incomplete: w.missed}, w.visitAll(document.statisticsFiles()...)
}

// Expired reports whether a snapshot that the mark covered is no longer in a later document, so that a full scan could
// find fewer files. It is also true in doubt, as when a new v1 snapshot is dated among the covered ones.
func (m ScanMark) Expired(later *Document) bool {
	_, intact := m.covered(orderedSnapshots(later))
	return !intact
}

// covered returns the ids of the snapshots in the runs that have not changed, and whether that is every run.
func (m ScanMark) covered(snapshots []scannedSnapshot) (ids map[int64]bool, intact bool) {
	ids, intact = map[int64]bool{}, true
	for _, run := range m.Runs {
		var members []scannedSnapshot
		if members, snapshots = cutAfter(snapshots, run.Last); digestOf(members) != run.Digest {
			intact = false
			continue
		}
		for _, snapshot := range members {
			ids[snapshot.id] = true
		}
	}
	return ids, intact
}

func orderedSnapshots(document *Document) []scannedSnapshot {
	var snapshots []scannedSnapshot
	for _, entry := range document.list("snapshots").entries {
		snapshot := objectOf(entry.raw)
		position := snapshotPosition{snapshot.int("sequence-number"), snapshot.int("timestamp-ms")}
		snapshots = append(snapshots, scannedSnapshot{snapshot, snapshot.int("snapshot-id"), position})
	}
	slices.SortFunc(snapshots, func(a, b scannedSnapshot) int { return cmp.Or(a.position.compare(b.position), cmp.Compare(a.id, b.id)) })
	return snapshots
}

func runsOf(snapshots []scannedSnapshot) (runs []snapshotRun) {
	length := (len(snapshots) + maxRuns - 1) / maxRuns
	for len(snapshots) > 0 {
		last := snapshots[min(length, len(snapshots))-1].position
		var members []scannedSnapshot
		members, snapshots = cutAfter(snapshots, last)
		runs = append(runs, snapshotRun{last, digestOf(members)})
	}
	return runs
}

func cutAfter(snapshots []scannedSnapshot, last snapshotPosition) (upTo, after []scannedSnapshot) {
	end := slices.IndexFunc(snapshots, func(s scannedSnapshot) bool { return s.position.compare(last) > 0 })
	if end < 0 {
		return snapshots, nil
	}
	return snapshots[:end], snapshots[end:]
}

func digestOf(snapshots []scannedSnapshot) string {
	digest := sha256.New()
	for _, snapshot := range snapshots {
		fmt.Fprintf(digest, "%d %q %q\n", snapshot.id, snapshot.text("manifest-list"), textsOf(snapshot.get("manifests")))
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// coveredNeighbors returns the covered parents and children of the other snapshots, with which those share most manifests.
func coveredNeighbors(snapshots []scannedSnapshot, covered map[int64]bool) []scannedSnapshot {
	retained, bordering := map[int64]bool{}, map[int64]bool{}
	for _, snapshot := range snapshots {
		retained[snapshot.id] = true
	}
	for _, snapshot := range snapshots {
		parent := snapshot.int("parent-snapshot-id")
		if retained[parent] && covered[parent] != covered[snapshot.id] {
			bordering[parent], bordering[snapshot.id] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(snapshots), func(s scannedSnapshot) bool { return !covered[s.id] || !bordering[s.id] })
}

// skipManifestsOf keeps the walk from reading a snapshot's manifests.
func (w *walker) skipManifestsOf(ctx context.Context, snapshot *rawObject) error {
	return w.eachManifest(ctx, snapshot, snapshot.text("manifest-list"), func(manifests []manifestRef) error {
		for _, manifest := range manifests {
			w.isNew(manifest.location)
		}
		return nil
	})
}
