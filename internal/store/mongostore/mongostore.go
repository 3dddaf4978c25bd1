// Package mongostore keeps the store in a MongoDB replica set.
//
// Open returns a Store, which keeps each record as one document.
//
// It may import internal/store.
package mongostore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"icebroker/internal/store"
)

const collectionName = "icebroker_records"

// Store implements store.Store.
type Store struct {
	client  *mongo.Client
	records *mongo.Collection

	queries, open, inUse atomic.Int64
}

// document is a record. Its id is the scope, NUL and the name, so the one index serves every query.
type document struct {
	ID      string        `bson:"_id"`
	Version store.Version `bson:"version"`
	Value   []byte        `bson:"value"`
}

func id(key store.Key) string { return key.Scope + "\x00" + key.Name }

func (d document) record() store.Record {
	scope, name, _ := strings.Cut(d.ID, "\x00")
	return store.Record{Key: store.Key{Scope: scope, Name: name}, Version: d.Version, Value: d.Value}
}

// Open connects to the database that url names, by default "icebroker". The read preference and the read and write
// concerns are the store's own, whatever url says.
func Open(ctx context.Context, url string) (*Store, error) {
	s := &Store{}
	settings := options.Client().SetAppName("icebroker").SetServerSelectionTimeout(store.ReadTimeout).ApplyURI(url).
		SetReadPreference(readpref.Primary()).SetWriteConcern(writeconcern.Majority()).
		SetPoolMonitor(&event.PoolMonitor{Event: s.countConnections})
	var err error
	if s.client, err = mongo.Connect(settings); err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("server.store is not a usable MongoDB URL: check its hosts, parameters and files, and percent-encode special characters in the password")
	}
	database := s.client.Database(databaseName(url))
	s.records = database.Collection(collectionName)
	if err := prepare(ctx, database); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func databaseName(url string) string {
	_, rest, _ := strings.Cut(url, "://")
	rest, _, _ = strings.Cut(rest, "?")
	_, name, _ := strings.Cut(rest, "/")
	return cmp.Or(name, "icebroker")
}

func prepare(ctx context.Context, database *mongo.Database) error {
	ctx, cancel := context.WithTimeout(ctx, store.ListTimeout)
	defer cancel()
	var hello struct {
		SetName string `bson:"setName"`
		Msg     string `bson:"msg"`
	}
	if err := database.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return fmt.Errorf("connect to MongoDB: %w", err)
	}
	if hello.SetName == "" && hello.Msg != "isdbgrid" {
		return errors.New("a standalone MongoDB has no transactions: run it as a replica set, which may have one member")
	}
	const namespaceExists = 48
	err := database.CreateCollection(ctx, collectionName)
	if failure, ok := errors.AsType[mongo.CommandError](err); err == nil || ok && failure.Code == namespaceExists {
		return nil
	}
	return fmt.Errorf("create the store's collection: %w", err)
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, store.ReadTimeout)
	defer cancel()
	found, err := s.find(ctx, bson.M{"$eq": id(key)}, options.Find())
	if err != nil || len(found) == 0 {
		return store.Record{Key: key}, err
	}
	return found[0].record(), nil
}

// GetAll implements store.Store.
func (s *Store) GetAll(ctx context.Context, scope string, names []string) ([]store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, store.ListTimeout)
	defer cancel()
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = id(store.Key{Scope: scope, Name: name})
	}
	return recordsOf(s.find(ctx, bson.M{"$in": ids}, options.Find()))
}

func recordsOf(found []document, err error) (records []store.Record, _ error) {
	for _, doc := range found {
		records = append(records, doc.record())
	}
	return records, err
}

var withoutValue = bson.M{"version": 1}

// Versions implements store.Store.
func (s *Store) Versions(ctx context.Context, keys []store.Key) ([]store.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, store.ReadTimeout)
	defer cancel()
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = id(key)
	}
	found, err := s.find(ctx, bson.M{"$in": ids}, options.Find().SetProjection(withoutValue))
	current := make(map[string]store.Version, len(found))
	for _, doc := range found {
		current[doc.ID] = doc.Version
	}
	versions := make([]store.Version, len(keys))
	for i := range keys {
		versions[i] = current[ids[i]]
	}
	return versions, err
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, store.ListTimeout)
	defer cancel()
	settings := options.Find().SetSort(bson.M{"_id": 1}).SetLimit(int64(max(0, selection.Limit)))
	if selection.NamesOnly {
		settings.SetProjection(withoutValue)
	}
	return recordsOf(s.find(ctx, idRange(selection), settings))
}

// Owned implements store.Store.
func (s *Store) Owned(ctx context.Context, owner string, limit int) (keys []store.Key, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.ListTimeout)
	defer cancel()
	low, high := store.OwnerBounds(owner)
	found, err := s.find(ctx, bson.M{"$gte": low, "$lt": high}, options.Find().SetLimit(int64(limit)).SetProjection(withoutValue))
	for _, doc := range found {
		keys = append(keys, doc.record().Key)
	}
	return keys, err
}

// idRange works out its own upper bound, because a BSON string must be UTF-8.
func idRange(selection store.Range) bson.M {
	low, _ := selection.Bounds()
	prefix := []rune(strings.TrimRight(id(store.Key{Scope: selection.Scope, Name: selection.Prefix}), string(utf8.MaxRune)))
	last := &prefix[len(prefix)-1]
	for *last++; !utf8.ValidRune(*last); {
		*last++
	}
	return bson.M{"$gte": id(store.Key{Scope: selection.Scope, Name: low}), "$lt": string(prefix)}
}

// find reads one snapshot. Committing it writes a no-op to a majority, which proves that it is neither stale nor about
// to be rolled back. The read concern "linearizable" covers one document only, and waits up to 100 ms for the journal.
func (s *Store) find(ctx context.Context, ids bson.M, settings *options.FindOptionsBuilder) (found []document, err error) {
	s.queries.Add(1)
	err = s.transact(ctx, func(ctx context.Context) error {
		cursor, err := s.records.Find(ctx, bson.M{"_id": ids}, settings)
		if err != nil {
			return err
		}
		found = nil
		return cursor.All(ctx, &found)
	})
	return found, store.Unavailable(err)
}

// Scan visits every record of one consistent state, while writers go on. It must end within the server's
// minSnapshotHistoryWindowInSeconds.
func (s *Store) Scan(ctx context.Context, visit func(store.Record) error) error {
	return s.client.UseSessionWithOptions(ctx, options.Session().SetSnapshot(true), func(ctx context.Context) error {
		cursor, err := s.records.Find(ctx, bson.M{})
		if err != nil {
			return err
		}
		defer cursor.Close(ctx)
		for cursor.Next(ctx) {
			var doc document
			if err := cursor.Decode(&doc); err != nil {
				return err
			}
			if err := visit(doc.record()); err != nil {
				return err
			}
		}
		return cursor.Err()
	})
}

// Ping checks that the records can be read.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.Get(ctx, store.Key{})
	return err
}

// Exclusive is false: replicas share the database.
func (*Store) Exclusive() bool { return false }

// Stats reports the store's work.
func (s *Store) Stats() store.Stats {
	inUse := s.inUse.Load()
	return store.Stats{Queries: s.queries.Load(), InUse: int(inUse), Idle: int(max(0, s.open.Load()-inUse))}
}

func (s *Store) countConnections(e *event.PoolEvent) {
	switch e.Type {
	case event.ConnectionCreated:
		s.open.Add(1)
	case event.ConnectionClosed:
		s.open.Add(-1)
	case event.ConnectionCheckedOut:
		s.inUse.Add(1)
	case event.ConnectionCheckedIn:
		s.inUse.Add(-1)
	}
}

// Close releases the connections.
func (s *Store) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), store.ReadTimeout)
	defer cancel()
	return s.client.Disconnect(ctx)
}
