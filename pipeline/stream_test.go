package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/pipeline"
)

func readNothing(*pipeline.Receiver) error { return nil }

func TestAStreamDeliversResultsWhileItSends(t *testing.T) {
	c, _ := openTable(t)
	firstRead := make(chan struct{})
	var got []string
	err := pipeline.Stream(t.Context(), c, func(_ context.Context, s *pipeline.Sender) error {
		err := errors.Join(s.Query(insert, 1), s.Flush())
		<-firstRead
		stmt, prepareErr := s.Prepare(insert)
		return errors.Join(err, prepareErr, s.Query("SELECT $1::interval", time.Second), s.Sync(),
			s.QueryPrepared(stmt, 1), s.QueryPrepared(stmt, 2), s.Sync(), s.QueryPrepared(stmt, 3), s.Sync())
	}, func(r *pipeline.Receiver) error {
		r.Next()
		close(firstRead)
		got = outcomes(r)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, []string{"Prepare", "SELECT 1", "Sync", "23505", "aborted", "23505", inserted, "Sync"}, got)
	require.Equal(t, "1 3", stored(t, c))
}

func TestAStreamNeverCommitsHalfAGroup(t *testing.T) {
	c, _ := openTable(t)
	failure := errors.New("no more input")
	stream := func(end func() error) error {
		run(t, c, "DELETE FROM t")
		return pipeline.Stream(t.Context(), c, func(_ context.Context, s *pipeline.Sender) error {
			return errors.Join(s.Query(insert, 1), s.Sync(), s.Query(insert, 2), s.Flush(), s.Query(insert, 3), end())
		}, readNothing)
	}
	require.ErrorIs(t, stream(func() error { return nil }), pipeline.ErrAbandoned)
	require.Equal(t, "1", stored(t, c))
	require.ErrorIs(t, stream(func() error { return failure }), failure)
	require.Equal(t, "1", stored(t, c))
	require.PanicsWithValue(t, "boom", func() { _ = stream(func() error { panic("boom") }) })
	require.Equal(t, "1", stored(t, c))
}

func TestAFailedReceiverStopsAnEndlessSender(t *testing.T) {
	c, _ := openTable(t)
	failure := errors.New("no more room")
	stream := func(end func() error) error {
		return pipeline.Stream(t.Context(), c, func(_ context.Context, s *pipeline.Sender) error {
			for i := 0; ; i++ {
				if err := s.Query("INSERT INTO t VALUES ($1) RETURNING repeat('x', 1000)", i); err != nil {
					return err
				}
			}
		}, func(r *pipeline.Receiver) error {
			r.Next()
			return end()
		})
	}
	require.Equal(t, failure, stream(func() error { return failure }))
	require.Empty(t, stored(t, c))
	require.PanicsWithValue(t, "boom", func() { _ = stream(func() error { panic("boom") }) })
	require.Empty(t, stored(t, c))
}

func TestAStreamReportsAFailedGroupThatWasNotRead(t *testing.T) {
	c, _ := openTable(t)
	err := pipeline.Stream(t.Context(), c, func(_ context.Context, s *pipeline.Sender) error {
		return errors.Join(s.Query("SELECT 1/0"), s.Sync(), s.Query(insert, 1), s.Sync())
	}, readNothing)
	requireState(t, err, "22012")
	require.Equal(t, "1", stored(t, c))
}
