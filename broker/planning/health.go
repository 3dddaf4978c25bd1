package planning

import (
	"context"
	"strconv"

	"icebroker/broker"
	"icebroker/internal/model"
	"icebroker/internal/scan"
	"icebroker/policy"
)

// defaultTargetSize is Iceberg's default for write.target-file-size-bytes.
const defaultTargetSize = 512 << 20

// Health counts the files of a table. As for Iceberg's compaction, one is small below three quarters of the target size.
func (p *Planner) Health(ctx context.Context, s *broker.Session, on model.Securable) (health *scan.Health, err error) {
	err = p.seated(ctx, s, policy.DescribeFiles, on, func(t *broker.Target) error {
		table, err := p.open(ctx, t, broker.Delegation{})
		if err != nil {
			return err
		}
		summary, err := table.loaded.Summary()
		if err != nil {
			return err
		}
		target, err := strconv.ParseInt(summary.Properties["write.target-file-size-bytes"], 10, 64)
		if err != nil || target <= 0 {
			target = defaultTargetSize
		}
		health, err = table.Health(ctx, table.manifests, target-target/4)
		return err
	})
	return health, err
}
