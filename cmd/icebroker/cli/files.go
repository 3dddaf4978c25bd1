package cli

import (
	"cmp"
	"context"
	"fmt"

	"icebroker/internal/model"
	"icebroker/internal/scan"
)

// shownPartitions is how many fit on a screen.
const shownPartitions = 20

func showFiles(ctx context.Context, c *client, table path) error {
	namespace := model.Namespace(table[1 : len(table)-1])
	route := ownAPI + "/catalogs/" + model.Escape(table[0]) + "/namespaces/" + model.Escape(namespace.Key()) + "/tables/" + model.Escape(table[len(table)-1])
	var health scan.Health
	if err := c.withStatus("Reading manifests", func() error { return c.get(ctx, route+"/files", &health) }); err != nil {
		return err
	}
	if c.asJSON {
		return c.out.json(health)
	}
	c.out.line(bold, "%s", table)
	err := c.out.table(func(row printer) {
		counts := func(name string, files scan.FileCounts) {
			row.line(plain, "  %s\t%d\t%s\t%s\t%d\t%d\t%s\t%d", name, files.DataFiles, byteSize(files.DataBytes),
				byteSize(files.DataBytes/max(files.DataFiles, 1)), files.SmallFiles, files.DeleteFiles, byteSize(files.DeleteBytes), files.Manifests)
		}
		row.line(plain, "  partition\tdata files\tsize\taverage\tsmall\tdelete files\tsize\tmanifests")
		counts("all", health.Total)
		if len(health.Partitions) == 1 && health.Partitions[0].Partition == "" {
			return
		}
		for _, partition := range health.Partitions[:min(len(health.Partitions), shownPartitions)] {
			counts(cmp.Or(partition.Partition, "unpartitioned"), partition.FileCounts)
		}
	})
	c.out.blank()
	c.out.line(plain, "A data file is small below %s.", byteSize(health.SmallBelow))
	if len(health.Partitions) > shownPartitions {
		c.out.line(plain, "These %d partitions have the most small files and delete files. --json lists %d.", shownPartitions, len(health.Partitions))
	}
	if health.Truncated {
		c.out.line(plain, "The table has further partitions, which only the first row counts.")
	}
	return err
}

func byteSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
