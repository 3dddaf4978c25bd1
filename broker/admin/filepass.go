package admin

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"icebroker/broker/admin/reconcile"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// passMode says what a pass over the server's file does.
type passMode int

const (
	// tryAll is a dry run.
	tryAll passMode = iota
	saveAll
	// saveDue skips the realms in which no other version would come into force.
	saveDue
)

// filePass is one pass over the realms of the server's own file.
type filePass struct {
	*ServerFile
	file *loadedFile
	mode passMode
	// realmNamesWait says that another replica runs a newer list of realms, so a realm that ours lacks may be new.
	realmNamesWait bool
	// realmNamesKept says that ours is in force only because none does. Emptying a realm is then no rollout either.
	realmNamesKept bool
}

// rulings holds the ruling on each part of one realm.
type rulings map[part]reconcile.Ruling

func (p *filePass) applyRealm(ctx context.Context, realm realmFile) error {
	if realm.gone && p.realmNamesWait {
		return nil
	}
	if p.mode == saveDue {
		if due, err := p.isDue(ctx, realm); err != nil || !due {
			return err
		}
	}
	var edit *realmEdit
	change := directory.Change{Actor: policy.SystemPrincipal, Operation: applyFileOperation}
	err := editFromFile(ctx, p.broker, realm.name, change, p.mode != tryAll, func(next *model.Directory) error {
		edit = &realmEdit{filePass: p, realm: realm, next: next}
		return edit.run(ctx)
	})
	if err != nil || p.mode == tryAll {
		return err
	}
	for part, ruling := range edit.rulings {
		p.ran[part] = ranVersion{realm.versions[part], ruling != reconcile.Wait || p.hasRolledOut(part, realm.versions[part])}
	}
	for _, warning := range edit.warnings {
		slog.Warn(warning, "realm", realm.name, "owner", realm.Owner)
	}
	if p.mode == saveDue {
		slog.Info("applied this replica's configuration, since no other runs a newer one", "realm", realm.name, "owner", realm.Owner)
	}
	return nil
}

func (p *filePass) hasRolledOut(part part, version reconcile.Version) bool {
	return p.ran[part] == ranVersion{version, true}
}

// isDue reports whether an edit of the realm has anything to record. It spares the copy of the directory that one takes.
func (p *filePass) isDue(ctx context.Context, realm realmFile) (bool, error) {
	current, err := p.broker.Authority().Directory(ctx, realm.name)
	if errors.Is(err, directory.ErrNoRealm) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	ruled, err := p.rule(ctx, current, realm)
	for part, ruling := range ruled {
		version := realm.versions[part]
		if ruling != reconcile.Wait && (!version.Served(current, part.source) || !p.hasRolledOut(part, version)) {
			return true, nil
		}
	}
	return false, err
}

// rule decides on each part of a realm. It reads the roster after the directory, so it misses no claim behind an edit.
func (p *filePass) rule(ctx context.Context, current *model.Directory, realm realmFile) (rulings, error) {
	var others directory.Claims
	outranked := func(part part) bool { return len(realm.versions[part].Newer(current, part.source)) > 0 }
	if p.roster != nil && slices.ContainsFunc(slices.Collect(maps.Keys(realm.versions)), outranked) {
		var err error
		if others, err = p.roster.Others(ctx); err != nil {
			return nil, err
		}
	}
	ruled := rulings{}
	for part, version := range realm.versions {
		ruled[part] = version.Rule(current, part.source, reconcile.Replica{
			Previous: p.ran[part].version, RolledOut: p.hasRolledOut(part, version) || realm.gone && p.realmNamesKept,
			OtherRuns:    func(other reconcile.Version) bool { return others.Running[part.claim(other)] },
			OtherJustRan: func(other reconcile.Version) bool { return others.JustStopped[part.claim(other)] },
		})
	}
	if ruling, found := ruled[p.file.realmNames()]; found {
		p.realmNamesWait, p.realmNamesKept = ruling == reconcile.Wait, ruling == reconcile.Keep && outranked(p.file.realmNames())
	}
	return ruled, nil
}
