package history

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"icebroker/internal/store"
)

// One query of the store reads so many of a term's index records, or so many blocks.
const indexPage, blocksPage = 128, 128

// scan reads the entries that have any of some terms, a minute at a time, from the newest.
type scan struct {
	*reader
	terms    []term
	traces   [][]byte
	postings []*postings
	// newest is the latest minute that is yet to be read, and oldest the last that will be.
	newest, oldest minute
	// ahead has the blocks that the last query fetched. One that is not written yet has no value.
	ahead map[string]store.Record
	// work counts the index records and the entries that have been read.
	work int
}

// postings reads the index records of one term.
type postings struct {
	next store.Range
	page []store.Record
	last bool
}

func (r *reader) scan(terms []term, since, until time.Time) *scan {
	s := &scan{reader: r, terms: terms, newest: minuteOf(until), oldest: minuteOf(since)}
	for _, t := range terms {
		s.traces = append(s.traces, t.trace())
	}
	s.seek()
	return s
}

func (s *scan) seek() {
	s.postings, s.ahead = nil, nil
	for _, t := range s.terms {
		s.postings = append(s.postings, &postings{next: store.Range{Scope: indexScope, Prefix: t.prefix(), After: t.prefix() + string(s.newest), Limit: indexPage}})
	}
}

// next returns one minute's entries, newest first. After the last minute, it returns "" for the minute. wanted
// is how many more entries the caller expects to need.
func (s *scan) next(ctx context.Context, wanted int) (minute, []*Entry, error) {
	for {
		when, err := s.nextMinute(ctx)
		if err != nil || when == "" || when > s.oldest {
			return "", nil, err
		}
		entries, err := s.read(ctx, when, wanted)
		if !errors.Is(err, errRepacked) {
			s.newest = when + "~"
			return when, merge(entries), err
		}
		if err := s.listJournal(ctx); err != nil {
			return "", nil, err
		}
		s.seek()
	}
}

func (s *scan) nextMinute(ctx context.Context) (when minute, _ error) {
	if names := s.journalFrom(s.newest); len(names) > 0 {
		when = minuteIn(names[0])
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

// read takes the blocks before the journal, which shows if entries have moved from one to the other meanwhile.
func (s *scan) read(ctx context.Context, when minute, wanted int) (entries []*Entry, _ error) {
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
	names := slices.Sorted(maps.Keys(lines))
	for i, name := range names {
		if _, fetched := s.ahead[name]; !fetched {
			if err := s.fetchBlocks(ctx, names[i:], lines, wanted-len(entries)); err != nil {
				return nil, err
			}
		}
		more, err := decode(s.ahead[name], func(number byte, _ []byte) bool { return slices.Contains(lines[name], number) })
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	s.work += len(lines) + len(entries)
	err := s.eachInJournal(ctx, when, len(lines) > 0, func(record store.Record) error {
		more, err := decode(record, s.mayHaveTerms)
		entries = append(entries, slices.DeleteFunc(more, s.lacksTerms)...)
		return err
	})
	return entries, err
}

// fetchBlocks gets the blocks that are needed now, and with them the next ones that the index names, until they have the
// wanted number of lines. An object that is seldom seen has each of its entries in another block.
func (s *scan) fetchBlocks(ctx context.Context, needed []string, lines map[string][]byte, wanted int) error {
	s.ahead = map[string]store.Record{}
	for _, name := range needed[:min(len(needed), blocksPage)] {
		s.ahead[name] = store.Record{}
		wanted -= len(lines[name]) / len(s.terms) // every term may name the same lines
	}
	for _, p := range s.postings {
		for i, lacking := 0, wanted; i < len(p.page) && lacking > 0 && len(s.ahead) < blocksPage; i++ {
			if name := strings.TrimPrefix(p.page[i].Name, p.next.Prefix); minuteIn(name) <= s.oldest {
				s.ahead[name], lacking = store.Record{}, lacking-len(p.page[i].Value)
			}
		}
	}
	blocks, err := s.store.GetAll(ctx, blocksScope, slices.Collect(maps.Keys(s.ahead)))
	for _, block := range blocks {
		s.ahead[block.Name] = block
	}
	return err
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
