package history

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"icebroker/internal/store"
)

// indexPage is how many of a term's index records one query of the store reads.
const indexPage = 128

// scan reads the entries that have any of some terms, a minute at a time, from the newest.
type scan struct {
	store  store.Store
	terms  []term
	traces [][]byte
	// journal has the names that are yet to be read.
	journal  []store.Record
	postings []*postings
	// newest is the latest minute that is yet to be read, and oldest the last that will be.
	newest, oldest minute
	// work counts the index records and the entries that have been read.
	work int
}

// postings reads the index records of one term.
type postings struct {
	next store.Range
	page []store.Record
	last bool
}

// errRepacked says that Tidy has moved entries between two reads of a scan, which may have seen them twice or never.
var errRepacked = errors.New("the journal was packed")

func (a *Archive) scan(ctx context.Context, terms []term, since, until time.Time) (*scan, error) {
	s := &scan{store: a.store, terms: terms, newest: minuteOf(until), oldest: minuteOf(since)}
	for _, t := range terms {
		s.traces = append(s.traces, t.trace())
	}
	return s, s.seek(ctx)
}

// seek lists the journal before any of the index is read. So a record that is packed meanwhile is missed in the
// journal, which shows.
func (s *scan) seek(ctx context.Context) (err error) {
	s.postings = nil
	for _, t := range s.terms {
		s.postings = append(s.postings, &postings{next: store.Range{Scope: indexScope, Prefix: t.prefix(), After: t.prefix() + string(s.newest), Limit: indexPage}})
	}
	s.journal, err = s.store.List(ctx, store.Range{Scope: journalScope, After: string(s.newest), NamesOnly: true})
	return err
}

// next returns one minute's entries, newest first. After the last minute, it returns "" for the minute.
func (s *scan) next(ctx context.Context) (minute, []*Entry, error) {
	for {
		when, err := s.nextMinute(ctx)
		if err != nil || when == "" || when > s.oldest {
			return "", nil, err
		}
		entries, err := s.read(ctx, when)
		if !errors.Is(err, errRepacked) {
			s.newest = when + "~"
			return when, merge(entries), err
		}
		if err := s.seek(ctx); err != nil {
			return "", nil, err
		}
	}
}

func (s *scan) nextMinute(ctx context.Context) (when minute, _ error) {
	if len(s.journal) > 0 {
		when = minuteIn(s.journal[0].Name)
	}
	for _, p := range s.postings {
		block, err := p.peek(ctx, s.store)
		if err != nil {
			return "", err
		}
		if block != "" && (when == "" || minuteIn(block) < when) {
			when = minuteIn(block)
		}
	}
	return when, nil
}

// read takes the blocks first. If the journal's records are still there afterwards, none of them is in a block it read.
func (s *scan) read(ctx context.Context, when minute) (entries []*Entry, _ error) {
	lines := map[string][]byte{}
	for _, p := range s.postings {
		for {
			block, err := p.peek(ctx, s.store)
			if err != nil {
				return nil, err
			}
			if !strings.HasPrefix(block, string(when)) {
				break
			}
			lines[block], p.page = slices.Concat(lines[block], p.page[0].Value), p.page[1:]
		}
	}
	for name, numbers := range lines {
		block, err := s.store.Get(ctx, store.Key{Scope: blocksScope, Name: name})
		if err != nil {
			return nil, err
		}
		// A block that is not written yet has no lines.
		more, err := decode(block, func(number byte, _ []byte) bool { return slices.Contains(numbers, number) })
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	more, err := s.readJournal(ctx, when)
	s.work += len(lines) + len(entries)
	return append(entries, more...), err
}

func (s *scan) readJournal(ctx context.Context, when minute) (entries []*Entry, _ error) {
	wanted := map[string]bool{}
	for ; len(s.journal) > 0 && minuteIn(s.journal[0].Name) == when; s.journal = s.journal[1:] {
		wanted[s.journal[0].Name] = true
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	for record, err := range store.Each(ctx, s.store, store.Range{Scope: journalScope, Prefix: string(when)}) {
		if err != nil {
			return nil, err
		}
		if !wanted[record.Name] {
			continue
		}
		delete(wanted, record.Name)
		more, err := decode(record, s.mayHaveTerms)
		if err != nil {
			return nil, err
		}
		entries = append(entries, slices.DeleteFunc(more, s.lacksTerms)...)
	}
	if len(wanted) > 0 {
		return nil, errRepacked
	}
	return entries, nil
}

func (s *scan) mayHaveTerms(_ byte, line []byte) bool {
	return slices.ContainsFunc(s.traces, func(trace []byte) bool { return bytes.Contains(line, trace) })
}

func (s *scan) lacksTerms(e *Entry) bool {
	found := false
	e.eachTerm(func(t term) { found = found || slices.Contains(s.terms, t) })
	return !found
}

// peek returns the name of the next block, or "" after the last.
func (p *postings) peek(ctx context.Context, s store.Store) (block string, err error) {
	if len(p.page) == 0 && !p.last {
		if p.page, err = s.List(ctx, p.next); err != nil {
			return "", err
		}
		if p.last = len(p.page) < indexPage; !p.last {
			p.next.After = p.page[len(p.page)-1].Name
		}
	}
	if len(p.page) == 0 {
		return "", nil
	}
	return strings.TrimPrefix(p.page[0].Name, p.next.Prefix), nil
}
