package largeobject

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/types"
)

// Objects are compared in blocks, so that neither a server's memory nor a statement's
// time grows with them.
const blockSize, maxComparedBytes = 256 << 10, 32 << 20

var sumBlocks = statement{
	`SELECT pg_catalog.sha256(pg_catalog.lo_get(pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::bigint[]), $3::int))`,
	[]int{sha256.Size},
}

type block struct {
	oid    types.OID
	offset int64
}

// compare returns the objects whose content differs between source and target.
func (j *job) compare(ctx context.Context, objects []Info) (unequal []types.OID, err error) {
	var blocks []block
	var bytes int64
	flush := func() error {
		found, err := j.compareBlocks(ctx, blocks)
		unequal, blocks, bytes = append(unequal, found...), blocks[:0], 0
		if err != nil {
			return err
		}
		return j.keepOthersBusy(ctx)
	}
	for _, object := range objects {
		// The last block is short or empty, which shows an object that is longer.
		for offset := int64(0); offset <= object.Size; offset += blockSize {
			if bytes >= maxComparedBytes {
				if err := flush(); err != nil {
					return nil, err
				}
				if slices.Contains(unequal, object.OID) {
					break
				}
				if offset, err = j.skipCommonHole(ctx, object.OID, offset); err != nil {
					return nil, err
				}
			}
			blocks = append(blocks, block{object.OID, offset})
			bytes += min(blockSize, object.Size-offset)
		}
	}
	if len(blocks) > 0 {
		err = flush()
	}
	return unequal, err
}

// skipCommonHole returns the offset at which either side has data again.
func (j *job) skipCommonHole(ctx context.Context, oid types.OID, offset int64) (int64, error) {
	onSource, err := j.reader.pages.nextData(ctx, oid, offset)
	if err != nil || onSource == offset {
		return offset, err
	}
	onTarget, err := j.targetPages.nextData(ctx, oid, offset)
	return min(onSource, onTarget), err
}

// compareBlocks has both servers compute checksums at the same time.
func (j *job) compareBlocks(ctx context.Context, blocks []block) (unequal []types.OID, err error) {
	oids, offsets := newArray(types.OIDOID), newArray(types.Int8OID)
	for _, b := range blocks {
		oids.add(be32(b.oid))
		offsets.add(be64(b.offset))
	}
	args := [][]byte{oids.bytes, offsets.bytes, be32(blockSize)}
	onTarget, err := sumBlocks.send(ctx, j.Target, args)
	if err != nil {
		return nil, fmt.Errorf("computing checksums on the target: %w", err)
	}
	sums := make([][sha256.Size]byte, 0, len(blocks))
	err = sumBlocks.run(ctx, j.Source, args, len(blocks), func(row [][]byte) { sums = append(sums, [sha256.Size]byte(row[0])) })
	if err != nil {
		onTarget.discard()
		return nil, fmt.Errorf("computing checksums on the source: %w", err)
	}
	i := 0
	err = onTarget.receive(len(blocks), func(row [][]byte) {
		if sums[i] != [sha256.Size]byte(row[0]) {
			unequal = append(unequal, blocks[i].oid)
		}
		i++
	})
	if err != nil {
		return nil, fmt.Errorf("computing checksums on the target: %w", err)
	}
	return slices.Compact(unequal), nil
}
