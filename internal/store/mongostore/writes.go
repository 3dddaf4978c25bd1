package mongostore

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"

	"icebroker/internal/store"
)

// Apply implements store.Store. Once a batch is under way it outlives ctx, so that a caller who leaves does not make
// its outcome unknown. The driver resends a write or a commit under the same number, which the server applies once.
func (s *Store) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	batch, err := batch.Ordered()
	if err != nil {
		return store.Absent, err
	}
	if err := ctx.Err(); err != nil {
		return store.Absent, store.Unavailable(err)
	}
	s.queries.Add(1)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.WriteTimeout)
	defer cancel()
	version := store.NewVersion()
	if err := s.apply(ctx, batch, version); err != nil {
		return store.Absent, err
	}
	return version, nil
}

func (s *Store) apply(ctx context.Context, batch store.Batch, version store.Version) error {
	// A lone compare-and-swap, which is what a table commit is, needs no transaction.
	if w := batch.Writes; len(w) == 1 && len(batch.Empty) == 0 && w[0].Action == store.Put && w[0].Expect != store.Absent {
		return store.Unknown(s.run(ctx, batch, version))
	}
	committing := false
	err := s.transact(ctx, func(ctx context.Context) error {
		err := s.run(ctx, batch, version)
		committing = err == nil
		return err
	})
	if committing {
		return store.Unknown(err)
	}
	return store.Unavailable(err)
}

// transact runs work again only after the server has aborted it, as it does to the later of two that write one record.
// The driver's WithTransaction would go on for two minutes, whatever ctx says.
func (s *Store) transact(ctx context.Context, work func(context.Context) error) error {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := s.transactOnce(ctx, work)
		if failure, ok := errors.AsType[mongo.LabeledError](err); !ok || !failure.HasErrorLabel("TransientTransactionError") {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(rand.N(pause)):
		}
	}
}

func (s *Store) transactOnce(ctx context.Context, work func(context.Context) error) error {
	session, err := s.client.StartSession()
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		session.EndSession(ctx) // aborts what is not committed
	}()
	if err := session.StartTransaction(options.Transaction().SetReadConcern(readconcern.Snapshot())); err != nil {
		return err
	}
	if err := work(mongo.NewSessionContext(ctx, session)); err != nil {
		return err
	}
	return session.CommitTransaction(ctx)
}

// run takes a few round trips however many writes there are, or a large batch would outlast its timeout on a slow network.
func (s *Store) run(ctx context.Context, batch store.Batch, version store.Version) error {
	var inserts, updates, deletes, blindDeletes []mongo.WriteModel
	var absent []string
	for _, write := range batch.Writes {
		filter := bson.M{"_id": id(write.Key)}
		if write.Expect != store.Any {
			filter["version"] = write.Expect
		}
		update := func(fields bson.M) *mongo.UpdateOneModel {
			return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.M{"$set": fields})
		}
		switch {
		case write.Action == store.Check:
			// Only a write makes a transaction conflict with one that changes the record.
			updates = append(updates, update(bson.M{"checked": version}))
		case write.Action == store.Put && write.Expect == store.Absent:
			inserts = append(inserts, mongo.NewInsertOneModel().SetDocument(document{id(write.Key), version, write.Value}))
		case write.Action == store.Put:
			updates = append(updates, update(bson.M{"version": version, "value": write.Value}).SetUpsert(write.Expect == store.Any))
		case write.Expect == store.Absent:
			absent = append(absent, id(write.Key))
		case write.Expect == store.Any:
			blindDeletes = append(blindDeletes, mongo.NewDeleteOneModel().SetFilter(filter))
		default:
			deletes = append(deletes, mongo.NewDeleteOneModel().SetFilter(filter))
		}
	}
	expecting := slices.Concat(updates, deletes, inserts)
	if done, err := s.write(ctx, expecting); err != nil || done < len(expecting) {
		return cmp.Or(err, store.ErrConflict)
	}
	if _, err := s.write(ctx, blindDeletes); err != nil {
		return err
	}
	if len(absent) > 0 {
		if found, err := s.finds(ctx, bson.M{"$in": absent}); err != nil || found {
			return cmp.Or(err, store.ErrConflict)
		}
	}
	for _, scope := range batch.Empty {
		found, err := s.finds(ctx, idRange(store.Range{Scope: scope}))
		if err != nil {
			return err
		}
		if found {
			return store.ErrNotEmpty
		}
	}
	return nil
}

// write returns how many of the writes found or made their record.
func (s *Store) write(ctx context.Context, writes []mongo.WriteModel) (int, error) {
	if len(writes) == 0 {
		return 0, nil
	}
	result, err := s.records.BulkWrite(ctx, writes)
	if mongo.IsDuplicateKeyError(err) {
		return 0, store.ErrConflict
	}
	if err != nil {
		return 0, err
	}
	return int(result.InsertedCount + result.MatchedCount + result.UpsertedCount + result.DeletedCount), nil
}

func (s *Store) finds(ctx context.Context, ids any) (bool, error) {
	err := s.records.FindOne(ctx, bson.M{"_id": ids}, options.FindOne().SetProjection(withoutValue)).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil, err
}
